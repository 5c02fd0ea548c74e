"""The frozen networks of the fast lane, loaded once and shared by every job and project."""

import threading
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file
from torch.nn.functional import normalize

from kenmei_models.encoder.cache import VectorCache
from kenmei_models.encoder.device import on_device
from kenmei_models.encoder.network import Ids, Network
from kenmei_models.encoder.presets import Pretrained
from kenmei_models.encoder.windows import read_tokens
from kenmei_models.sparse import grouped
from kenmei_models.storage import read_json, write_json

EMBEDDING_WINDOW = 126  # sentence models are trained on short passages
EMBEDDING_WINDOWS = 4
TOKEN_DEPTH = 2 / 3  # the upper layers of a masked language model serve its own task

_networks: dict[tuple[str, float], Network] = {}
_loading = threading.Lock()


def _network(name: str, depth: float = 1.0) -> Network:
    if (name, depth) not in _networks:
        with _loading:
            if (name, depth) not in _networks:
                _networks[name, depth] = Network(name, depth=depth)
    return _networks[name, depth]


class Encoders:
    """Text vectors from the embedder and token vectors from the encoder. Each loads on first use."""

    def __init__(self, names: Pretrained, cache: Path | VectorCache | None = None) -> None:
        self.names = names
        self.cache = cache if isinstance(cache, VectorCache) else VectorCache(cache)
        self._known: dict[str, np.ndarray] = {}

    @property
    def embedder(self) -> Network:
        return _network(self.names.embedder)

    @property
    def encoder(self) -> Network:
        return _network(self.names.encoder, TOKEN_DEPTH)

    def embed(self, texts: Sequence[str], *, keep: bool = False) -> np.ndarray:
        """One unit vector a text."""
        new = [text for text in texts if text not in self._known]
        made = iter(self.cache.get(f"text {self.embedder.identity}", new, self._embed, keep=keep))
        vectors = [self._known[text] if text in self._known else next(made) for text in texts]
        return np.array(vectors, np.float32).reshape(len(texts), self.embedder.width)

    def count_new(self, texts: Sequence[str]) -> int:
        """How many of the texts are yet to be embedded."""
        return self.cache.count_missing(f"text {self.embedder.identity}", set(texts) - self._known.keys())

    def write_vectors(self, folder: Path, texts: Sequence[str]) -> None:
        texts = list(dict.fromkeys(texts))
        write_json(folder / "vectors.json", [self.embedder.identity, texts])
        save_file({"vectors": self.embed(texts, keep=True).astype(np.float16)}, folder / "vectors.safetensors")

    def with_vectors(self, folder: Path) -> "Encoders":
        """The same networks, spared the work that `write_vectors` saved."""
        encoders = Encoders(self.names, self.cache)
        identity, texts = read_json(folder / "vectors.json", tuple[str, list[str]])
        if identity == self.embedder.identity:
            encoders._known = dict(zip(texts, load_file(folder / "vectors.safetensors")["vectors"], strict=True))
        return encoders

    def token_vectors(self, texts: Sequence[str], *, keep: bool = False) -> list[np.ndarray]:
        """For each text, one vector for each token of `encoder.tokenizer.tokens`."""
        encoder = self.encoder
        flat = self.cache.get(f"tokens {encoder.identity}", texts, lambda new: read_tokens(encoder, new), keep=keep)
        return [vectors.reshape(-1, encoder.width) for vectors in flat]

    def embed_ids(self, texts: Sequence[Ids]) -> np.ndarray:
        """`embed` without the cache: the mean over a text's first windows. The first counts double, for its title."""
        size = min(EMBEDDING_WINDOW, self.embedder.max_tokens)
        places = [
            (owner, start)
            for owner, ids in enumerate(texts)
            for start in range(0, min(len(ids) or 1, size * EMBEDDING_WINDOWS), size)
        ]
        windows = [texts[owner][start : start + size] for owner, start in places]
        owners, starts = np.array(places).T
        weights = on_device(np.where(starts, [len(window) / size for window in windows], 2), np.float32)
        vectors = normalize(self.embedder.pool(windows)) * weights[:, None]
        sums = grouped(vectors, on_device(owners), len(texts), "sum")
        return normalize(sums).half().float().cpu().numpy()  # rounded as in the cache

    def _embed(self, texts: list[str]) -> list[np.ndarray]:
        return list(self.embed_ids(self.embedder.tokenizer.ids(texts)))


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-6)
