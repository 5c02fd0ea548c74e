"""Remembered outputs of frozen networks."""

import hashlib
import logging
import sqlite3
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
from cachetools import LRUCache

log = logging.getLogger(__name__)

MEMORY_BYTES = 128 * 2**20
_CHUNK = 2048


class VectorCache:
    """Rows of float16 by network and text: the recent ones in memory, and with a file, the kept ones on disk."""

    def __init__(self, file: Path | None = None) -> None:
        self._file = file
        self._recent: LRUCache[bytes, bytes] = LRUCache(MEMORY_BYTES, getsizeof=lambda data: len(data) + 200)
        self._lock = threading.Lock()

    def get(
        self,
        network: str,
        texts: Sequence[str],
        compute: Callable[[list[str]], Sequence[np.ndarray]],
        *,
        keep: bool = False,
    ) -> list[np.ndarray]:
        """A flat array for each text; `compute` gets the distinct texts that are not remembered."""
        keys = [_key(network, text) for text in texts]
        with self._lock:
            found = {key: self._recent[key] for key in keys if key in self._recent}
        if keep:
            self._write(found)
        wanted = {key: text for key, text in zip(keys, texts, strict=True) if key not in found}
        found |= self._read(list(wanted))
        missing = sorted(wanted.keys() - found.keys(), key=lambda key: (len(wanted[key]), key))
        for start in range(0, len(missing), _CHUNK):  # in chunks, so that an interrupted run is not lost
            chunk = missing[start : start + _CHUNK]
            arrays = compute([wanted[key] for key in chunk])
            made = {key: array.astype(np.float16).tobytes() for key, array in zip(chunk, arrays, strict=True)}
            found |= made
            if keep:
                self._write(made)
        if not (keep and self._file):
            with self._lock:
                self._recent.update((key, found[key]) for key in wanted if len(found[key]) < MEMORY_BYTES // 8)
        return [np.frombuffer(found[key], np.float16) for key in keys]

    def count_missing(self, network: str, texts: Collection[str]) -> int:
        keys = [key for text in texts if (key := _key(network, text)) not in self._recent]
        return len(keys) - len(self._read(keys))

    def _read(self, keys: list[bytes]) -> dict[bytes, bytes]:
        if self._file and keys:
            with _optional(self._file), closing(_connect(self._file)) as db:
                rows = (db.execute("SELECT key, data FROM vectors WHERE key = ?", (key,)).fetchone() for key in keys)
                return dict(row for row in rows if row)
        return {}

    def _write(self, rows: dict[bytes, bytes]) -> None:
        if self._file and rows:
            with _optional(self._file), closing(_connect(self._file)) as db, db:
                db.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows.items())


@contextmanager
def _optional(file: Path) -> Iterator[None]:
    """The work goes on without a file that cannot be used. A damaged one is begun again."""
    try:
        yield
    except (sqlite3.DatabaseError, OSError) as error:
        log.warning("The cache %s failed (%s), so vectors are computed again.", file, error)
        if getattr(error, "sqlite_errorcode", None) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            file.unlink(missing_ok=True)


def _key(network: str, text: str) -> bytes:
    return hashlib.blake2b(f"{network}\n{text}".encode(errors="surrogatepass"), digest_size=16).digest()


def _connect(file: Path) -> sqlite3.Connection:
    file.parent.mkdir(parents=True, exist_ok=True)
    db = sqlite3.connect(file, timeout=60)
    db.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, data BLOB NOT NULL)")
    return db
