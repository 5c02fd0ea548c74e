"""kenmei's fast lane beside Annif, through their command lines: training on files, and suggesting for the test split.

python benchmarks/whole_job.py ANNIF    the program, from an environment with `annif[omikuji]`
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from common import BUILDINGS, DATA, KENMEI, SECTIONS, print_row, records, seconds
from rdflib import RDF, SKOS, Graph, Literal, URIRef

from kenmei.formats.vocabularies import read_vocabulary
from kenmei_models.text.phrases import words

SETS = {
    "ndc": ("nacsis-ndc", SECTIONS, "text", "subjects"),
    "use": (BUILDINGS, f"{BUILDINGS}/vocabulary.tsv", "summary", "class"),
}
BACKENDS = {
    "bonsai": {"backend": "omikuji", "cluster_balanced": False, "cluster_k": 100, "max_depth": 3, "ngram": 2},
    "mllm": {"backend": "mllm"},
    "both": {"backend": "ensemble", "sources": "bonsai:3,mllm:1"},
}
SHARED = {"language": "en", "vocab": "headings", "analyzer": "simple(token_min_length=1)", "limit": 100}
PUNKT = ("abbrev_types.txt", "collocations.tab", "ortho_context.tab", "sent_starters.txt")


def spaced(text: str) -> str:
    """Annif cannot cut Japanese into words."""
    return " ".join(text[word.start : word.end] for word in words(text)).replace("。", ".")


def write_for_annif(work: Path, folder: str, vocabulary: str, field: str) -> None:
    headings, graph = read_vocabulary(DATA / vocabulary), Graph()
    uris = {heading.id: URIRef(f"http://example.org/{place}") for place, heading in enumerate(headings)}
    for heading in headings:
        graph.add((uris[heading.id], RDF.type, SKOS.Concept))
        for place, name in enumerate((heading.label, *heading.alt_labels)):
            graph.add((uris[heading.id], SKOS.altLabel if place else SKOS.prefLabel, Literal(spaced(name), "en")))
    graph.serialize(work / "headings.ttl")
    for split in ("train", "test"):
        with (work / f"{split}.tsv").open("w", encoding="utf-8") as out:
            for one in records(folder, split):
                labels = (uris[headings.resolve(label)].n3() for label in one["labels"])
                print(spaced(one[field]), " ".join(labels), sep="\t", file=out)
    with (work / "projects.cfg").open("w") as out:
        for name, own in BACKENDS.items():
            print(f"[{name}]", *(f"{key}={value}" for key, value in (SHARED | own).items()), sep="\n", file=out)
    (tables := work / "tokenizers/punkt_tab/english").mkdir(parents=True)
    for name in PUNKT:  # with empty tables, NLTK ends a sentence at every full stop
        (tables / name).touch()


def compare(annif: str, name: str, work: Path) -> None:
    folder, vocabulary, field, kind = SETS[name]
    variables = os.environ | {"NLTK_DATA": str(work), "KENMEI_HOME": str(work / "home")}

    def timed(*command: object) -> float:
        return seconds(lambda: subprocess.check_output(list(map(str, command)), cwd=work, env=variables))

    write_for_annif(work, folder, vocabulary, field)
    theirs = timed(annif, "load-vocab", "headings", "headings.ttl")
    theirs += sum(timed(annif, "train", project, "train.tsv") for project in ("bonsai", "mllm"))
    train, test = (DATA / folder / f"{split}.jsonl.gz" for split in ("train", "test"))
    options = "--vocabulary", DATA / vocabulary, "--text", field, "--kind", kind, "--preset", "multilingual"
    ours = timed(*KENMEI, "train", train, "--model", "model", "--no-fine-tune", *options)
    suggesting = timed(annif, "eval", "both", "test.tsv", "-m", "NDCG@5"), timed(*KENMEI, "evaluate", "model", test)
    print_row(name, *map(round, (theirs, ours, *suggesting)))


if __name__ == "__main__":
    print_row("set", "Annif trains (s)", "kenmei", "Annif suggests (s)", "kenmei", header=True)
    for name in SETS:
        with tempfile.TemporaryDirectory() as work:
            compare(sys.argv[1], name, Path(work))
