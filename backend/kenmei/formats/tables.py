"""Rows of text from CSV, TSV and xlsx, and the header among them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

from kenmei.formats.fields import Entry, key
from kenmei.formats.source import MAX_LINE, Source
from kenmei_models.errors import KenmeiError

Row = tuple[int, list[str]]  # its number in a spreadsheet, and its cells
_SAMPLE_ROWS = 30
_SAMPLE_CHARACTERS = 2**18

csv.field_size_limit(MAX_LINE)


@dataclass(frozen=True)
class Table:
    name: str
    rows: Callable[[], Iterator[Row]]
    header: Row
    recognised: bool  # the header has a name that was looked for
    delimited: bool  # so a row that is too long may have been split wrongly

    @property
    def columns(self) -> list[str]:
        """A repeated or missing name gets a number, so that no column is lost."""
        seen: Counter[str] = Counter()
        names = []
        for position, cell in enumerate(self.header[1], 1):
            name = cell.strip() or f"column {position}"
            seen[name] += 1
            names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
        return names

    def entries(self) -> Iterator[Entry]:
        start, header = self.header
        columns = self.columns
        unnamed = [column for column, cell in zip(columns, header, strict=True) if not cell.strip()]
        for number, cells in self.rows():
            if number <= start or not filled(cells) or (len(cells) > 1 and cells == header):
                continue
            where = f"{self.name}, row {number}"
            extra = {f"column {at + 1}": cells[at] for at in range(len(columns), len(cells)) if cells[at].strip()}
            if extra and self.delimited:
                raise KenmeiError(
                    f"{where} has {len(cells)} cells, but the header in row {start} has {len(columns)}. "
                    "Name every column, and put double quotes around text that holds the separator."
                )
            fields = dict(zip(columns, cells + [""] * (len(columns) - len(cells)), strict=False))
            for column in unnamed:
                if not fields[column]:
                    del fields[column]
            yield where, fields | extra


def filled(cells: Iterable[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def read_table(source: Source, usual: Iterable[str], required: Sequence[str] = ()) -> Table:
    """Of a workbook's sheets or a text's possible separators, the one whose header has the most known names."""
    delimited = source.kind() != "xlsx"
    layouts = _separators(source) if delimited else _sheets(source)
    wanted = {key(name) for name in required}
    known = wanted | {key(name) for name in usual}
    candidates = []
    for sample, rows in layouts:
        if sample:
            header = _header(sample, known, wanted)
            names = {key(cell) for cell in header[1]}
            even = sum(len(cells) == len(header[1]) > 1 for _, cells in sample) * 2 > len(sample)
            rank = len(names & wanted), len(names & known), even
            candidates.append((rank, Table(source.name, rows, header, bool(names & known), delimited)))
    if not candidates:
        raise KenmeiError(f"{source.name} is empty. Check that it is the right file.")
    return max(candidates, key=lambda candidate: candidate[0])[1]


def _header(rows: list[Row], known: set[str], wanted: set[str]) -> Row:
    """The row with the most known names, else the first that is as wide as most. Titles and notes are narrower."""
    best, most, widest = None, (0, 0, 0), 0
    for position, (number, cells) in enumerate(rows):
        names, width = {key(cell) for cell in cells if len(cell) < 200}, filled(cells)
        score = len(names & wanted), len(names & known), width
        under_title = position == 1 or (1 < position < 4 and number > rows[position - 1][0] + 1)
        if score[1] and score[:2] > most[:2] and (width > widest or under_title or score[0] or score[1] > 1):
            best, most = (number, cells), score
        widest = max(widest, width)
    widths = Counter(filled(cells) for _, cells in rows)
    usual = max(widths, key=lambda width: (widths[width], width))
    return best or next(row for row in rows if filled(row[1]) >= usual - (usual > 3))


Layout = tuple[list[Row], Callable[[], Iterator[Row]]]  # the first rows, and a way to read them all


def _sample(rows: Iterable[Row]) -> list[Row]:
    return list(islice((row for row in rows if filled(row[1])), _SAMPLE_ROWS))


def _sheets(source: Source) -> Iterator[Layout]:
    from kenmei.formats.xlsx import read_sheets

    for rows in read_sheets(source):
        yield _sample(rows()), rows


def _separators(source: Source) -> Iterator[Layout]:
    opening = source.read(_SAMPLE_CHARACTERS)
    first = opening.lstrip().partition("\n")[0]
    for separator in ",\t;|" if source.suffix == ".csv" else "\t,;|":
        padded = separator in first and not re.search(f"[{separator}](?! )", first)
        reader = csv.reader(io.StringIO(opening), delimiter=separator, skipinitialspace=padded)
        yield _sample(enumerate(reader, 1)), partial(_rows, source, separator, padded)


def _rows(source: Source, separator: str, padded: bool) -> Iterator[Row]:
    literal = separator == "\t" and not _quotes_cells(source)
    reader = csv.reader(
        source.lines(),
        delimiter=separator,
        skipinitialspace=padded,
        strict=True,
        quoting=csv.QUOTE_NONE if literal else csv.QUOTE_MINIMAL,
    )
    number = 0
    try:
        for number, cells in enumerate(reader, 1):
            yield number, cells
    except csv.Error as error:
        raise KenmeiError(
            f"{source.name}, row {number + 1} has a stray double quote ({error}). "
            'Put the whole cell in quotes and write each quote inside it as "".'
        ) from None


def _quotes_cells(source: Source) -> bool:
    """Spreadsheets quote TSV as they do CSV. Other programs don't, and their quotes are part of the text."""
    try:
        rows = csv.reader(source.lines(), delimiter="\t", strict=True)
        return not any("\n" in cell and cell.count("\t") >= max(1, len(row) - 1) for row in rows for cell in row)
    except csv.Error:
        return False
