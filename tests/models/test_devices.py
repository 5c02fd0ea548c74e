"""A record's vectors depend on neither its batch nor the device, beyond rounding."""

import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from transformers import AutoModel

from kenmei_models.encoder.network import Network

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def rows_of(count, longest=126):
    draw = random.Random(count)
    return [draw.choices(range(5, 300), k=draw.randint(1, longest)) for _ in range(count)]


@pytest.mark.parametrize("name", ["mecab", "sentencepiece"])
def test_any_batch_from_any_thread_agrees_with_plain_transformers(checkpoints, name):
    network, plain = Network(checkpoints[name]), AutoModel.from_pretrained(checkpoints[name])
    batches = [rows_of(count) for count in (1, 2, 3, 5, 9, 70) * 2]
    with ThreadPoolExecutor(4) as pool:
        read = list(pool.map(network.read, batches))
    for rows, found in zip(batches, read, strict=True):
        for row, vectors in zip(rows, found, strict=True):
            expected = plain(torch.tensor([[2, *row, 3]]))[0][0, 1:-1].detach().numpy()
            np.testing.assert_allclose(vectors, expected, atol=0.08)


@needs_gpu
def test_a_full_gpu_shrinks_the_batch(checkpoints):
    network, rows = Network(checkpoints["mecab"]), rows_of(900)
    expected = network.pool(rows).cpu()
    torch.cuda.empty_cache()
    failures = torch.cuda.memory_stats()["num_ooms"]
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + 2**23) / torch.cuda.mem_get_info()[1])
    try:
        found = network.pool(rows).cpu()
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert torch.cuda.memory_stats()["num_ooms"] > failures
    np.testing.assert_allclose(found, expected, atol=0.02)


def test_a_network_is_known_again_so_that_its_vectors_are_not_computed_anew(checkpoints):
    first, again = ([Network(folder).identity for folder in checkpoints.values()] for _ in range(2))
    assert first == again
    assert len(set(first)) == len(checkpoints)
