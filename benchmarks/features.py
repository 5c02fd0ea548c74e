"""Seconds for every feature, on a small and a large input, through Python, the command line and HTTP.

python benchmarks/features.py [files] [server] [memory]

Python's times are with the networks loaded, and the command line's include loading them. No record is in a cache,
but the names of the vocabularies are.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from common import (
    BUILDINGS,
    DATA,
    GND,
    KENMEI,
    SECTIONS,
    gigabytes,
    new_home,
    print_row,
    records,
    seconds,
    serving,
    settle,
)
from projects import Project

import kenmei
from kenmei.formats.vocabularies import read_vocabulary
from kenmei.labelstudio.layout import Control
from kenmei_models.subjects.vocabulary import Heading, Vocabulary

USES = DATA / BUILDINGS / "vocabulary.tsv"
ARTICLES = "\n".join(one["text"] for one in records("jacred-attributes", "test"))
TITLES = [{"text": one["text"].partition("\n")[0], "labels": one["labels"]} for one in records(BUILDINGS, "train")]
GERMAN = [
    {"text": one["text"].partition("\n")[0], "labels": one["labels"]}
    for one in records("tib-core-gnd", "test")
    if one["language"] == "de"
]


def command(home: Path, *arguments: object, **options: object) -> float:
    flags = (f"--{name.replace('_', '-')}={value}" for name, value in options.items())
    line, variables = [*KENMEI, *map(str, arguments), *flags], os.environ | {"KENMEI_HOME": str(home)}
    return seconds(partial(subprocess.run, line, env=variables, capture_output=True, check=True))


def files(work: Path) -> None:
    def row(feature: str, size: str, given: list[dict], call: Callable, *arguments: object, **options: object) -> None:
        """`call` gets the file and a home of its own, and the command gets the file after its arguments."""
        (file := work / "records.jsonl").write_text("".join(json.dumps(one) + "\n" for one in given))
        with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
            times = seconds(call, file, one), command(Path(other), *arguments, file, **options)
        print_row(feature, size, *(f"{took:.2f}" for took in times))

    def trainer(function: Callable, name: str, **options: object) -> Callable:
        return lambda file, home: function(file, home=home, **options).save(work / name)

    kenmei.train(records("wikipedia-ner", "dev")[:2], kind="spans", fine_tune=False)
    print_row("feature", "size", "Python", "command line", header=True)
    for file in (DATA / SECTIONS, DATA / GND):
        size = len(kenmei.train(vocabulary=file, fine_tune=False).vocabulary)
        with new_home() as home:
            ours = seconds(lambda file=file: kenmei.train(vocabulary=file, fine_tune=False).save(work / "zero"))
            theirs = command(home, "train", "--no-fine-tune", model=work / "zero", vocabulary=file)
        print_row("vocabulary", f"{size} headings", f"{ours:.2f}", f"{theirs:.2f}")
    for kind, given, sizes in (("class", TITLES, (100, 5000)), ("spans", records("wikipedia-ner", "train"), (20, 300))):
        for size in sizes:
            train = trainer(kenmei.train, kind, kind=kind, fine_tune=False)
            row(
                f"train, {kind}",
                f"{size} records",
                given[:size],
                train,
                "train",
                "--no-fine-tune",
                kind=kind,
                model=work / kind,
            )
    for kind, size, given in (
        ("class", "1 title", TITLES[-1:]),
        ("class", "2000 titles", TITLES[-2001:-1]),
        ("spans", "500 characters", [{"text": ARTICLES[:500]}]),
        ("spans", "20000 characters", [{"text": ARTICLES[500:20_500]}]),
    ):
        model = kenmei.load(work / kind)
        row(f"predict, {kind}", size, given, lambda file, _, model=model: model.predict(file), "predict", work / kind)
    for size in (50, 500):
        given = records("wnut17-systems", "train")[:size]
        row("ensemble", f"{size} documents", given, trainer(kenmei.ensemble, "stack"), "ensemble", model=work / "stack")
    for size in (50, 500):
        adapt = lambda file, home: kenmei.adapt(file, Path(home, "out"), epochs=1)  # noqa: E731
        row("adapt, one epoch", f"{size} titles", TITLES[:size], adapt, "adapt", out=work / f"adapted-{size}", epochs=1)
    for size in (10, 100):
        options = {"translator": "google/flan-t5-small", "language": "de"}
        augment = lambda file, home, options=options: kenmei.augment(file, home=home, **options)  # noqa: E731
        row("augment", f"{size} titles", GERMAN[:size], augment, "augment", out=work / "more.jsonl", **options)


def server(_: Path) -> None:
    print_row("feature", "size", "HTTP", "command line", header=True)

    def row(feature: str, size: str, *times: float) -> None:
        print_row(feature, size, *(f"{took:.3f}" for took in times), *[None] * (2 - len(times)))

    with new_home() as home, serving(home) as (http, process, _):
        tagger = Project(http, home, 1, [_spans()])
        tagger.annotate(records("wikipedia-ner", "train")[:100])
        settle(process)
        for start, size in ((0, 500), (500, 20_000)):
            row("predict, spans", f"{size} characters", seconds(tagger.predict, [ARTICLES[start : start + size]]))
        row("correction, spans", "100 records", seconds(tagger.correct, records("wikipedia-ner", "train")[100]))
        for number, file in enumerate((DATA / SECTIONS, DATA / GND), 2):
            project = Project(
                http, home, number, [Control("subjects", "subjects", vocabulary := read_vocabulary(file))]
            )
            size = f"{len(vocabulary)} headings"
            row("vocabulary", size, seconds(project.predict, ["準備"]))
            settle(process)
            row("tree", size, seconds(project.get, "subjects/tree"))
            row("search", size, seconds(project.get, "subjects/search?q=ge"))
    for size in (100, 5000):
        with new_home() as home, serving(home) as (http, process, _):
            project = Project(http, home, 1, [Control("use", "class", read_vocabulary(USES))])
            project.annotate(TITLES[:size])
            settle(process)
            row("correction, class", f"{size} records", seconds(project.correct, TITLES[size]))
            count = 1 if size == 100 else 2000
            row("predict, class", f"{count} titles", seconds(project.predict, [one["text"] for one in TITLES[-count:]]))
            row("status", f"{size} records", seconds(lambda: http.get("/").raise_for_status()), command(home, "status"))
            print_row(
                "export", f"{size} records", None, f"{command(home, 'export', format='xlsx', out=home / 'out'):.3f}"
            )


def memory(_: Path) -> None:
    controls = [
        Control("subjects", "subjects", read_vocabulary(DATA / SECTIONS)),
        Control("use", "class", read_vocabulary(USES)),
        _spans(),
    ]
    print_row("projects with all four jobs", "GB", header=True)
    with new_home() as home, serving(home) as (http, process, _):
        for number in range(1, 11):
            project = Project(http, home, number, controls)
            project.annotate(records("wikipedia-ner", "train")[20 * number : 20 * number + 20])
            settle(process)
            if number in (1, 10):
                print_row(number, f"{gigabytes(process):.1f}")


def _spans() -> Control:
    labels = {span["label"] for one in records("wikipedia-ner", "train") for span in one["spans"]}
    return Control("spans", "spans", Vocabulary(Heading(label, label) for label in sorted(labels)))


if __name__ == "__main__":
    os.environ["KENMEI_PRESET"] = "multilingual"
    for part in sys.argv[1:] or ("files", "server", "memory"):
        with tempfile.TemporaryDirectory() as folder:
            {"files": files, "server": server, "memory": memory}[part](Path(folder))
        print()
