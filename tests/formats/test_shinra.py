import json
import subprocess
import sys

import pytest

from kenmei.formats import shinra
from kenmei.formats.shinra import Pages, from_task, read_shinra, read_values, score, to_tasks, to_values
from kenmei_models.errors import KenmeiError
from kenmei_models.example import Span

HTML = "<html><head><title>湖</title></head>\n<body><p><a>𠮷野</a>町 &amp; 京都\n市</p></body></html>"
TEXT = "湖\n𠮷野町 & 京都\n市"


def at(line, start, end, end_line=None):
    return {"start": {"line_id": line, "offset": start}, "end": {"line_id": end_line or line, "offset": end}}


def value(attribute="所在地", page_id="1", **fields):
    return {"page_id": page_id, "title": "湖", "ENE": "1.5", "attribute": attribute, **fields}


def write(file, *lines):
    file.parent.mkdir(exist_ok=True)
    file.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return file


def covered(record, form, spans):
    return [record.fields[form][span["start"] : span["end"]] for span in spans]


def through_label_studio(records):
    return [from_task(task) for task in json.loads(json.dumps(to_tasks(records)[1]))]


@pytest.fixture
def pages(tmp_path):
    for name, content in {"1.html": HTML, "1.txt": TEXT, "2.html": "<p>池</p>"}.items():
        (tmp_path / name).write_bytes(content.encode())
    return Pages(tmp_path)


@pytest.fixture
def sample(shared):
    return shared / "data/shinra-sample"


def test_either_kind_of_offset_reads_into_either_form(tmp_path, pages):
    answers = write(tmp_path / "a.json", value(text_offset=at(1, 0, 3)), value(page_id=1, html_offset=at(1, 26, 1, 2)))
    text, unlabelled = read_shinra(answers, pages)
    html, _ = read_shinra(answers, pages, form="html")
    assert covered(text, "text", text.fields["spans"]) == ["𠮷野町", "京都\n市"]
    assert covered(html, "html", html.fields["spans"]) == ["𠮷野</a>町", "京都\n市"]
    assert unlabelled.fields == {"id": "2", "title": None, "category": "1.5", "text": "池"}
    written = to_values(text, text.spans("spans", TEXT), pages)
    assert written == to_values(html, html.spans("spans", HTML))
    assert json.loads(written[1].line()) == value(
        html_offset=at(1, 26, 1, 2) | {"text": "京都\n市"}, text_offset=at(1, 6, 1, 2) | {"text": "京都\n市"}
    )


def test_a_text_file_that_departs_from_the_html_is_aligned(tmp_path, pages):
    (tmp_path / "1.txt").write_bytes(TEXT.replace("&", "&amp;").encode())
    record, _ = read_shinra(None, pages)
    (written,) = to_values(record, [Span(12, 14, "所在地")], pages)
    assert written.text_offset.text == written.html_offset.text == "京都"


def test_systems_may_skip_pages_misspell_attributes_and_miss_the_page(tmp_path, pages, caplog):
    answers = write(tmp_path / "a.json", value("IATA", text_offset=at(1, 0, 2)))
    one = write(tmp_path / "one/r.json", value("ＩＡＴＡ", text_offset=at(1, 0, 3)), value(text_offset=at(0, 0, 5)))
    two = write(tmp_path / "two/r.json", value(page_id="2", text_offset=at(0, 0, 1)))
    first, second = read_shinra(answers, pages, [one, two])
    assert first.fields["systems"] == {"one": [{"start": 2, "end": 5, "label": "IATA"}]}
    assert list(second.fields["systems"]) == ["two"]
    assert "left out" in caplog.text


def test_tasks_keep_spans_that_the_editor_cannot_show_exactly(tmp_path, pages):
    places = [at(0, 19, 20), at(1, 9, 18), at(1, 12, 14), at(1, 26, 28)]  # the first two: the title, and a whole link
    answers = write(tmp_path / "a.json", *(value(html_offset=place) for place in places))
    records = list(read_shinra(answers, pages, [answers], "html"))[:1]
    assert through_label_studio(records)[0].fields == records[0].fields
    config, (task,) = to_tasks(records)
    assert "<HyperTextLabels" in config
    result = task["annotations"][0]["result"]
    assert [item["value"]["globalOffsets"] for item in result] == [{"start": 0, "end": 2}, {"start": 6, "end": 8}]
    del result[0]
    assert covered(records[0], "html", from_task(task).fields["spans"]) == ["湖", "京都"]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([{"page_id": "1"}], "line 1 is not a Shinra value. Mend attribute"),
        ([value()], "no position"),
        ([value(text_offset=at(0, -1, 1))], "text_offset.start.offset"),
        ([value(text_offset=at(9, 0, 1))], "not on the page 1"),
        ([value(page_id="3", text_offset=at(0, 0, 1))], "page 3, which is missing"),
        ([value(text_offset=at(0, 0, 1), ENE=code) for code in ("1.1", "1.2")], "exactly one category"),
    ],
)
def test_bad_answers_name_the_fault(tmp_path, pages, lines, message):
    with pytest.raises(KenmeiError, match=message):
        list(read_shinra(write(tmp_path / "a.json", *lines), pages))


def test_a_folder_without_pages_is_refused(tmp_path):
    with pytest.raises(KenmeiError, match="holds no pages"):
        Pages(tmp_path)


def test_scoring_ignores_repeats_and_what_the_answers_lack(tmp_path):
    right = value("職業", ENE="1.1", text_offset=at(0, 0, 1))
    answers = read_values(write(tmp_path / "a.json", right, right, right | {"text_offset": at(1, 0, 1)}))
    lines = [right | {"attribute": "地位職業"}, right, right | {"page_id": "2"}, right | {"attribute": "別名"}]
    scores = score(answers, read_values(write(tmp_path / "r.json", *lines)))
    assert list(scores) == ["text"]
    assert scores["text"]["micro"] == {"precision": 1, "recall": 0.5, "f1": 2 / 3, "tp": 1, "predicted": 1, "gold": 2}
    assert score(answers, [])["text"]["micro"]["f1"] == 0
    with pytest.raises(KenmeiError, match="lacks html_offset"):
        score(answers, read_values(write(tmp_path / "r.json", right | {"html_offset": at(0, 0, 1)})))


@pytest.mark.parametrize(("key", "targets"), [("all_pages", None), ("page_678416_only", ["678416"])])
def test_the_official_scores_are_reproduced(sample, key, targets):
    expected = json.loads((sample / "expected-scores.json").read_bytes())
    results = read_values(sample / expected["result"])
    scores = score(read_values(sample / expected["answer"]), results, targets)
    for form in shinra.FORMS:
        wanted = expected[key][form]
        assert scores[form]["micro"] == pytest.approx(wanted["micro"])
        assert scores[form]["macro"] == pytest.approx(wanted["macro"])
        assert scores[form]["attributes"] == {name: pytest.approx(row) for name, row in wanted["attributes"].items()}
        misplaced = sorted(one.offsets(form).text for one in shinra.misplaced(results, Pages(sample), form))
        assert misplaced == sorted(row["stated_text"] for row in expected["result_offset_mismatches"][form])


@pytest.mark.parametrize("form", shinra.FORMS)
def test_the_sample_survives_label_studio(sample, form):
    answers, pages = sample / "Airport_Mini_Answer.json", Pages(sample)
    records = list(read_shinra(answers, pages, [sample / "Airport_Dummy_Result.json"], form))
    back = through_label_studio(records)
    assert [record.fields for record in back] == [record.fields for record in records]
    written = {one.line() for r in back for one in to_values(r, r.spans("spans", r.fields[form]), pages)}
    assert written == {one.line() for one in read_values(answers)}


def test_reading_needs_no_torch():
    check = "import sys, kenmei.formats.shinra; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
