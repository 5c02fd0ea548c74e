"""kenmei beside its alternatives, from raw text to ranked headings, on texts that no cache has seen.

python benchmarks/speed.py [bulk] [http] [tuning]    needs: pip install -e '.[benchmark]'

KENMEI_EMBEDDER gives all of them another network, such as that of stand_in.py.
"""

import subprocess
import sys
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from common import (
    BUILDINGS,
    CLASSES,
    DATA,
    KENMEI,
    SECTIONS,
    gigabytes,
    listening,
    new_home,
    print_row,
    records,
    seconds,
    serving,
    settle,
    spliced,
)

import kenmei
from kenmei.formats.vocabularies import read_vocabulary
from kenmei.labelstudio.layout import Control, write_config
from kenmei.projects.library import install_vocabulary
from kenmei.settings import Settings
from kenmei.store.database import Store
from kenmei_models.encoder.device import compute_dtype, device
from kenmei_models.encoder.network import Network
from kenmei_models.encoder.training import Budget

ALTERNATIVES = Path(__file__).with_name("alternatives.py")
CATALOGUERS = 16
GPU = device().type == "cuda"


def distinct(folder: str, field: str, *splits: str) -> list[str]:
    return list(dict.fromkeys(one[field] for split in splits for one in records(folder, split)))


def names_of(model: kenmei.Cataloguer) -> torch.Tensor:
    return torch.from_numpy(model.model.encoders.embed(model.model.index.names.texts, keep=True))


def share_of_limit(network: Network, texts: list[str]) -> float:
    """The layers' arithmetic on real tokens, against a large matrix product's in the same time."""
    rows = network.tokenizer.ids(texts)
    lengths = np.array([len(row) + 2 for row in rows], float)
    operations = network.layers * (24 * network.width**2 * lengths + 4 * network.width * lengths**2).sum()
    size = 8192 if GPU else 2048
    square = torch.randn(size, size, device=device(), dtype=compute_dtype())
    limit = 2 * size**3 / min(seconds(lambda: (square @ square)[0, 0].item()) for _ in range(10))
    return operations / seconds(lambda: network.pool(rows).cpu()) / limit


def bulk() -> None:
    import alternatives

    tuned, options = alternatives.load(), {"preset": "multilingual", "fine_tune": False}
    uses = {"vocabulary": DATA / BUILDINGS / "vocabulary.tsv", "kind": "class", "text": "summary"}
    count, sizes = (100_000, (64, 256, 1024)) if GPU else (1000, (8, 16, 32, 128))
    print_row("texts", "headings", "tuned (records/s)", "kenmei", "ratio", "encoder's share of the limit", header=True)
    for name, folder, field, given in (
        ("summaries", BUILDINGS, "summary", uses),
        ("titles", "nacsis-ndc", "text", {"vocabulary": DATA / SECTIONS}),
    ):
        model = kenmei.train(records(folder, "train")[:1000], **given, **options)
        names, texts = names_of(model), spliced(distinct(folder, field, "test", "dev"), count + 2 * sizes[-1])
        trial, texts = texts[count:], texts[:count]
        alternatives.rank(tuned, names, trial[:64], 64)
        batch = min(sizes, key=lambda size: seconds(alternatives.rank, tuned, names, trial, size))
        model.predict(trial)
        sample = texts[-20_000:]  # enough to tell its rate
        theirs = seconds(alternatives.rank, tuned, names, sample, batch) * count / len(sample)
        ours = seconds(deque, model.results(texts), 0)
        rates = round(count / theirs), round(count / ours)
        share = share_of_limit(model.model.encoders.embedder, texts[: min(count // 4, 8192)])
        print_row(f"{count} {name}", len(model.vocabulary), *rates, f"{theirs / ours:.1f}", f"{share:.0%}")


def http() -> None:
    vocabulary, texts = read_vocabulary(DATA / CLASSES), distinct("nacsis-ndc", "text", "test")
    config = write_config(["text"], [Control("subjects", "subjects", vocabulary)], "http://127.0.0.1/")

    def measure(name: str, client, server, count: int) -> None:
        def ask(text: str) -> None:
            body = {"project": "1", "label_config": config, "tasks": [{"id": 1, "data": {"text": text}}]}
            assert client.post("/predict", json=body).json()["results"][0]

        for text in texts[-count // 10 :]:
            ask(text)
        settle(server)
        times = [seconds(ask, text) for text in texts[:count]]
        with ThreadPoolExecutor(CATALOGUERS) as pool:
            together = seconds(lambda: list(pool.map(ask, texts[count : 3 * count]))) if count > CATALOGUERS else None
        rates = f"{count / sum(times):.1f}", together and f"{2 * count / together:.1f}"
        print_row(
            name,
            *(f"{1000 * np.quantile(times, share):.1f}" for share in (0.5, 0.95)),
            *rates,
            f"{gigabytes(server):.1f}",
        )

    with new_home() as home:
        torch.save(
            names_of(kenmei.train(vocabulary=vocabulary, preset="multilingual", fine_tune=False)), home / "names"
        )
        settings = Settings.load(home=home)
        install_vocabulary(settings, Store(settings), vocabulary, "ndc")
        print_row("server", "median (ms)", "95th percentile", "a second", "with 16 at once", "GB", header=True)
        for style, count in (("shipped", 5), ("tuned", 100)):
            with listening(ALTERNATIVES, style, home / "names") as (client, server, _):
                measure(style, client, server, count)
        with serving(home) as (client, server, launch):
            setup = {"project": "1", "schema": config, "extra_params": '{"vocabulary": "ndc"}'}
            client.post("/setup", json=setup).raise_for_status()
            measure("kenmei", client, server, 100)
    helps = [seconds(subprocess.check_output, [*KENMEI, "--help"]) for _ in range(5)]
    print(f"\n/health answers {launch:.1f} s after launch, and --help takes {np.median(helps):.2f} s.")


def tuning() -> None:
    import alternatives

    options = {"kind": "class", "text": "summary", "method": "bert", "alone": True, "encoder": alternatives.EMBEDDER}
    train = records(BUILDINGS, "train")[: 3000 if GPU else 600]
    start = kenmei.train(
        train[:1], vocabulary=DATA / BUILDINGS / "vocabulary.tsv", fine_tune=False, preset="multilingual", **options
    )
    taught, dev = start.examples(train), start.examples(records(BUILDINGS, "dev"))[:300]
    print_row("recipe", "epochs", "seconds", "dev accuracy", header=True)
    took, reached = alternatives.fine_tune(taught, dev, epochs := 4)
    print_row("the papers'", epochs, f"{took:.1f}", reached)
    for epochs in range(1, 5):
        begun = time.perf_counter()
        tuned, _ = start.model.fine_tune(taught, [], Budget(epochs=epochs))
        took = time.perf_counter() - begun
        found = replace(start.model, tuned=tuned).suggest([one.text for one in dev])
        accuracy = np.mean([best.id in one.labels for (best, *_), one in zip(found, dev, strict=True)])
        print_row("kenmei", epochs, f"{took:.1f}", float(accuracy))
        if accuracy >= reached:
            break


if __name__ == "__main__":
    for part in sys.argv[1:] or ("bulk", "http", "tuning"):
        {"bulk": bulk, "http": http, "tuning": tuning}[part]()
        print()
