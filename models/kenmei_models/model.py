"""Making, saving and loading the model of a job."""

from dataclasses import replace
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from kenmei_models.encoder.cache import VectorCache
from kenmei_models.encoder.frozen import Encoders
from kenmei_models.encoder.presets import Pretrained
from kenmei_models.errors import KenmeiError
from kenmei_models.example import Example, Kind
from kenmei_models.options import Options
from kenmei_models.spans.model import SpanModel
from kenmei_models.storage import new_folder, open_folder, read_json, write_json
from kenmei_models.subjects.candidates import Index
from kenmei_models.subjects.model import HeadingModel
from kenmei_models.subjects.vocabulary import Vocabulary

Model = HeadingModel | SpanModel
TUNED = "tuned"

_indexes: WeakValueDictionary[object, Index] = WeakValueDictionary()  # projects share that of a vocabulary


def new_model(
    kind: Kind, vocabulary: Vocabulary, encoders: Encoders, options: Options, *, draft: bool = False
) -> Model:
    """A model without examples. A draft is ready sooner, since it does not embed the vocabulary."""
    if kind == "spans":
        return SpanModel(encoders, options)
    if not len(vocabulary):
        raise KenmeiError("There are no headings to suggest. Give a vocabulary, or records that have labels.")
    key = vocabulary.headings, encoders, draft
    index = _indexes.get(key) or _indexes.setdefault(key, Index(vocabulary, encoders, draft=draft))
    return HeadingModel.new(kind, index, encoders, options)


def save_model(model: Model, folder: Path, notes: dict[str, Any]) -> None:
    """`notes` go into the manifest as they are."""
    manifest = {"kind": model.kind, "models": model.encoders.names, "options": model.options, "notes": notes}
    with new_folder(folder, manifest) as new:
        manifest |= model.write(new)
        write_json(new / "examples.json", model.examples)
        if model.tuned:
            model.tuned.save(new / TUNED)


def load_model(folder: Path, cache: Path | VectorCache | None = None) -> tuple[Model, dict[str, Any]]:
    """The model and its notes."""
    with open_folder(folder) as manifest:
        encoders = Encoders(Pretrained(**manifest["models"]), cache)
        examples = read_json(folder / "examples.json", list[Example])
        shape = SpanModel if manifest["kind"] == "spans" else HeadingModel
        model = shape.read(folder, manifest, encoders, Options(**manifest["options"]), examples)
        return with_tuned(model, folder / TUNED if TUNED in manifest["files"] else None), manifest["notes"]


def with_tuned(model: Model, folder: Path | None) -> Model:
    """The model with the fine-tuned network in a folder, or with none."""
    tuned: Any = folder and model.load_tuned(folder)
    return replace(model, tuned=tuned)
