"""XML, streamed and without entities."""

from collections.abc import Iterable, Iterator
from typing import Any

from lxml import etree

from kenmei.formats.source import Source
from kenmei_models.errors import KenmeiError

Element = Any  # the stubs of lxml are too narrow
_CHUNK = 2**16


def elements(source: Source, *names: str) -> Iterator[Element]:
    """Each finished element with one of these local names. XML states its own encoding, unless one is given."""
    if source.given_encoding:
        return parse((piece.encode(errors="replace") for piece in source.pieces()), source.name, "utf-8", *names)
    stream = source.bytes()
    return parse(iter(lambda: stream.read(_CHUNK), b""), source.name, None, *names)


def parse(chunks: Iterable[bytes], name: str, encoding: str | None, *names: str) -> Iterator[Element]:
    started = False
    try:
        parser = etree.XMLPullParser(
            ("start", "end"), encoding=encoding, resolve_entities=False, no_network=True, remove_comments=True
        )
        for chunk in chunks:
            parser.feed(chunk if started else chunk.lstrip())
            element: Element
            for event, element in parser.read_events():
                if not started:
                    started = True
                    dtd = element.getroottree().docinfo.internalDTD
                    if dtd is not None and dtd.entities():
                        raise _has_entities(name)
                if event == "end" and local_name(element) in names:
                    yield element
        parser.close()
    except etree.XMLSyntaxError as error:
        if "entity amplification" in str(error):
            raise _has_entities(name) from None
        raise KenmeiError(f"{name} is not readable XML: {error}. Export it again, or give --encoding.") from None


def _has_entities(name: str) -> KenmeiError:
    return KenmeiError(f"{name} declares XML entities, which are refused as unsafe. Expand them: xmllint --noent.")


def local_name(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def release(element: Element) -> None:
    """Free an element that has been read, and those before it."""
    element.clear()
    while element.getprevious() is not None and element.getparent() is not None:
        del element.getparent()[0]


def serialise(element: Element) -> str:
    return etree.tostring(element, encoding="unicode", with_tail=False)
