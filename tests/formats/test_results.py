import io
import json
import subprocess
import sys
from pathlib import Path

import openpyxl
import pymarc
import pytest

from kenmei.formats.records import Record, read_records
from kenmei.formats.results import Result, write_results
from kenmei_models.errors import KenmeiError
from kenmei_models.example import Evidence, Span, Suggestion
from kenmei_models.subjects.vocabulary import Heading, Vocabulary

RECORD = Record("007", {"id": "007", "title": "=髙﨑の桶", "summary": "図録"})
TEXT = "=髙﨑の桶\n図録"
HEADINGS = [
    Suggestion("h1", "桶--日本", 0.9, True, (Evidence("words", "桶"),)),
    Suggestion("h2", "樽", 0.25, False),
]
SPANS = [Span(1, 3, "地名", 0.5)]


def written(results, format, **options):
    write_results(results, out := io.BytesIO(), format, **options)
    return out.getvalue()


def chosen(*labels, job="subjects", reviewed=True, record=RECORD):
    return Result(record, {job: [Suggestion(label, label, 1.0, True) for label in labels]}, {}, TEXT, reviewed)


def fields(data):
    return [str(field) for record in pymarc.MARCReader(data) for field in record.fields]


def test_jsonl():
    both = Result(RECORD, {"subjects": HEADINGS[:1]}, {"names": SPANS}, TEXT, False)
    results = [Result(RECORD, both.headings), Result(RECORD, {}, both.spans), both]
    evidence = [{"kind": "words", "text": "桶"}]
    suggestions = [{"id": "h1", "label": "桶--日本", "score": 0.9, "selected": True, "evidence": evidence}]
    spans = [{"start": 1, "end": 3, "label": "地名", "score": 0.5}]
    assert [json.loads(line) for line in written(results, "jsonl").splitlines()] == [
        {"id": "007", "suggestions": suggestions},
        {"id": "007", "spans": spans},
        {"id": "007", "subjects": suggestions, "names": spans},
    ]


def test_csv_is_safe_in_excel():
    assert written([Result(RECORD, {"s": HEADINGS})], "csv").decode() == (
        "\ufeffid,title,summary,kenmei_s,kenmei_s_ids,kenmei_s_candidates,kenmei_reviewed\r\n"
        "007,'=髙﨑の桶,図録,桶--日本,h1,樽 <h2> (0.25),no\r\n"
    )


def test_xlsx_holds_only_text():
    sheet = openpyxl.load_workbook(io.BytesIO(written([Result(RECORD, {"s": HEADINGS})], "xlsx"))).active
    assert [(cell.value, cell.data_type) for cell in sheet[2][:2]] == [("007", "s"), ("=髙﨑の桶", "s")]
    with pytest.raises(KenmeiError, match="does not fit in Excel"):
        written([Result(Record("1", {"text": "a" * 40_000}))], "xlsx")


def test_label_studio_tasks_read_back(tmp_path):
    tree = Vocabulary([Heading("h0", "民具"), Heading("h1", "桶--日本", broader="h0")])
    results = [Result(RECORD, {"s": HEADINGS}, {"names": SPANS}, TEXT, reviewed) for reviewed in (True, False)]
    (path := tmp_path / "tasks.json").write_bytes(written(results, "label-studio", taxonomies={"s": tree}))
    assert json.loads(path.read_bytes())[1]["predictions"][0]["result"][0]["value"] == {"taxonomy": [["h0", "h1"]]}
    accepted, predicted = read_records(path)
    assert (accepted.id, accepted.labels("s"), accepted.spans("names", TEXT)) == ("007", ("h1",), (Span(1, 3, "地名"),))
    assert predicted.labels("s") is None


def test_a_new_marc_record_states_its_provenance():
    *rest, provenance = fields(written([Result(RECORD, {"s": HEADINGS})], "marc", scheme="bsh"))
    assert rest == [
        "=001  007",
        "=245  00$a=髙﨑の桶",
        r"=520  \\$a図録",
        r"=650  \7$81\p$a桶$z日本$0h1$2bsh",
    ]
    assert provenance.startswith(r"=883  0\$81\p$akenmei$c0.90$d20")


@pytest.mark.parametrize(
    ("label", "job", "scheme", "expected"),
    [
        ("日本--歴史--江戸時代--辞書", "subjects", "ndlsh", r"=651  \7$a日本$x歴史$y江戸時代$v辞書$2ndlsh"),
        ("都市--田原市", "subjects", "ndlsh", r"=650  \7$a都市$z田原市$2ndlsh"),
        ("アンデス", "region", "local", r"=651  \7$aアンデス$2local"),
        ("Camus, Albert, 1913-1960", "subjects", "lcsh", "=600  10$aCamus, Albert,$d1913-1960"),
        ("007.6", "class", "njb/10", r"=084  \\$a007.6$2njb/10"),
        ("桶", "subjects", "njb/10", r"=653  \\$a桶"),
    ],
)
def test_marc_coding(label, job, scheme, expected):
    assert expected in fields(written([chosen(label, job=job)], "marc", scheme=scheme))


@pytest.fixture
def catalogue(tmp_path):
    def field(tag, indicators, **subfields):
        return pymarc.Field(tag, list(indicators), [pymarc.Subfield(k[-1], v) for k, v in subfields.items()])

    first, second = pymarc.Record(), pymarc.Record()
    first.add_field(
        pymarc.Field("001", data="007"),
        field("084", "  ", a="383", _2="njb/09"),
        field("245", "00", a="桶 :", b="図録 /", c="髙﨑著."),
        field("650", " 7", a="桶", z="日本", _2="ndlsh"),
        field("900", "  ", a="local", _8="1\\c"),
    )
    second.add_field(pymarc.Field("001", data="008"), field("610", "27", a="桶屋組合", _2="ndlsh"))
    (path := tmp_path / "a.mrc").write_bytes(first.as_marc() + second.as_marc())
    return path


def test_fields_are_added_in_order_and_nothing_else_changes(catalogue):
    before = fields(catalogue.read_bytes())
    after = fields(written([chosen("桶--日本", "桶屋組合", reviewed=False)], "marc", source=catalogue))
    assert after[3] == r"=610  27$82\p$a桶屋組合$2ndlsh"
    assert after[5].startswith(r"=883  0\$82\p")
    assert after[:3] + after[4:5] + after[6:] == before
    assert written([chosen("383")], "marc", source=catalogue, scheme="njb/9") == catalogue.read_bytes()


def test_marcxml_holds_the_same_records(catalogue, tmp_path):
    (xml := tmp_path / "a.xml").write_bytes(written([chosen("樽")], "marcxml", source=catalogue))
    first, _ = read_records(xml)
    assert (first.get("title"), first.labels("labels"), first.get("ndc")) == ("桶 : 図録", ("桶--日本", "樽"), "383")
    assert written([chosen("樽")], "marc", source=xml) == written([chosen("樽")], "marc", source=catalogue)


def test_marc_that_misstates_its_encoding_needs_the_option(catalogue):
    data = catalogue.read_bytes()
    catalogue.write_bytes(data[:9] + b" " + data[10:])
    with pytest.raises(KenmeiError, match="--encoding"):
        list(read_records(catalogue))
    assert next(read_records(catalogue, encoding="utf-8")).get("title") == "桶 : 図録"
    assert written([], "marc", source=catalogue, encoding="utf-8") == data


def test_mistakes_are_named(catalogue):
    with pytest.raises(KenmeiError, match="no record whose 001 is '9'"):
        written([chosen("樽", record=Record("9", {}))], "marc", source=catalogue)
    with pytest.raises(KenmeiError, match="too long for ISO 2709"):
        written([Result(Record("1", {}), text="桶" * 40_000)], "marc")
    with pytest.raises(KenmeiError, match="jsonl, csv"):
        written([], "pdf")


def test_heavy_libraries_wait_until_they_are_needed():
    code = "import sys, kenmei.formats.results, kenmei.formats.vocabularies; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"torch", "transformers", "rdflib", "openpyxl", "pymarc"} & set(loaded)


REAL = Path(__file__).parents[3] / "shared" / "data" / "formats" / "japanmarc.mrc"


@pytest.mark.skipif(not REAL.exists(), reason="needs the real library files in ../shared")
def test_japanmarc_gains_no_duplicates():
    results = [chosen(*record.labels("labels") or (), record=record) for record in read_records(REAL)]
    assert written(results, "marc", source=REAL) == REAL.read_bytes()
