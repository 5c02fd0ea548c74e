"""kenmei suggests subjects, classes and spans to cataloguers. See `train` and `load`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from kenmei_models.errors import KenmeiError

if TYPE_CHECKING:
    from kenmei.adaptation import adapt, augment
    from kenmei.api import Cataloguer, load, train
    from kenmei.ensembling import ensemble

__all__ = ["Cataloguer", "KenmeiError", "adapt", "augment", "ensemble", "load", "train"]
_MODULES = {"adapt": "adaptation", "augment": "adaptation", "ensemble": "ensembling"}


def __getattr__(name: str) -> Any:
    """The API brings torch with it, which the command line and the server must not wait for."""
    if name not in __all__:
        raise AttributeError(f"module 'kenmei' has no attribute {name!r}")
    return getattr(import_module(f"kenmei.{_MODULES.get(name, 'api')}"), name)
