"""kenmei suggests subjects, classes and spans to cataloguers. See `train` and `load`."""

from typing import TYPE_CHECKING, Any

from kenmei_models.errors import KenmeiError

if TYPE_CHECKING:
    from kenmei.api import Cataloguer, load, train

__all__ = ["Cataloguer", "KenmeiError", "load", "train"]


def __getattr__(name: str) -> Any:
    """The API brings torch with it, which the command line and the server must not wait for."""
    if name not in __all__:
        raise AttributeError(f"module 'kenmei' has no attribute {name!r}")
    from kenmei import api

    return getattr(api, name)
