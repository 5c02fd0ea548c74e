"""A conditional random field whose only rule is that I follows B or I of the same label.

A tagging scores the sum of its tokens' logits. That needs no transition matrix, and time is linear in the labels.
"""

import numpy as np
import torch

PIECE = 32
MIN_SCORE = 0.25
EAGERNESS = 1.5  # added to B when searching: the best tagging alone leaves out spans that are likely enough
_LIMIT = 40.0


def loss(
    logits: torch.Tensor, begins: torch.Tensor, insides: torch.Tensor, first: torch.Tensor, group_of: torch.Tensor
) -> torch.Tensor:
    """The negative log likelihood. The tokens are cut into pieces that run side by side from their true state."""
    logits = logits.clamp(-_LIMIT, _LIMIT)
    truth = (logits[..., 0] * begins + logits[..., 1] * insides).sum()
    weights = logits.exp() * torch.stack([torch.ones_like(first), ~first], dim=-1)[:, None]
    pieces = torch.nn.functional.pad(weights, (0, 0, 0, 0, 0, -len(weights) % PIECE)).unflatten(0, (-1, PIECE))
    open_share = (begins | insides).roll(1, 0)[::PIECE].float()
    totals = []
    for step in pieces.unbind(dim=1):
        begin, inside = step.unbind(dim=-1)
        open_share = begin + open_share * inside
        total = open_share.new_ones(len(open_share), int(group_of[-1]) + 1).index_add(1, group_of, open_share)
        open_share = open_share / total[:, group_of]
        totals.append(total)
    return torch.stack(totals).log().sum() - truth


def segments(logits: np.ndarray) -> list[tuple[int, int, int, float]]:
    """The first token, last token, label and probability of each span in one group of labels."""
    logits = logits.astype(float).clip(-_LIMIT, _LIMIT)
    found = _best(logits + np.array([EAGERNESS, 0]))
    if not found:
        return []
    before, after = _partitions(logits)
    scored = []
    for first, last, label in found:
        own = logits[first, label, 0] + logits[first + 1 : last + 1, label, 1].sum()
        scored.append((first, last, label, min(float(np.exp(before[first] + own + after[last + 1] - before[-1])), 1)))
    return [segment for segment in scored if segment[3] >= MIN_SCORE]


def _partitions(logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The log of the summed weight of all taggings of each prefix, and of each suffix."""
    steps = np.exp(logits.transpose(0, 2, 1))
    forward, backward = [1.0], [1.0]
    open_share = np.zeros(logits.shape[1])
    for begin, inside in steps:
        open_share = begin + open_share * inside
        forward.append(1 + open_share.sum())
        open_share /= forward[-1]
    onward = np.ones(logits.shape[1])
    for begin, inside in steps[::-1]:
        backward.append(1 + begin @ onward)
        onward = np.minimum(1 + inside * onward / backward[-1], 1e200)
    return np.log(forward).cumsum(), np.log(backward).cumsum()[::-1]


def _best(logits: np.ndarray) -> list[tuple[int, int, int]]:
    """Viterbi search."""
    best = 0.0  # of the tagging so far
    open_scores = np.full(logits.shape[1], -np.inf)  # of the best tagging that ends inside each label
    open_since = np.zeros(logits.shape[1], int)
    endings: list[tuple[int, int] | None] = []
    for token, (begin, inside) in enumerate(logits.transpose(0, 2, 1)):
        begun, continued = best + begin, open_scores + inside
        open_since[begun > continued] = token
        open_scores = np.maximum(begun, continued)
        label = int(open_scores.argmax())
        endings.append((int(open_since[label]), label) if open_scores[label] > best else None)
        best = max(best, open_scores[label])
    found = []
    token = len(logits) - 1
    while token >= 0:
        if ending := endings[token]:
            found.append((ending[0], token, ending[1]))
            token = ending[0]
        token -= 1
    return found
