"""Round trips, and damaged files that must give records or a KenmeiError."""

import gzip
import io
import json
import os
from contextlib import suppress

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from kenmei.formats.records import Record, read_records
from kenmei.formats.results import FORMATS, Result, write_results
from kenmei.formats.vocabularies import read_vocabulary, write_vocabulary
from kenmei_models.errors import KenmeiError
from kenmei_models.example import Suggestion
from kenmei_models.subjects.vocabulary import Heading, Vocabulary

quick = settings(max_examples=int(os.environ.get("FUZZ_EXAMPLES", 15)), derandomize=True, deadline=None, database=None)
names = st.text("ab桶髙ｶ①é😀 ,;|\"'[]=<&\t\n", min_size=1, max_size=8).map(str.strip).filter(bool)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("properties")


def written(labels, text, format):
    headings = [Suggestion(label, label, 1.0, True) for label in labels]
    result = Result(Record("007", {"id": "007", "text": text}), {"s": headings}, {}, text, True)
    write_results([result], out := io.BytesIO(), format)
    return out.getvalue()


@quick
@given(
    st.lists(
        st.builds(Heading, names, names, st.lists(names).map(tuple), st.none() | st.just("up"), names),
        min_size=1,
        unique_by=lambda heading: heading.id,
    )
)
def test_a_vocabulary_reads_back(folder, headings):
    write_vocabulary(Vocabulary(headings), folder / "v.tsv")
    assert list(read_vocabulary(folder / "v.tsv")) == headings


@pytest.mark.parametrize("format", ["csv", "xlsx"])
@quick
@given(labels=st.lists(names, unique=True, max_size=3), text=names)
def test_a_sheet_reads_back(folder, format, labels, text):
    (path := folder / f"r.{format}").write_bytes(written(labels, "桶" + text, format))
    (record,) = read_records(path)
    assert (record.id, record.text(["text"]), record.labels("kenmei_s_ids")) == ("007", "桶" + text, tuple(labels))


@pytest.mark.parametrize("format", FORMATS)
@quick
@given(text=st.text(st.characters(exclude_categories=()) | st.sampled_from("\0\x1d\x1e\ud800\uffff-"), max_size=20))
def test_any_text_gives_a_readable_file(folder, format, text):
    (path := folder / "any").write_bytes(written([text], text, format))
    assert [record.id for record in read_records(path)] == ["007"]


@quick
@given(text=st.text(max_size=30))
@example(text="①")
def test_utf8_is_never_taken_for_another_encoding(folder, text):
    (path := folder / "u.jsonl").write_bytes(json.dumps({"text": text}, ensure_ascii=False).encode())
    assert next(read_records(path)).get("text") == text


SAMPLES = {format: written(["桶--日本"], "髙﨑の桶\n図録", format) for format in FORMATS}
SAMPLES["gzip"] = gzip.compress(SAMPLES["csv"], mtime=0)
SAMPLES["turtle"] = '@prefix s: <http://www.w3.org/2004/02/skos/core#> . <a> s:prefLabel "桶"@ja .'.encode()


@pytest.mark.parametrize("name", SAMPLES)
@quick
@given(at=st.floats(0, 1), cut=st.integers(0, 4), patch=st.binary(max_size=4))
def test_damage_never_crashes_a_reader(folder, name, at, cut, patch):
    data = SAMPLES[name]
    start = int(at * len(data))
    (path := folder / "damaged").write_bytes(data[:start] + patch + data[start + cut :])
    with suppress(KenmeiError):
        for record in read_records(path):
            record.labels("labels")
    with suppress(KenmeiError):
        read_vocabulary(path)
