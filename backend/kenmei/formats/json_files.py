"""Objects from JSON and JSON Lines."""

import json
from collections.abc import Iterator
from typing import Any

from kenmei.formats.fields import Entry
from kenmei.formats.source import Source
from kenmei.formats.tasks import controls_of, flatten, is_task
from kenmei_models.errors import KenmeiError

MAX_NESTING = 100
_WRAPPERS = ("records", "items", "data", "tasks", "results", "rows")
_DECODER = json.JSONDecoder(parse_constant=lambda _: None)  # pandas writes NaN for a missing value


def read_json(source: Source) -> Iterator[Entry]:
    if _is_lines(source):
        for number, line in enumerate(source.lines(), 1):
            if line := line.lstrip("\ufeff").strip():
                yield from _entries(_parse(line, source.name, number), f"{source.name}, line {number}")
    else:
        yield from _entries(_parse(source.document(), source.name, 1), source.name)


def _is_lines(source: Source) -> bool:
    """A whole object on the first line, whatever the file is called."""
    if source.read(4096).lstrip().startswith("["):
        return False
    try:
        _DECODER.decode(next((line for line in source.lines() if line.strip()), "{}"))
    except (ValueError, RecursionError, KenmeiError):
        return source.suffix in (".jsonl", ".ndjson")
    return True


def _parse(text: str, name: str, line: int) -> Any:
    try:
        value = _DECODER.decode(text)
        _check_nesting(value)
    except json.JSONDecodeError as error:
        raise KenmeiError(
            f"{name}, line {line + error.lineno - 1} is not valid JSON: {error.msg} at column {error.colno}. "
            "Mend it, or export the file again."
        ) from None
    except RecursionError:
        raise KenmeiError(f"{name}, line {line} is nested over {MAX_NESTING} levels deep. Flatten it.") from None
    except ValueError:
        raise KenmeiError(f"{name}, line {line} holds a number that is too long. Put it in quotes.") from None
    return value


def _check_nesting(value: Any, depth: int = 1) -> None:
    if isinstance(value, dict | list):
        if depth > MAX_NESTING:
            raise RecursionError
        for inner in value.values() if isinstance(value, dict) else value:
            _check_nesting(inner, depth + 1)


def _entries(value: Any, where: str) -> Iterator[Entry]:
    if isinstance(value, dict) and not value.keys() & {"id", "text"}:
        value = next((value[name] for name in _WRAPPERS if _is_objects(value.get(name))), value)
    many = isinstance(value, list)
    items = value if many else [value]
    place = where
    try:
        controls = controls_of(filter(is_task, items))
        for number, item in enumerate(items, 1):
            place = f"{where}, record {number}" if many else where
            if not isinstance(item, dict):
                raise KenmeiError(f'{place} is not a JSON object. Write each record as {{"text": "..."}}.')
            yield place, flatten(item, controls) if is_task(item) else item
    except (AttributeError, LookupError, TypeError):
        raise KenmeiError(f"{place} has a malformed Label Studio annotation. Export the project again.") from None


def _is_objects(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)
