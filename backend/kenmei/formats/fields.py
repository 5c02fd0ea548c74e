"""The names that fields go by, and their values as text."""

import ast
import json
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from kenmei_models.errors import KenmeiError
from kenmei_models.text.normalize import fold

Entry = tuple[str, dict[str, Any]]  # where a record is in its file, and its fields

IDS = ("id", "record_id", "レコードID", "書誌ID", "書誌番号", "資料ID", "資料番号", "標本番号", "登録番号", "管理番号")
TITLES = ("title", "書名", "タイトル", "資料名", "名称", "標題", "表題", "題名", "作品名", "標本名", "name")
SUMMARIES = (
    *("summary", "description", "abstract"),
    *("内容", "内容紹介", "解説", "解説文", "概要", "要旨", "抄録", "要約", "説明", "あらすじ", "本文", "テキスト"),
)
_PYTHON_LIST = re.compile(r"""\[(('[^'\\]*'|"[^"\\]*")(, )?)+\]""")


@lru_cache(maxsize=4096)
def key(name: str) -> str:
    """What spellings of one name share: `Alt Labels` is `alt_labels`."""
    return re.sub(r"[ _-]", "", fold(name))


def find(fields: Iterable[str], *names: str) -> str | None:
    """The first of the names that is among the fields, spelt as it is there."""
    spellings: dict[str, str] = {}
    for field in fields:
        if field == names[0]:
            return field
        spellings.setdefault(key(field), field)
    return next((spellings[key(name)] for name in names if key(name) in spellings), None)


def require(fields: Iterable[str], names: Iterable[str], file: str) -> None:
    fields = list(fields)
    for name in names:
        if find(fields, name) is None:
            raise KenmeiError(f"{file} has no field {name!r}. Name one of its fields: {listed(fields)}.")


def listed(fields: Iterable[str]) -> str:
    names = [name[:40] for name in fields]
    return ", ".join(names[:60]) + (", ..." if len(names) > 60 else "")


def as_text(value: Any) -> str:
    match value:
        case None:
            return ""
        case str():
            return value
        case float() if value.is_integer():
            return str(int(value))
        case list():
            return "\n".join(map(as_text, value))
        case _:
            return json.dumps(value, ensure_ascii=False)


def cell_list(cell: str) -> list[Any] | None:
    """The list that a cell holds, if any: in JSON, as pandas prints it, or as Label Studio's CSV has choices."""
    cell = cell.strip()
    if not cell.startswith(("[", '{"choices"')):
        return None
    try:
        value = ast.literal_eval(cell) if _PYTHON_LIST.fullmatch(cell) else json.loads(cell)
    except (ValueError, SyntaxError, RecursionError):
        return None
    items = value["choices"] if isinstance(value, dict) else value
    return items if isinstance(items, list) else None


def unique(names: Iterable[str]) -> tuple[str, ...]:
    """Stripped, without blanks and repeats."""
    return tuple(dict.fromkeys(filter(None, map(str.strip, names))))


def bibliographic(record_id: str, title: str, summary: str, labels: Iterable[str], ndc: str) -> dict[str, Any]:
    """The fields of every bibliographic format. A record without headings has not been indexed yet."""
    return {
        "id": record_id,
        "title": title,
        "summary": summary,
        "text": f"{title}\n{summary}" if summary else title,
        "labels": list(unique(labels)) or None,
        "ndc": ndc or None,
    }
