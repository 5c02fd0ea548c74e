import zipfile
from pathlib import Path

import openpyxl
import pytest

from kenmei.formats.vocabularies import read_vocabulary
from kenmei_models.errors import KenmeiError
from kenmei_models.subjects.vocabulary import Heading

EXPECTED = [Heading("01", "工芸", ("手仕事", "Crafts"), None, "コウゲイ"), Heading("02", "陶磁器", (), "01")]
SKOS = "http://www.w3.org/2004/02/skos/core#"
TURTLE = f"""@prefix s: <{SKOS}> . @prefix : <http://example.org/> .
:scheme a s:ConceptScheme ; s:prefLabel "件名表" .
:a s:prefLabel "Crafts"@en, "工芸"@ja, "コウゲイ"@ja-Kana ; s:altLabel "手仕事" ; s:notation "01" ; s:narrower :b .
:b s:prefLabel "陶磁器" ; s:notation "02" .
:c s:prefLabel "旧語" ; <http://www.w3.org/2002/07/owl#deprecated> true .
"""
RDF = f"""<r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="{SKOS}">
<Concept r:about="a"><notation>01</notation><prefLabel xml:lang="en">Crafts</prefLabel><prefLabel>工芸</prefLabel>
<prefLabel xml:lang="ja-Kana">コウゲイ</prefLabel><altLabel>手仕事</altLabel></Concept>
<Concept r:about="b"><notation>02</notation><prefLabel>陶磁器</prefLabel><broader r:resource="a"/></Concept></r:RDF>"""
SAVED = {
    "clean.tsv": "id\tlabel\talt_labels\tbroader\treading\n01\t工芸\t手仕事|Crafts\t\tコウゲイ\n02\t陶磁器\t\t01\t\n",
    "more.csv": "ID,Label,Alt Labels,label_en,path_label,broader,reading\n"
    "01,工芸,手仕事,Crafts,工芸,,コウゲイ\n02,陶磁器,,,,01\n",
    "japanese.csv": "件名一覧\r\n\r\nコード;件名;別名;上位語;よみ;分類記号\r\n01;工芸;手仕事｜Crafts;;コウゲイ;750\r\n"
    "02; 陶磁器 ;;工芸;;750\r\n".encode("cp932"),
    "ndlsh.tsv": "件名標目\t標目よみ\tID\t同義語\t上位語\n工芸\tコウゲイ\t01\t手仕事[テシゴト];Crafts\t\n"
    "陶磁器\t\t02\t\t工芸<01>;窯業<09>\n",
    "skos.ttl": TURTLE,
    "turtle.txt": TURTLE,
    "skos.rdf": RDF,
}


@pytest.fixture
def read(tmp_path):
    def read(name, data):
        (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return list(read_vocabulary(tmp_path / name))

    return read


@pytest.mark.parametrize("name", SAVED)
def test_every_format_reads_the_same(read, name):
    assert read(name, SAVED[name]) == EXPECTED


def test_zip_and_workbook(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("README.txt", "about")
        archive.writestr("data/a.ttl", TURTLE)
    book = openpyxl.Workbook()
    for line in SAVED["clean.tsv"].splitlines():
        book.active.append(line.split("\t"))
    book.save(tmp_path / "a.xlsx")
    assert list(read_vocabulary(tmp_path / "a.zip")) == list(read_vocabulary(tmp_path / "a.xlsx")) == EXPECTED


@pytest.mark.parametrize("top", ["", "label\n", "件名一覧\n件名\n"])
def test_plain_list(read, top):
    labels = ["記号", "Camus, Albert", '"桶"の歴史', "工芸", "用語"]
    assert read("a.txt", top + "\n".join([*labels, "", "工芸"])) == [Heading(label, label) for label in labels]


def test_lists_without_a_header(read):
    assert read("a.tsv", "<http://example.org/1>\t桶\n") == [Heading("http://example.org/1", "桶")]
    assert read("a.txt", "絵本\tエホン\tEhon\t001000001\t画帖[ガジョウ];Picture books\t\n") == [
        Heading("001000001", "絵本", ("画帖", "Picture books"), None, "エホン")
    ]


def test_a_broader_term_outside_the_file_is_kept(read):
    assert read("a.csv", "分類記号,分類名,上位\n751,陶磁,750\n") == [Heading("751", "陶磁", broader="750")]


def test_a_shared_notation_is_no_id(read):
    assert [h.id for h in read("a.ttl", TURTLE.replace('"02"', '"01"'))] == [f"http://example.org/{x}" for x in "ab"]


REFUSED = {
    "twice.csv": ("id,label\n1,桶\n1,樽\n", "row 3 repeats the id '1'"),
    "blank.csv": ("id,label\n1,\n", "row 2 has nothing under 'label'"),
    "column.csv": ("id,ことば\n1,桶\n", "no column called label.*id, ことば"),
    "headless.tsv": ("1\t桶\n2\t樽\n", "no header"),
    "none.csv": ("id,label\n", "no headings"),
    "broken.ttl": ("@prefix a", "not valid RDF"),
    "entity.rdf": ('<!DOCTYPE r [<!ENTITY e "x">]>' + RDF, "entities"),
    "a.json": ("[]", "is JSON"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_bad_file_is_refused_with_its_cause(read, name):
    data, cause = REFUSED[name]
    with pytest.raises(KenmeiError, match=f"{name}.*{cause}"):
        read(name, data)


REAL = Path(__file__).parents[3] / "shared" / "data" / "formats"


@pytest.mark.skipif(not REAL.exists(), reason="needs the real library files in ../shared")
def test_real_files():
    ndlsh, ndlgft, ndc = (read_vocabulary(REAL / name) for name in ("ndlsh-tsv-head.tsv", "ndlgft-tsv.txt", "ndc9.zip"))
    assert (len(ndlsh), len(ndlgft)) == (77, 9)
    assert (ndlsh["001092249"].alt_labels[0], ndlsh["001092249"].broader) == ("オフショア風力発電", "00575250")
    assert ndlgft["001347332"].label == "LLブック"
    assert [heading.id for heading in ndc.path("913.6")] == ["9", "91", "910", "913", "913.6"]
    assert "時代小説" in ndc["913.6"].alt_labels
