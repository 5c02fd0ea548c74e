import csv
import gzip
import io
import json
import tracemalloc
import zipfile
from pathlib import Path

import openpyxl
import pytest

from kenmei.formats.records import Record, read_records, text_fields
from kenmei_models.errors import KenmeiError
from kenmei_models.example import Span

ROWS = [
    ["id", "title", "summary", "labels"],
    ["007", "髙﨑の民具①", '桶, 樽と"籠"の図録', "民具|木工"],
    ["008", "茶の湯入門", "茶碗の見方\n第二版", "茶道"],
    ["010", "漁具", "", ""],
]
EXPECTED = [
    ("007", '髙﨑の民具①\n桶, 樽と"籠"の図録', ("民具", "木工")),
    ("008", "茶の湯入門\n茶碗の見方\n第二版", ("茶道",)),
    ("010", "漁具\n", None),
]


def table(rows=ROWS, **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows(rows)
    return out.getvalue()


def workbook(*sheets):
    book = openpyxl.Workbook(write_only=True)
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(out := io.BytesIO())
    return out.getvalue()


def zipped(members):
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return out.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(name, data, **options):
        (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return list(read_records(tmp_path / name, **options))

    return read


OBJECTS = [dict(zip(ROWS[0], [*row[:3], row[3].split("|") if row[3] else None], strict=True)) for row in ROWS[1:]]
LINES = "".join(json.dumps(item, ensure_ascii=False) + "\n" for item in OBJECTS)
SAVED = {
    "clean.csv": table(),
    "cp932.csv": table().encode("cp932"),
    "bom.csv": table().encode("utf-8-sig"),
    "unicode.txt": table(delimiter="\t").encode("utf-16"),
    "semicolons.csv": "sep=;\n" + table(delimiter=";"),
    "cr.csv": table(lineterminator="\r", quoting=csv.QUOTE_ALL),
    "header.csv": table([["ＩＤ", " Title", "SUMMARY ", "Labels"], *ROWS[1:]]),
    "japanese.csv": table([["資料番号", "資料名", "解説", "labels"], *ROWS[1:]]),
    "titled.csv": table([["蔵書一覧", "", "", ""], ["作成日", "2024-04-01"], [], *ROWS[:2], [""] * 4, *ROWS[2:]]),
    "joined.csv": table([*ROWS[:2], ROWS[0], *ROWS[2:]]),
    "packed.csv.gz": gzip.compress(table().encode("cp932")),
    "packed.zip": zipped({"books.csv": table(), "__MACOSX/._books.csv": "x"}),
    "sheets.xlsx": workbook([["表紙"]], [["蔵書一覧"], [], *ROWS]),
    "lines.jsonl": LINES,
    "lines.json": LINES.encode("utf-16"),
    "lines.jsonl.gz": gzip.compress(LINES.encode()),
    "list.json": json.dumps(OBJECTS, indent=1),
    "wrapped.json.gz": gzip.compress(json.dumps({"records": OBJECTS}).encode()),
    "no-suffix": LINES,
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_reads_the_same(read, name):
    records = read(name, SAVED[name], required=["labels"])
    assert [(r.id, r.text(text_fields(r)), r.labels("labels")) for r in records] == EXPECTED


def test_an_encoding_can_be_given(read):
    assert read("a.csv", "text\nМосква\n".encode("cp1251"), encoding="cp1251")[0].fields == {"text": "Москва"}


@pytest.mark.parametrize("encoding", ["utf-8", "cp932", "utf-16"])
def test_a_long_file_is_decoded_past_its_sample(read, encoding):
    text = "髙﨑の民具について。" * 1000
    assert {r.fields["text"] for r in read("a.csv", ("text\n" + f"{text}\n" * 60).encode(encoding))} == {text}


def test_quotes_in_tsv_text_are_kept(read):
    texts = ['"Hello" he said', '"Unclosed', "plain", 'a 12"']
    for chosen in (texts, texts[1:]):
        records = read("a.tsv", "id\ttext\n" + "".join(f"1\t{text}\n" for text in chosen))
        assert [record.fields["text"] for record in records] == chosen


def test_records_without_ids_are_numbered_under_an_unknown_header(read):
    records = read("a.csv", "貸出順位\n順位,書誌,分類\n1,桶,383\n\n2,樽,384\n")
    assert [(r.id, r.has_id, r.where) for r in records] == [("1", False, "a.csv, row 3"), ("2", False, "a.csv, row 5")]
    with pytest.raises(KenmeiError, match=r"--text.*順位, 書誌, 分類"):
        text_fields(records[0])


def test_excel_numbers_read_as_shown(read):
    book = openpyxl.Workbook()
    book.active.append(["id", "ndc", "isbn"])
    book.active.append([7, 7.6, 9784774188836, "note"])
    book.active["A2"].number_format, book.active["B2"].number_format = "000", "000.0#"
    book.save(out := io.BytesIO())
    expected = {"id": "007", "ndc": "007.6", "isbn": "9784774188836", "column 4": "note"}
    assert read("a.xlsx", out.getvalue())[0].fields == expected


@pytest.mark.parametrize(
    ("value", "tabular", "expected"),
    [
        (None, False, None),
        ([], False, ()),
        ("a;b", False, ("a;b",)),
        ([910, "a", "a"], False, ("910", "a")),
        (" ", True, None),
        ("[]", True, ()),
        ("a; b｜c\nd, e", True, ("a", "b", "c", "d, e")),
        ('["a;b"]', True, ("a;b",)),
        ("['a', 'b']", True, ("a", "b")),
        ('{"choices": ["a", "b"]}', True, ("a", "b")),
        ("[別法]", True, ("[別法]",)),
    ],
)
def test_labels(value, tabular, expected):
    assert Record("1", {"Labels": value}, "here", False, tabular).labels("labels") == expected


def test_text_is_as_given():
    record = Record("1", {"解説": " a ", "n": 12, "none": None, "書名": "t"})
    assert record.text(["解説", "Ｎ", "none", "absent"]) == " a \n12\n\n"
    assert text_fields(record) == ["書名", "解説"]
    assert text_fields(record, ["N"]) == ["n"]


def test_spans_are_checked_against_the_text():
    def spans(value):
        return Record("1", {"spans": value}, "here").spans("spans", "𠮷田の桶")

    assert spans([{"start": 0, "end": 2, "label": "人"}]) == spans('[[0, 2, "人"]]') == (Span(0, 2, "人"),)
    assert (spans(None), spans([])) == (None, ())
    for bad, cause in [([[0, 5, "人"]], "outside"), ([{"start": 0}], "not a span"), ("人", "not a list")]:
        with pytest.raises(KenmeiError, match=f"here.*{cause}"):
            spans(bad)


def test_label_studio_export(read):
    def answer(name, kind, picks, **value):
        return {"from_name": name, "type": kind, "value": {kind: picks, **value}}

    old = {"updated_at": "2024-01-01", "result": [answer("subjects", "choices", ["old"])]}
    results = [
        answer("subjects", "taxonomy", [["a", "b"]]),
        answer("subjects_candidates", "choices", ["b", "c"]),
        answer("names", "labels", ["人"], start=0, end=2),
    ]
    new = {"updated_at": "2024-02-01", "result": results}
    skipped = {"updated_at": "2024-03-01", "was_cancelled": True, "result": []}
    cases = [[new, old, skipped], [new, old | {"ground_truth": True}], [{"result": []}], [skipped]]
    tasks = [{"id": n, "data": {"text": "吉田の桶"}, "annotations": case} for n, case in enumerate(cases, 11)]
    records = read("export.json", json.dumps(tasks), required=["text", "subjects"])
    assert [(r.id, r.labels("subjects")) for r in records] == [
        ("11", ("b", "c")),
        ("12", ("old",)),
        ("13", ()),
        ("14", None),
    ]
    assert records[0].spans("names", "吉田の桶") == (Span(0, 2, "人"),)


DC = 'xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"'
RSS = f"""<rss {DC}><channel><item><dc:title>髙﨑の桶</dc:title><dc:subject>桶--日本</dc:subject>
<dc:subject xsi:type="dcndl:NDLC">GD1</dc:subject><dc:subject xsi:type="dcndl:NDC10">383.9</dc:subject>
</item></channel></rss>"""


def test_opensearch_in_a_given_encoding(read):
    (record,) = read("a.xml", RSS.encode("cp932"), encoding="cp932")
    assert (record.text(["text"]), record.labels("labels"), record.labels("ndc")) == (
        "髙﨑の桶",
        ("桶--日本",),
        ("383.9",),
    )


LAUGHS = "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 10}">' for n in range(1, 10))
REFUSED = {
    "empty.csv": ("", "is empty"),
    "ragged.csv": ("id,text\n1,a,b\n", "row 2 has 3 cells"),
    "quote.csv": ('id,text\n1,a\n2,"b\n3,c\n', "row 3 has a stray double quote"),
    "wrong.csv": ("id,書名\n1,a\n", "no field 'text'.*id, 書名"),
    "wrong.jsonl": ('{"id": 1}\n{"書名": "a"}\n', "no field 'text'.*id, 書名"),
    "utf16.csv": ("id,text\n".encode("utf-16-le"), "--encoding"),
    "broken.jsonl": ('{"text": "a"}\n{"text": }\n', "line 2 is not valid JSON"),
    "strings.json": ('["a"]', "record 1 is not a JSON object"),
    "deep.json": ("[" * 100_000, "nested"),
    "nested.jsonl": ('{"text": ' + "[" * 101 + "]" * 101 + "}", "nested"),
    "task.json": ('[{"data": {}, "annotations": [1]}]', "malformed"),
    "old.xls": (b"\xd0\xcf\x11\xe0" + bytes(100), "old or password"),
    "cut.csv.gz": (gzip.compress(table().encode())[:-20], "cut short"),
    "cut.mrc": (b"00100nam a2200037 i 4500001", "cut short"),
    "two.zip": (zipped({"a.csv": "a", "b.csv": "b"}), "2 data files"),
    "broken.xlsx": (zipped({"[Content_Types].xml": "<"}), "not a readable workbook"),
    "other.xml": ("<collection><book/></collection>", "holds no MARCXML"),
    "deep.xml": ("<a>" * 1000, "depth"),
    "laughs.xml": (f'<!DOCTYPE rss [<!ENTITY e0 "ha">{LAUGHS}]><rss>&e9;</rss>', "entities"),
    "external.xml": ('<!DOCTYPE rss [<!ENTITY e SYSTEM "other.xml">]><rss>&e;</rss>', "entities"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_bad_file_is_refused_with_its_cause(read, name):
    data, cause = REFUSED[name]
    with pytest.raises(KenmeiError, match=f"{name}.*{cause}"):
        read(name, data, required=["text"])


def test_a_missing_file_and_an_unknown_encoding(read, tmp_path):
    with pytest.raises(KenmeiError, match="Cannot read"):
        list(read_records(tmp_path / "absent.csv"))
    with pytest.raises(KenmeiError, match="not an encoding"):
        read("a.csv", "text\na", encoding="sjiss")


def test_bombs_are_refused(read):
    blanks = b" " * 65 * 2**20
    for name, data in [("a.zip", zipped({"a.csv": blanks})), ("a.json.gz", gzip.compress(b"[" + blanks))]:
        with pytest.raises(KenmeiError, match="unpacks to over"):
            read(name, data)


def test_entities_in_a_workbook_are_refused(read):
    with zipfile.ZipFile(io.BytesIO(workbook(ROWS))) as book:
        members = {name: book.read(name) for name in book.namelist()}
    members["xl/worksheets/sheet1.xml"] = b'<!DOCTYPE w [<!ENTITY e "x">]>' + members["xl/worksheets/sheet1.xml"]
    with pytest.raises(KenmeiError, match="not a readable workbook"):
        read("a.xlsx", zipped(members))


def test_json_lines_stream(tmp_path):
    (path := tmp_path / "a.jsonl").write_text((json.dumps({"text": "word " * 4000}) + "\n") * 1500)
    tracemalloc.start()
    try:
        assert sum(1 for _ in read_records(path, required=["text"])) == 1500
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 3
    finally:
        tracemalloc.stop()


REAL = Path(__file__).parents[3] / "shared" / "data" / "formats"


@pytest.mark.skipif(not REAL.exists(), reason="needs the real library files in ../shared")
@pytest.mark.parametrize(
    ("name", "count", "labels", "ndc"),
    [
        ("japanmarc.mrc", 233, ("電子書籍", "電子出版"), "023"),
        ("japanmarc-first20.marcxml.xml", 20, ("電子書籍", "電子出版"), "023"),
        ("dcndl-rails.rdf", 1, ("ウェブアプリケーション", "プログラミング (コンピュータ)"), "007.64"),
        ("ndl-sru-dcndl.xml", 1, ("情報サービス", "情報産業", "産業と社会"), "007.3"),
        ("ndl-sru-no-hit.xml", 0, None, None),
        ("ndl-opensearch-ruby.xml", 10, ("プログラミング (コンピュータ)",), "007.64"),
        ("ndl-opensearch-camus.xml", 10, None, None),
        ("wakayama-loans-general-cp932.csv", 119, None, None),
    ],
)
def test_real_files(name, count, labels, ndc):
    records = list(read_records(REAL / name))
    assert len(records) == count
    assert all((first.labels("labels"), first.get("ndc")) == (labels, ndc) for first in records[:1])


@pytest.mark.parametrize("title", ["仮面", "日本の陶磁器", "ガイド", "茶の湯入門", "京都"])
def test_one_japanese_title_among_english_ones_is_read_as_cp932(tmp_path, title):
    rows = ["id,title", *(f"{number},A history of printing volume {number}" for number in range(40)), f"40,{title}"]
    (tmp_path / "books.csv").write_bytes("\r\n".join(rows).encode("cp932"))
    assert list(read_records(tmp_path / "books.csv"))[-1].fields["title"] == title
