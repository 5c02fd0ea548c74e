"""Installing and starting Label Studio, in an environment of its own, since it pins its dependencies."""

import json
import logging
import os
import secrets
import subprocess
import sys
from dataclasses import asdict, dataclass
from pathlib import Path

from kenmei.settings import write_private
from kenmei_models.errors import KenmeiError

log = logging.getLogger(__name__)

REQUIREMENT = "label-studio==1.23.*"


@dataclass(frozen=True)
class Login:
    user: str
    password: str
    token: str

    @classmethod
    def kept_in(cls, file: Path) -> "Login":
        if not file.exists():
            write_private(file, asdict(cls("demo@example.org", secrets.token_hex(6), secrets.token_hex(20))))
        return cls(**json.loads(file.read_bytes()))


def install(environment: Path) -> Path:
    """Gives the program."""
    program = environment.absolute() / "bin" / "label-studio"
    if not program.exists():
        log.info("Installing Label Studio in %s. This happens once, and takes a few minutes.", environment)
        pip = [str(program.with_name("python")), "-m", "pip", "install", "--quiet", REQUIREMENT]
        for command in ([sys.executable, "-m", "venv", str(environment)], pip):
            done = subprocess.run(command, capture_output=True, text=True)
            if done.returncode:
                raise KenmeiError(f"Label Studio could not be installed:\n{(done.stdout + done.stderr)[-1500:]}")
    return program


def command(program: Path, data: Path, port: int, login: Login) -> tuple[list[str], dict[str, str]]:
    """The arguments and the environment: on loopback, with no calls to outside services."""
    variables = {
        "BASE_DATA_DIR": str(data),
        "DJANGO_DB": "sqlite",
        "DATABASE_NAME": str(data / "label_studio.sqlite3"),
        "HOST": f"http://127.0.0.1:{port}",
        "USERNAME": login.user,
        "PASSWORD": login.password,
        "USER_TOKEN": login.token,
        "DISABLE_SIGNUP_WITHOUT_LINK": "true",
        "COLLECT_ANALYTICS": "false",
        "LATEST_VERSION_CHECK": "false",
        "SENTRY_DSN": "",
        "FRONTEND_SENTRY_DSN": "",
        "ML_BLOCK_LOCAL_IP": "false",
        "SSRF_PROTECTION_ENABLED": "false",
    }
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(("LABEL_STUDIO_", "PYTHON"))
    }
    environment |= {f"LABEL_STUDIO_{name}": value for name, value in variables.items()}
    environment["no_proxy"] = f"127.0.0.1,localhost,{os.environ.get('no_proxy', '')}"
    flags = ["--no-browser", "--internal-host", "127.0.0.1", "--port", str(port), "--enable-legacy-api-token"]
    return [str(program), "start", *flags], environment
