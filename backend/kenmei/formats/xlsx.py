"""Excel workbooks as rows of text."""

import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from typing import Any, BinaryIO

import openpyxl
from openpyxl.cell import WriteOnlyCell
from openpyxl.utils.escape import unescape

from kenmei.formats.source import Source
from kenmei_models.errors import KenmeiError

MAX_ROWS = 1_048_576
MAX_CELL = 32_767
_ZEROS = re.compile(r"(0+)(?:\.(0*)#*)?")
_NEEDS_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")

warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions that it drops


def read_sheets(source: Source) -> list[Callable[[], Iterator[tuple[int, list[str]]]]]:
    """For each visible sheet, a way to read its numbered rows."""
    with _reading(source):
        book = openpyxl.load_workbook(source.bytes(), read_only=True, data_only=True, keep_links=False)
    return [partial(_rows, source, sheet) for sheet in book.worksheets if sheet.sheet_state == "visible"]


@contextmanager
def _reading(source: Source) -> Iterator[None]:
    try:
        yield
    except KenmeiError:
        raise
    except Exception as error:  # openpyxl has no exception of its own for a damaged workbook
        raise KenmeiError(f"{source.name} is not a readable workbook ({error}). Save it again from Excel.") from None


def _rows(source: Source, sheet: Any) -> Iterator[tuple[int, list[str]]]:
    sheet.reset_dimensions()  # some programs state a wrong size
    with _reading(source):
        for number, cells in enumerate(sheet.iter_rows(), 1):
            if number > MAX_ROWS:
                raise ValueError(f"it has over {MAX_ROWS:,} rows")
            yield number, [_shown(cell) for cell in cells]


def _shown(cell: Any) -> str:
    """A cell as text. The number 7 in the format 000 is 007."""
    match value := cell.value:
        case None:
            return ""
        case str():
            return unescape(value).replace("\r\n", "\n")
        case bool():
            return str(value).upper()
        case int() | float():
            whole, _, fraction = f"{value:.15g}".partition(".")
            if zeros := _ZEROS.fullmatch(cell.number_format or ""):
                whole, fraction = whole.zfill(len(zeros[1])), fraction.ljust(len(zeros[2] or ""), "0")
            return f"{whole}.{fraction}" if fraction else whole
        case datetime():
            return str(value).removesuffix(" 00:00:00")
        case _:
            return str(value)


def write_sheet(rows: Iterable[list[str]], out: BinaryIO) -> None:
    """Every cell is text, so that Excel neither runs a formula nor drops a zero."""
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("kenmei")
    sheet.freeze_panes = "A2"

    def text_cell(text: str) -> Any:
        cell = WriteOnlyCell(sheet, text)
        cell.data_type, cell.number_format = "s", "@"
        return cell

    try:
        for number, row in enumerate(rows, 1):
            cells = [_NEEDS_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", text) for text in row]
            if number > MAX_ROWS or any(len(text) > MAX_CELL for text in cells):
                raise KenmeiError(
                    f"Row {number} does not fit in Excel, which takes {MAX_ROWS:,} rows and {MAX_CELL:,} characters "
                    "in a cell. Use the format csv or jsonl."
                )
            sheet.append([text_cell(text) if text else None for text in cells])
    finally:
        sheet.close()
    book.save(out)
