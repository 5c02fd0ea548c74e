"""The text of an HTML page as Label Studio's editor counts it, and the way back to the HTML.

The editor passes a page through sanitize-html, shows it in an iframe, and counts the code points of the body's text
nodes, with one for each <br>. No Python parser keeps source offsets through both steps, so their rules are here.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from html import unescape
from typing import NamedTuple

import numpy as np

Character = tuple[str, int, int]  # with its range in the HTML

_SPACE = " \t\n\f\r"
_MARKUP = re.compile(
    r"""<!--(?:-?>|.*?(?:-->|\Z)) | <!\[CDATA\[.*?(?:]]>|\Z)
    | </\s*(?P<closes>[a-z][^\s>]*)[^>]*>?
    | <(?P<opens>[a-z][^\s/>]*)(?:=\s*"[^"]*"?|=\s*'[^']*'?|=[^\s>]*|[^>])*+>?
    | <[!?/][^>]*>?""",
    re.ASCII | re.DOTALL | re.IGNORECASE | re.VERBOSE,
)
_REFERENCE = re.compile(r"&(?:#[0-9]{1,32}|#[xX][0-9a-fA-F]{1,32}|[a-zA-Z0-9]{1,32});?")
_RAW = {name: re.compile(rf"</{name}[\s>]|\Z", re.IGNORECASE) for name in ("script", "style", "title")}
_VOID = {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "param", "source", "track", "wbr"}
_REMOVED = ("script", "iframe")
_HEAD_TEXT = {"title", "style", "noscript", "noframes", "template"}
_HEAD = {"html", "head", "base", "link", "meta", *_HEAD_TEXT}
_GRID = {"table", "thead", "tbody", "tfoot", "tr", "colgroup"}
_CELLS = {"td", "th", "caption"}
_BLOCKS = "p h1 h2 h3 h4 h5 h6 address article aside blockquote details div dl figure footer form header hr main nav"
_ENDS = {  # the open elements that a start tag closes
    **{name: {"p"} for name in f"{_BLOCKS} ol pre section table ul".split()},
    **{name: {name} for name in ("li", "option", "th")},
    **{name: {"dd", "dt"} for name in ("dd", "dt")},
    **{name: {"thead", "tbody"} for name in ("tbody", "tfoot")},
    "tr": {"tr", "th", "td"},
    "td": {"thead", "th", "td"},
    "body": {"head"},
}


@dataclass(frozen=True)
class Page:
    """A text, with the range in the HTML of each of its code points."""

    text: str
    starts: np.ndarray = field(repr=False, compare=False)
    ends: np.ndarray = field(repr=False, compare=False)

    @classmethod
    def of(cls, characters: Iterable[Character]) -> "Page":
        rows = list(characters)
        starts, ends = np.array([row[1:] for row in rows], int).reshape(-1, 2).T
        return cls("".join(row[0] for row in rows), starts, ends)

    def source(self, start: int, end: int) -> tuple[int, int]:
        """The shortest range of the HTML that holds this range of the text."""
        if start >= end:
            at = int(self.starts[start] if start < len(self.text) else self.ends.max(initial=0))
            return at, at
        return int(self.starts[start:end].min()), int(self.ends[start:end].max())

    def locate(self, start: int, end: int) -> tuple[int, int]:
        """The text that a range of the HTML touches. It is empty where the range holds only markup."""
        touched = np.flatnonzero((self.ends > start) & (self.starts < end))
        if start >= end or not len(touched):
            at = int((self.ends <= start).sum())
            return at, at
        return int(touched[0]), int(touched[-1]) + 1


class _Tag(NamedTuple):
    name: str
    opens: bool
    start: int
    end: int


def parse(html: str) -> Page:
    """The text that `globalOffsets` count in a HyperText tag."""
    return Page.of(_body(_sanitized(_tokens(html), html), html))


def strip_tags(html: str) -> Page:
    """Everything outside the markup, the head and scripts too."""
    return Page.of(character for token in _tokens(html) if isinstance(token, list) for character in token)


def _tokens(html: str) -> Iterator[_Tag | list[Character]]:
    """Tags and runs of text. Comments and declarations are left out."""
    at = 0
    while markup := _MARKUP.search(html, at):
        yield list(_decoded(html, at, markup.start()))
        at = markup.end()
        if name := (markup["opens"] or markup["closes"] or "").lower():
            yield _Tag(name, bool(markup["opens"]), *markup.span())
        if markup["opens"] and name in _RAW and not markup[0].endswith("/>"):
            end = next(_RAW[name].finditer(html, at)).start()
            yield list((_decoded if name == "title" else _literal)(html, at, end))
            at = end
    yield list(_decoded(html, at, len(html)))


def _literal(html: str, start: int, end: int) -> Iterator[Character]:
    return zip(html[start:end], range(start, end), range(start + 1, end + 1), strict=True)


def _decoded(html: str, start: int, end: int) -> Iterator[Character]:
    for reference in _REFERENCE.finditer(html, start, end):
        written, meant = reference[0], unescape(reference[0]) or "\ufffd"
        if meant != written:
            while len(meant) > 1 and meant[-1] == written[-1]:  # "&copy2020" is a reference and four digits
                written, meant = written[:-1], meant[:-1]
            yield from _literal(html, start, reference.start())
            start = reference.start() + len(written)
            yield from ((character, reference.start(), start) for character in meant)
    yield from _literal(html, start, end)


def _balanced(tokens: Iterable[_Tag | list[Character]], html: str) -> Iterator[_Tag | list[Character]]:
    """As the sanitiser's parser reads them: missing end tags are supplied and stray ones dropped."""
    stack: list[str] = []
    open_now: Counter[str] = Counter()

    def close(at: int) -> _Tag:
        open_now[stack[-1]] -= 1
        return _Tag(stack.pop(), False, at, at)

    for token in tokens:
        if isinstance(token, list):
            yield token
        elif token.opens or (token.name in ("br", "p") and not open_now[token.name]):
            while stack and stack[-1] in _ENDS.get(token.name, ()):
                yield close(token.start)
            stack.append(token.name)
            open_now[token.name] += 1
            yield token._replace(opens=True)
            foreign = open_now["svg"] or open_now["math"]
            if token.name in _VOID or not token.opens or (foreign and html.endswith("/>", 0, token.end)):
                yield close(token.end)
        elif open_now[token.name]:
            while stack[-1] != token.name:
                yield close(token.start)
            yield close(token.start)._replace(end=token.end)
    while stack:
        yield close(len(html))


def _sanitized(tokens: Iterable[_Tag | list[Character]], html: str) -> Iterator[_Tag | list[Character]]:
    """Without scripts and frames. The runs of text that they parted are joined, and line ends become LF."""
    removing = 0
    run: list[Character] = []
    after_return = False
    for token in _balanced(tokens, html):
        if isinstance(token, list):
            for character, start, end in () if removing else token:
                if after_return and character == "\n":
                    run[-1] = ("\n", run[-1][1], end)
                else:
                    run.append(("\n" if character == "\r" else character, start, end))
                after_return = character == "\r"
        elif token.name in _REMOVED:
            removing += 1 if token.opens else -1
        elif not removing:
            yield from (run, token) if run else (token,)
            run, after_return = [], False
    yield run


def _body(tokens: Iterable[_Tag | list[Character]], html: str) -> list[Character]:
    """What a browser puts into the body, in its order."""
    body: list[Character] = []
    begun = False
    stack: list[tuple[str, list[Character]]] = [("", body)]  # open elements, each with where its text goes
    tables: list[tuple[list[Character], list[Character]]] = []  # what lies outside the cells moves before a table
    hidden = verbatim = 0  # depths in elements whose content is left out, or is shown with its markup
    last = ""
    for token in tokens:
        parent, sink = stack[-1]
        astray = bool(tables) and parent in _GRID
        if isinstance(token, list):
            token = token[1:] if last in ("pre", "textarea", "listing") and token and token[0][0] == "\n" else token
            first = next((index for index, row in enumerate(token) if row[0] not in _SPACE), len(token))
            if not hidden:
                target = tables[-1][0] if astray and first < len(token) else sink
                target += (row for row in token[0 if begun else first :] if row[0] != "\0")
                begun |= first < len(token)
        elif hidden:
            hidden += 1 if token.opens else -1
        elif verbatim and (verbatim := verbatim + (1 if token.opens else -1)):
            sink += _literal(html, token.start, token.end)
        elif not token.opens:
            stack.pop()
            if token.name == "table":
                before, inside = tables.pop()
                before += inside
        elif token.name == "template" or (token.name in _HEAD_TEXT and not begun):
            hidden = 1
        else:
            begun |= token.name not in _HEAD
            verbatim = token.name in ("noscript", "noframes", "noembed", "xmp", "textarea")
            if token.name == "table":
                tables.append((sink, sink := []))
            elif tables and (token.name in _GRID or token.name in _CELLS):
                sink = tables[-1][1]
            elif astray and token.name not in ("style", "form"):
                sink = tables[-1][0]
            if token.name == "br":
                sink.append(("\n", token.start, token.end))
            stack.append((parent if astray and token.name == "form" else token.name, sink))
        last = token.name if isinstance(token, _Tag) and token.opens else ""
    return body
