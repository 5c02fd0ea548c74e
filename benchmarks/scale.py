"""Time and memory of the fast lane, given the vectors. The records are made by splicing real ones.

python benchmarks/scale.py RECORDS
"""

import random
import resource
import sys
import time
import zlib

import numpy as np
from common import BUILDINGS, DATA, GND, print_row, records

from kenmei.formats.vocabularies import read_vocabulary
from kenmei_models.encoder.frozen import Encoders, unit
from kenmei_models.encoder.presets import PRESETS
from kenmei_models.example import Example
from kenmei_models.model import new_model
from kenmei_models.options import Options


class GivenVectors(Encoders):
    """Random vectors of the real width."""

    table = unit(np.random.default_rng(0).standard_normal((2, 4096, 384), np.float32))

    def embed(self, texts, *, keep=False):
        hashes = np.array([zlib.crc32(text.encode()) for text in texts], int)
        return unit(self.table[0, hashes % 4096] + self.table[1, hashes // 4096 % 4096])

    def embed_ids(self, texts):
        return self.embed([str(ids) for ids in texts])


def report(count: str, step: str, start: float) -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print_row(count, step, round(time.monotonic() - start), f"{peak:.1f}")
    return time.monotonic()


def main(count: str) -> None:
    vocabulary, real, draw = read_vocabulary(DATA / GND), records(BUILDINGS, "train"), random.Random(0)

    def example() -> Example:
        one, other = draw.sample(real, 2)
        headings = (vocabulary.headings[int(len(vocabulary) ** draw.random()) - 1] for _ in range(2))
        return Example(one["text"][:70] + other["summary"][60:], tuple({heading.id for heading in headings}))

    examples = [example() for _ in range(int(count))]
    print_row("records", "step", "seconds", "peak memory (GB)", header=True)
    start = time.monotonic()
    model = new_model("subjects", vocabulary, GivenVectors(PRESETS["multilingual"]), Options())
    model = model.learn(examples, afresh=True)
    start = report(count, "fit", start)
    model.learn([*examples, example()]).suggest([example().text])
    report(count, "one correction", start)


if __name__ == "__main__":
    main(*sys.argv[1:])
