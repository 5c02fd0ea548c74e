"""The Python call that trains an ensemble of span systems."""

import logging
from collections.abc import Callable
from typing import Any

from kenmei.api import Cataloguer, Fields
from kenmei.dataset import Columns, Records, names, open_records
from kenmei.pages import Body
from kenmei.settings import Settings
from kenmei_models.encoder.frozen import Encoders
from kenmei_models.ensemble.model import Method, train_ensemble

log = logging.getLogger(__name__)


def ensemble(
    records: Records,
    *,
    text: Fields = None,
    labels: str | None = None,
    method: Method | None = None,
    tuned_share: float | None = None,
    encoding: str | None = None,
    progress: Callable[[float], None] = lambda done: None,
    **settings: Any,
) -> Cataloguer:
    """Each record has the teachers' spans in `systems`, and perhaps accepted ones in `labels`."""
    server, labels = Settings.load(**settings), labels or "spans"
    fields, stream = open_records(records, names(text), encoding=encoding, spans=True)
    documents = [Body.of(record, fields).document(record, labels) for record in stream]
    encoders = Encoders(server.pretrained(), server.cache)
    model = train_ensemble(documents, encoders, server.learning, method, tuned_share=tuned_share, progress=progress)
    log.info("Combined %d teachers by the method %s.", len(model.teachers), model.method)
    return Cataloguer(model, Columns(fields, labels))
