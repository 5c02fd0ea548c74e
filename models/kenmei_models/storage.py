"""Model folders: JSON and safetensors, written whole or not at all."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter
from safetensors import SafetensorError

from kenmei_models.errors import KenmeiError

FORMAT = 1
MANIFEST = "kenmei.json"
T = TypeVar("T")


def write_json(file: Path, value: Any) -> None:
    file.write_text(json.dumps(TypeAdapter(Any).dump_python(value)), encoding="utf-8")


def read_json(file: Path, shape: type[T]) -> T:
    return TypeAdapter(shape).validate_python(json.loads(file.read_bytes()))


def check_replaceable(folder: Path) -> None:
    if folder.exists() and not (folder.is_dir() and ((folder / MANIFEST).exists() or not any(folder.iterdir()))):
        raise KenmeiError(f"{folder} exists and is not a kenmei model. Name a new or empty folder.")


@contextmanager
def new_folder(folder: Path, manifest: dict[str, Any]) -> Iterator[Path]:
    """A folder to fill, which then takes the place of `folder`. Files that it does not replace are kept."""
    check_replaceable(folder)
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=f".{folder.name}-") as scratch:
        new, old = Path(scratch, "new"), Path(scratch, "old")
        new.mkdir()
        yield new
        write_json(new / MANIFEST, {"format": FORMAT, **manifest, "files": sorted(f.name for f in new.iterdir())})
        if folder.exists():
            ours = {MANIFEST, *_files(folder)}
            for other in folder.iterdir():
                if other.name not in ours and not (new / other.name).exists():
                    (shutil.copytree if other.is_dir() else shutil.copy2)(other, new / other.name)
            folder.rename(old)
        new.rename(folder)


def _files(folder: Path) -> list[str]:
    try:
        return list(json.loads((folder / MANIFEST).read_bytes())["files"])
    except (OSError, ValueError, KeyError, TypeError):
        return []


@contextmanager
def open_folder(folder: Path) -> Iterator[dict[str, Any]]:
    """The manifest. A fault while reading the folder becomes a message that names it."""
    if not (folder / MANIFEST).is_file():
        raise KenmeiError(f"{folder} is not a kenmei model: it has no {MANIFEST}. `kenmei train` makes one.")
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["format"] > FORMAT:
            raise KenmeiError(f"{folder} was written by a newer kenmei. Upgrade kenmei to use it.")
        yield manifest
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
        raise KenmeiError(f"The model in {folder} is damaged ({error}). Restore it or train it again.") from error
