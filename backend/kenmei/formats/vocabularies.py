"""Vocabularies from tables, plain lists, SKOS and the National Diet Library's downloads."""

import csv
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from kenmei.formats.fields import cell_list, find, key, listed, unique
from kenmei.formats.source import Source, open_source
from kenmei.formats.tables import Table, filled, read_table
from kenmei_models.errors import KenmeiError
from kenmei_models.subjects.vocabulary import Heading, Vocabulary

COLUMNS = {
    "id": ("id", "uri", "code", "notation", "件名ID", "典拠ID", "コード", "記号", "番号"),
    "label": (
        *("label", "pref_label", "label_ja", "heading", "term", "subject", "name", "label_en"),
        *("件名標目", "件名", "標目", "ラベル", "見出し語", "優先語", "用語", "分類項目名", "分類名", "項目名", "名称"),
    ),
    "alt_labels": ("alt_labels", "alt_label", "synonyms", "synonym", "同義語", "別名", "別称", "参照語", "非優先語"),
    "broader": ("broader", "broader_id", "parent", "parent_id", "上位語", "上位", "上位ID", "親ID"),
    "reading": ("reading", "yomi", "標目よみ", "よみ", "読み", "ヨミ", "よみがな", "ふりがな", "フリガナ"),
}
_CLASS_NUMBERS = ("分類記号", "分類番号", "NDC")  # ids in a classification, but not beside subject headings
_NAME_BREAK = re.compile(r"[|｜\n]")
_NDL_READING = re.compile(r"\[[^\[\]]*\]$")
_NDL_LINK = re.compile(r"<(\d+)>")

Placed = tuple[str, Heading]  # where it is in its file


def read_vocabulary(path: Path, *, encoding: str | None = None) -> Vocabulary:
    with open_source(path, encoding) as source:
        match source.kind():
            case "table" | "xlsx":
                headings = _distinct(_from_table(source))
            case "turtle" | "xml":
                from kenmei.formats.skos import read_skos

                headings = read_skos(source)
            case _:
                raise KenmeiError(f"{source.name} is JSON or MARC. Give a vocabulary as a table, a plain list or SKOS.")
    if not headings:
        raise KenmeiError(f"{path.name} holds no headings. Check that it is a vocabulary file.")
    return Vocabulary(headings)


def write_vocabulary(vocabulary: Vocabulary, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter="\t", lineterminator="\n")
        writer.writerow(COLUMNS)
        for heading in vocabulary:
            others = "|".join(heading.alt_labels)
            if _names(others) != heading.alt_labels:
                others = json.dumps(heading.alt_labels, ensure_ascii=False)
            writer.writerow([heading.id, heading.label, others, heading.broader, heading.reading])


def _from_table(source: Source) -> Iterator[Placed]:
    table = read_table(source, [name for names in COLUMNS.values() for name in names])
    if table.recognised and (len(table.columns) > 1 or find(table.columns, *COLUMNS["label"])):
        return _from_columns(table)
    rows = table.rows() if source.suffix == ".csv" or not table.delimited else _tabbed(source)
    return ((f"{source.name}, row {n}", _unheaded(cells, source.name, n)) for n, cells in rows if filled(cells))


def _tabbed(source: Source) -> Iterator[tuple[int, list[str]]]:
    """In a plain list, commas and quotes belong to the heading."""
    return enumerate((line.split("\t") for line in source.lines()), 1)


def _from_columns(table: Table) -> Iterator[Placed]:
    columns = {role: find(table.columns, *names) or "" for role, names in COLUMNS.items()}
    if not columns["label"]:
        raise KenmeiError(f"{table.name} has no column called label or 件名. Rename one of: {listed(table.columns)}.")
    if "件名" not in columns["label"]:
        columns["id"] = find(table.columns, "id", *_CLASS_NUMBERS) or columns["id"]
    further = [name for name in table.columns if "label" in key(name) and name not in columns.values()]
    from_ndl = all(find(table.columns, name) for name in ("件名標目", "標目よみ"))
    for where, fields in table.entries():
        id_, label, others, broader, reading = (fields.get(name, "").strip() for name in columns.values())
        if not label:
            raise KenmeiError(f"{where} has nothing under {columns['label']!r}. Name the heading or delete the row.")
        alt_labels = _ndl_names(others) if from_ndl else _names(others)
        added = unique(name for column in further for name in _names(fields[column]))
        alt_labels += tuple(name for name in added if name != label and name not in alt_labels)
        if from_ndl and (link := _NDL_LINK.search(broader)):
            broader = link[1]
        yield where, Heading(id_ or label, label, alt_labels, broader or None, reading)


def _unheaded(cells: list[str], file: str, number: int) -> Heading:
    match [cell.strip() for cell in cells]:
        case cells if filled(cells) == 1:
            return Heading("".join(cells), "".join(cells))
        case [label, reading, _, id_, others, *_] if re.fullmatch(r"\d{8,9}", id_):  # NDLGFT
            return Heading(id_, label, _ndl_names(others), reading=reading)
        case [uri, label, *_] if label and re.fullmatch(r"<\S+:\S+>", uri):  # Annif
            return Heading(uri[1:-1], label)
    raise KenmeiError(
        f"{file}, row {number} has several cells ({listed(filter(None, cells))}), but the file has no header. "
        f"Add a first row that names the columns: {listed(COLUMNS)}."
    )


def _names(cell: str) -> tuple[str, ...]:
    items = cell_list(cell)
    if items is not None and all(isinstance(item, str) for item in items):
        return tuple(items)
    return tuple(filter(None, map(str.strip, _NAME_BREAK.split(cell))))


def _ndl_names(cell: str) -> tuple[str, ...]:
    return unique(_NDL_READING.sub("", name) for name in cell.split(";"))


def _distinct(placed: Iterable[Placed]) -> list[Heading]:
    """A repeated row is dropped, but two headings cannot share an id."""
    headings: dict[str, Heading] = {}
    for where, heading in placed:
        if (first := headings.setdefault(heading.id, heading)) != heading:
            raise KenmeiError(
                f"{where} repeats the id {heading.id!r} of {first.label!r}. Give each heading its own id."
            )
    return _linked(headings)


def _linked(headings: dict[str, Heading]) -> list[Heading]:
    """People name the broader term by its label too. If no row gives an id there, labels are taken as meant."""
    if any(heading.broader in headings for heading in headings.values()):
        return list(headings.values())
    ids: dict[str | None, list[str]] = {}
    for heading in headings.values():
        ids.setdefault(heading.label, []).append(heading.id)
    return [
        replace(heading, broader=named[0]) if len(named := ids.get(heading.broader, [])) == 1 else heading
        for heading in headings.values()
    ]
