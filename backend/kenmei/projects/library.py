"""The vocabularies and trained models in kenmei's home, which projects refer to by name."""

import hashlib
import secrets
import shutil
import tempfile
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from kenmei.formats.vocabularies import write_vocabulary
from kenmei.loop.plan import Plan
from kenmei.settings import Settings, StoredName
from kenmei.store.database import Store
from kenmei_models.errors import KenmeiError
from kenmei_models.subjects.vocabulary import Vocabulary


def install_vocabulary(settings: Settings, store: Store, vocabulary: Vocabulary, name: str | None = None) -> str:
    """Gives its name. Projects that use the name take up the new headings."""
    name = name or hashlib.blake2b(ascii(vocabulary.headings).encode(), digest_size=5).hexdigest()
    try:
        file = settings.vocabulary_file(TypeAdapter(StoredName).validate_python(name))
    except ValidationError:
        raise KenmeiError(f"{name!r} cannot be a vocabulary's name. Use letters, digits, - and _.") from None
    file.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=file.parent) as scratch:
        write_vocabulary(vocabulary, draft := Path(scratch, file.name))
        if file.exists() and file.read_bytes() == draft.read_bytes():
            return name
        draft.replace(file)
    for plan in (Plan(settings, project) for project in store.projects()):
        if name in map(plan.vocabulary_name, plan.config.jobs):
            with store.write(plan.project.key) as (_, project):
                project.change(everything=True)
    return name


def install_model(settings: Settings, folder: Path) -> str:
    """A copy, so that the project does not change when the folder is trained again."""
    name = secrets.token_hex(5)
    shutil.copytree(folder, settings.model_folder(name))
    return name
