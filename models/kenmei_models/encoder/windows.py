"""Reading a text of any length through overlapping windows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kenmei_models.encoder.network import Ids, Network

WINDOW = 254


class Window(NamedTuple):
    """Token ranges: what the network sees, and the part of it that this window answers for."""

    seen: slice
    owned: slice  # within `seen`


def windows(length: int, network: Network, prompt: Ids = ()) -> list[Window]:
    """Every token is owned once, by a window that gives it context on both sides."""
    size = min(WINDOW, network.max_tokens - len(prompt))
    margin = size // 8
    result = []
    done = 0
    while done < length:
        start = max(0, min(done - margin, length - size))
        stop = min(start + size, length)
        owned_until = stop if stop == length else stop - margin
        result.append(Window(slice(start, stop), slice(done - start, owned_until - start)))
        done = owned_until
    return result


def read_tokens(network: Network, texts: Sequence[str], prompt: Ids = ()) -> list[np.ndarray]:
    """The network's output for each token of each text. The prompt is put before every window."""
    all_ids = [network.tokenizer.tokens(text).ids for text in texts]
    cuts = [windows(len(ids), network, prompt) for ids in all_ids]
    rows = [[*prompt, *ids[window.seen]] for ids, cut in zip(all_ids, cuts, strict=True) for window in cut]
    outputs = (output[len(prompt) :] for output in network.read(rows))
    return [np.concatenate([next(outputs)[window.owned] for window in cut]) if cut else np.zeros(0) for cut in cuts]
