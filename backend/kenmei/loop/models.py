"""Building a job's model from the store, for the server and the worker alike."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache, lru_cache
from pathlib import Path

from kenmei.labelstudio.config import Job
from kenmei.labelstudio.results import read_example
from kenmei.loop.plan import Plan
from kenmei.store.annotations import Answer
from kenmei.store.database import Store
from kenmei.store.tables import Version
from kenmei_models.encoder.cache import VectorCache
from kenmei_models.encoder.frozen import Encoders
from kenmei_models.encoder.presets import Pretrained
from kenmei_models.ensemble.model import Ensemble
from kenmei_models.errors import KenmeiError
from kenmei_models.example import Example
from kenmei_models.model import TUNED, Model, load_model, with_tuned
from kenmei_models.storage import open_folder

MAX_TEXT = 100_000  # characters of one record


@dataclass(frozen=True)
class Start:
    """What a job has before its own annotations: encoders, and perhaps a model trained on files."""

    encoders: Encoders
    base: Model | None = None
    ensemble: Ensemble | None = field(default=None, compare=False)

    def examples(self, job: Job, answers: Sequence[Answer]) -> list[Example]:
        examples = list(self.base.examples) if self.base else []
        for answer in answers:
            example = read_example(job, answer.data, answer.result)
            unanswered = job.was_left_out(answer.data) and not (example.labels or example.spans)
            if len(example.text) <= MAX_TEXT and not unanswered:
                examples.append(example)
        return examples

    def with_version(self, model: Model, version: Version | None, home: Path) -> Model:
        if not version:
            return replace(model, tuned=self.base and self.base.tuned)  # type: ignore[arg-type]
        if Pretrained(**version.models) != self.encoders.names:
            raise KenmeiError(f"Version {version.number} was tuned from other pretrained models.")
        with open_folder(home / version.folder):
            return with_tuned(model, home / version.folder / TUNED)


@cache
def _vector_cache(file: Path) -> VectorCache:
    return VectorCache(file)


def start_of(store: Store, plan: Plan, job: Job) -> Start:
    if folder := plan.base_model(job):
        start = _from_folder(folder, plan.server.cache)
        if start.base and (start.base.kind == "spans") != (job.kind == "spans"):
            raise KenmeiError(
                f"The model “{folder.name}” is for {start.base.kind}, but “{job.name}” is for {job.kind}."
            )
        return start
    return _from_pretrained(_pretrained(store, plan), plan.server.cache)


@lru_cache(maxsize=8)
def _from_folder(folder: Path, vectors: Path) -> Start:
    with open_folder(folder) as manifest:
        if manifest["kind"] == Ensemble.kind:
            ensemble = Ensemble.load(folder, _vector_cache(vectors))
            return Start(ensemble.encoders, ensemble=ensemble)
    base = load_model(folder, _vector_cache(vectors))[0]
    return Start(base.encoders, base)


@cache
def _from_pretrained(names: Pretrained, vectors: Path) -> Start:
    return Start(Encoders(names, _vector_cache(vectors)))


def _pretrained(store: Store, plan: Plan) -> Pretrained:
    """Chosen once, and again only if the project itself names another preset."""
    asked = plan.project.settings.get("preset")
    chosen = store.project(plan.project.key).models
    if not chosen or asked not in (None, chosen["preset"]):
        names = plan.server.pretrained(asked)
        Encoders(names).embedder  # noqa: B018 - models that cannot be loaded are not recorded
        chosen = {"preset": asked, "names": asdict(names)}
        with store.write(plan.project.key) as (_, project):
            project.models = chosen
    return Pretrained(**chosen["names"])
