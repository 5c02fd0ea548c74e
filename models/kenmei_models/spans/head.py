"""A linear tagger on frozen token vectors and parts of speech."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from kenmei_models.encoder.device import device, on_device
from kenmei_models.encoder.frozen import Encoders
from kenmei_models.example import Example
from kenmei_models.spans.tags import START, Offsets, Scheme, covered
from kenmei_models.text.phrases import words

MAX_TOKENS = 120_000  # the latest records up to this size; the slow lane reads the rest
PENALTY = 3.0
GRAMMAR_WIDTH = 128
GRAMMAR_SCALE = 2.5
REACH = (-1, 0, 1)  # a tag depends on its token and both neighbours


def features(encoders: Encoders, texts: Sequence[str], *, keep: bool = False) -> list[tuple[Offsets, np.ndarray]]:
    """The offsets and features of each text's tokens."""
    result: list[tuple[Offsets, np.ndarray]] = []
    for text, vectors in zip(texts, encoders.token_vectors(texts, keep=keep), strict=True):
        offsets = encoders.encoder.tokenizer.tokens(text).offsets
        grammar = np.zeros((len(offsets), GRAMMAR_WIDTH), np.float32)
        for word in words(text):
            for token in (tokens := covered(offsets, word.start, word.end)):
                place = "first" if token == tokens.start else "later"
                for name in (place, f"{place} {word.part_of_speech[:2]}", word.part_of_speech):
                    grammar[token, zlib.crc32(name.encode()) % GRAMMAR_WIDTH] = GRAMMAR_SCALE
        vectors = vectors.astype(np.float32)
        vectors *= 20 / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-6)
        result.append((offsets, np.hstack([vectors, grammar])))
    return result


@dataclass(frozen=True)
class Head:
    scheme: Scheme
    weights: torch.Tensor  # features by reach by labels by two
    bias: torch.Tensor

    def logits(self, tokens: np.ndarray) -> np.ndarray:
        first = torch.arange(len(tokens)) == 0
        return _logits(torch.from_numpy(tokens), first, self.weights, self.bias).numpy()

    @classmethod
    def fit(cls, encoders: Encoders, examples: Sequence[Example], previous: "Head | None") -> "Head":
        """A regularised CRF. It is convex, so starting from `previous` only saves time."""
        scheme = Scheme.of(examples)
        examples = _latest(encoders, examples)
        read = features(encoders, [example.text for example in examples], keep=True)
        tokens = on_device(np.concatenate([vectors for _, vectors in read]))
        tagged = [scheme.tags(offsets, example.spans) for (offsets, _), example in zip(read, examples, strict=True)]
        tags = on_device(np.concatenate(tagged))
        first = on_device(np.concatenate([np.arange(len(rows)) == 0 for rows in tagged]))
        del read
        mean = tokens.mean(dim=0)
        tokens -= mean
        # Whitening makes the search converge in a few dozen steps; the penalty stays on the original weights.
        sample = tokens[:: max(1, len(tokens) // 8000)]
        covariance = sample.T @ sample / len(sample)
        covariance.diagonal().add_(100 * PENALTY / len(tokens))
        basis = torch.linalg.inv(torch.linalg.cholesky(covariance.double(), upper=True)).float()
        weights = torch.zeros(tokens.shape[1], len(REACH), len(scheme.labels), 2, device=device())
        bias = torch.tensor(START, device=device()).repeat(len(scheme.labels), 1)
        warm = previous is not None and previous.scheme == scheme
        if previous and warm:
            weights = previous.weights.to(device())
            bias = previous.bias.to(device()) + torch.einsum("f,frlt->lt", mean, weights)
        step = torch.zeros_like(weights, requires_grad=True)
        shift = torch.zeros_like(bias, requires_grad=True)
        optimizer = torch.optim.LBFGS([step, shift], max_iter=15 if warm else 50, line_search_fn="strong_wolfe")

        def current() -> torch.Tensor:
            return weights + torch.tensordot(basis, step, dims=1)

        def objective() -> torch.Tensor:
            optimizer.zero_grad()
            now = current()
            loss = scheme.loss(_logits(tokens, first, now, bias + shift), tags, first)
            loss = (loss + PENALTY * now.square().sum()) / len(tokens)
            loss.backward()
            return loss

        optimizer.step(objective)
        fitted = current().detach()
        return cls(scheme, fitted.cpu(), (bias + shift.detach() - torch.einsum("f,frlt->lt", mean, fitted)).cpu())


def _logits(tokens: torch.Tensor, first: torch.Tensor, weights: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    """`first` marks where a text begins. At its edges a token is its own neighbour."""
    before, own, after = torch.tensordot(tokens, weights, dims=1).unbind(dim=1)
    first = first[:, None, None]
    before = torch.where(first, before, before.roll(1, 0))
    after = torch.where(first.roll(-1, 0), after, after.roll(-1, 0))
    return before + own + after + bias


def _latest(encoders: Encoders, examples: Sequence[Example]) -> list[Example]:
    latest, size = [], 0
    for example in reversed(examples):
        if size > MAX_TOKENS:
            break
        latest.append(example)
        size += len(encoders.encoder.tokenizer.ids([example.text])[0])
    return latest
