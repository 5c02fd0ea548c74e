"""Settings: server-wide from the environment, and per project from the backend's extra parameters."""

import json
import os
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, SecretStr, StringConstraints, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from kenmei_models.encoder.presets import Preset, Pretrained, choose
from kenmei_models.errors import KenmeiError
from kenmei_models.options import Options

LABEL_STUDIO = "http://localhost:8080"

# A file in kenmei's home. Label Studio's users choose it, so it can never be a path.
StoredName = Annotated[str, StringConstraints(pattern=r"^\w[\w.-]{0,99}$")]


class ProjectDefaults(Options):
    """Set for the server in the environment; a project may override each."""

    preset: Preset | None = None
    candidates: int = Field(8, ge=1, le=50)
    order: Literal["useful", "unchanged"] = "useful"
    auto_train: bool = True
    train_every_days: float = Field(7, gt=0)
    adapt: bool = False
    augment: bool = False
    rare: int = Field(20, ge=1)  # a heading with fewer records is augmented

    @property
    def learning(self) -> Options:
        return Options(**self.model_dump(include=set(Options.model_fields)))


class ProjectSettings(ProjectDefaults):
    """A bare name belongs to the project's main job; an object gives one for each control."""

    vocabulary: StoredName | dict[str, StoredName] | None = None
    model: dict[str, StoredName] = Field(default_factory=dict)
    columns: dict[str, str] = Field(
        default_factory=dict
    )  # for `kenmei import`: the column of each text key and control


class Connection(BaseModel):
    model_config = ConfigDict(frozen=True)

    url: str
    token: SecretStr


class Settings(BaseSettings, ProjectDefaults):
    model_config = SettingsConfigDict(
        env_prefix="KENMEI_", env_ignore_empty=True, frozen=True, extra="ignore", populate_by_name=True
    )

    home: Path = Field(default_factory=lambda: Path.home() / ".kenmei")
    host: str = "127.0.0.1"
    port: int = Field(9090, ge=1, le=65535)
    secret: SecretStr | None = None
    url: str | None = None  # of kenmei, for Label Studio
    browser_url: str | None = None  # of kenmei, for cataloguers' browsers
    label_studio_url: str | None = Field(
        None, validation_alias=AliasChoices("KENMEI_LABEL_STUDIO_URL", "LABEL_STUDIO_URL")
    )
    label_studio_token: SecretStr | None = Field(
        None, validation_alias=AliasChoices("KENMEI_LABEL_STUDIO_TOKEN", "LABEL_STUDIO_API_KEY")
    )
    label_studio_browser_url: str | None = None
    database_url: SecretStr | None = None
    redis_url: SecretStr | None = None
    encoder: str | None = None
    embedder: str | None = None
    translator: str | None = None
    language: str = Field("ja", pattern=r"^\w+$")
    pivots: str = Field("en", pattern=r"^\w+(, ?\w+)*$")
    predict_seconds: float = Field(85, gt=0)  # Label Studio gives up after 100

    @classmethod
    def load(cls, **given: Any) -> "Settings":
        """From the environment, except for what is given and not None."""
        if unknown := sorted(given.keys() - cls.model_fields.keys()):
            raise KenmeiError(f"{unknown[0]!r} is not an option. The settings are: {', '.join(cls.model_fields)}.")
        try:
            settings = cls(**{name: value for name, value in given.items() if value is not None})
        except ValidationError as error:
            raise KenmeiError(f"A setting is wrong (options, or KENMEI_… variables). {explain(error)}") from None
        return settings.model_copy(update={"home": settings.home.expanduser().absolute()})

    def revealed(self) -> dict[str, Any]:
        """As JSON with the secrets, for kenmei's other processes."""
        secrets = {name: value.get_secret_value() for name, value in self if isinstance(value, SecretStr)}
        return self.model_dump(mode="json") | secrets

    @property
    def cache(self) -> Path:
        return self.home / "cache" / "vectors.sqlite"

    def vocabulary_file(self, name: str) -> Path:
        return self.home / "vocabularies" / f"{name}.tsv"

    def model_folder(self, name: str) -> Path:
        return self.home / "models" / name

    @property
    def own_url(self) -> str:
        return (self.url or f"http://127.0.0.1:{self.port}").rstrip("/")

    def pretrained(self, preset: Preset | None = None) -> Pretrained:
        names = (self.encoder, self.embedder)
        encoder, embedder = (str(Path(name).resolve()) if name and Path(name).is_dir() else name for name in names)
        return choose(preset or self.preset, encoder, embedder)

    def for_project(self, overrides: dict[str, Any]) -> ProjectSettings:
        return ProjectSettings(**self.model_dump(include=set(ProjectDefaults.model_fields)) | overrides)

    def connection(self) -> Connection | None:
        """The one Label Studio that kenmei calls: from the environment, or as `kenmei init` saved it."""
        file = self.home / "connection.json"
        saved = Connection.model_validate_json(file.read_bytes()) if file.exists() else None
        if self.label_studio_token:
            url = self.label_studio_url or (saved.url if saved else LABEL_STUDIO)
            return Connection(url=url, token=self.label_studio_token)
        return saved if saved and (self.label_studio_url or saved.url).rstrip("/") == saved.url.rstrip("/") else None

    def save_connection(self, connection: Connection) -> None:
        write_private(
            self.home / "connection.json", {"url": connection.url, "token": connection.token.get_secret_value()}
        )


def write_private(file: Path, value: Any) -> None:
    """JSON that only its owner can read, written whole or not at all."""
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_suffix(f".{os.getpid()}")
    draft.touch(0o600)
    draft.write_text(json.dumps(value), encoding="utf-8")
    draft.replace(file)


def explain(error: ValidationError) -> str:
    """Where and what, but never the value, which may be a secret."""
    faults = (f"{'.'.join(map(str, fault['loc'])) or 'the whole'}: {fault['msg']}" for fault in error.errors()[:3])
    return "; ".join(faults) + "."
