"""A file as bytes or text: unpacked, decoded and within limits."""

import codecs
import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePath
from typing import IO, Any, Literal

from charset_normalizer import from_bytes

from kenmei_models.errors import KenmeiError

MB = 2**20
MAX_LINE = 16 * MB
MAX_DOCUMENT = 1024 * MB  # of what cannot be streamed
MAX_INFLATION = 200  # catalogues pack 3 to 30 times
FREE_INFLATION = 64 * MB
ENCODINGS = ["utf_8", "utf_16", "cp932", "euc_jp", "cp1252"]
_JAPANESE = re.compile("[ぁ-ー一-鿿]{2}")

Kind = Literal["table", "xlsx", "json", "xml", "marc", "turtle"]
_SUFFIXES: dict[str, Kind] = {
    **dict.fromkeys([".csv", ".tsv"], "table"),
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], "json"),
    **dict.fromkeys([".xml", ".rdf", ".marcxml"], "xml"),
    **dict.fromkeys([".ttl", ".nt"], "turtle"),
    **dict.fromkeys([".mrc", ".marc"], "marc"),
}
_OPENINGS: dict[Kind, re.Pattern[str]] = {
    "json": re.compile(r'\s*(\[\s*)?\{\s*"'),
    "xml": re.compile(r"\s*<(\?xml|!--|!DOCTYPE|[A-Za-z][\w:]*(\s+xmlns|\s+\w+=|>\s*<))"),
    "turtle": re.compile(r"(?:\s|#[^\n]*\n)*+(@prefix|@base|PREFIX\s+\S*:|<\S+>\s+<\S+>\s)"),
}
_LEADER = re.compile(rb"\d{5}[a-z][ -~]{4}22\d{5}")


@dataclass(frozen=True)
class Source:
    name: str  # for messages
    suffix: str  # of the unpacked file
    stream: IO[bytes]
    given_encoding: str | None

    def bytes(self) -> IO[bytes]:
        self.stream.seek(0)
        return self.stream

    def kind(self) -> Kind:
        head = self.bytes().read(4096)
        if head.startswith(b"PK\x03\x04"):
            return "xlsx"
        if head.startswith(b"\xd0\xcf\x11\xe0"):
            raise KenmeiError(f"{self.name} is an old or password-protected Excel file. Save it as plain .xlsx or CSV.")
        if _LEADER.match(head):
            return "marc"
        if self.suffix in _SUFFIXES:
            return _SUFFIXES[self.suffix]
        opening = self.read(4096)
        return next((kind for kind, pattern in _OPENINGS.items() if pattern.match(opening)), "table")

    @cached_property
    def encoding(self) -> str:
        if self.given_encoding:
            return self.given_encoding
        sample = self.bytes().read(MB)
        if len(sample) == MB:  # end at a line break, and on an even byte for UTF-16
            sample = sample[: max(sample.rfind(b"\n"), sample.rfind(b"\r"), sample.rfind(b'"')) + 1 & ~1]
        matches = from_bytes(sample, cp_isolation=ENCODINGS, threshold=100, preemptive_behaviour=False)
        # Best first, but nearly any bytes pass for Windows-1252: ① is not â‘, and 仮面 is not ‰¼–Ê.
        match = max(matches, key=lambda one: (one.encoding == "utf_8", bool(_JAPANESE.search(str(one)))), default=None)
        if match is None:
            raise KenmeiError(f"{self.name} is not text in a usual encoding. Save it as UTF-8, or give --encoding.")
        return match.encoding

    @contextmanager
    def _text(self) -> Iterator[IO[str]]:
        encoding = self.encoding
        text = io.TextIOWrapper(self.bytes(), "utf_8_sig" if codecs.lookup(encoding).name == "utf-8" else encoding)
        try:
            yield text
        except UnicodeError:
            raise KenmeiError(f"{self.name} is not all {encoding}. Save it as UTF-8, or give --encoding.") from None
        finally:
            if not text.closed:
                text.detach()

    def read(self, characters: int) -> str:
        with self._text() as text:
            return text.read(characters)

    def check_fits(self) -> None:
        if self.stream.seek(0, io.SEEK_END) > MAX_DOCUMENT:
            raise KenmeiError(f"{self.name} is over {MAX_DOCUMENT // MB} MB, too large to read whole. Split it.")

    def document(self) -> str:
        self.check_fits()
        return self.read(-1)

    def pieces(self) -> Iterator[str]:
        with self._text() as text:
            yield from iter(lambda: text.read(2**16), "")

    def lines(self) -> Iterator[str]:
        """From the start. Every kind of line end reads as a line feed."""
        with self._text() as text:
            for number, line in enumerate(iter(lambda: text.readline(MAX_LINE + 1), ""), 1):
                if len(line) > MAX_LINE:
                    raise KenmeiError(f"{self.name}, line {number} is over {MAX_LINE:,} characters long. Split it.")
                if number == 1 and "\0" in line:
                    raise KenmeiError(
                        f"{self.name} is not plain text. If it is UTF-16 without a BOM, give --encoding utf-16-le."
                    )
                yield line.replace("\0", " ")  # the padding of fixed-width exports


@contextmanager
def open_source(path: Path, encoding: str | None = None) -> Iterator[Source]:
    """The file itself, or the one that it holds if it is gzipped or zipped."""
    try:
        "".encode(encoding or "utf-8")
    except LookupError:
        raise KenmeiError(f"{encoding!r} is not an encoding. Try utf-8, cp932 or euc-jp.") from None
    try:
        with ExitStack() as stack:
            stream: IO[bytes] = stack.enter_context(path.open("rb"))
            name = path.name.lower().removesuffix(".gz")
            limit = max(FREE_INFLATION, MAX_INFLATION * path.stat().st_size)
            if _starts_with(stream, b"\x1f\x8b"):
                stream = stack.enter_context(io.BufferedReader(_Gunzipped(stream, limit, path.name)))
            if _starts_with(stream, b"PK\x03\x04"):
                archive = stack.enter_context(zipfile.ZipFile(stream))
                if member := _member(archive, limit, path.name):
                    stream, name = stack.enter_context(archive.open(member)), member.filename.lower()
                    if _starts_with(stream, b"PK\x03\x04"):
                        raise KenmeiError(f"{path.name} holds a workbook or another zip file. Unpack it first.")
            yield Source(path.name, PurePath(name).suffix, stream, encoding)
    except (gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise KenmeiError(f"{path.name} is damaged or cut short ({error}). Copy or download it again.") from None
    except OSError as error:
        raise KenmeiError(f"Cannot read {path}: {error.strerror or error}. Give the path of a file.") from None


def _starts_with(stream: IO[bytes], magic: bytes) -> bool:
    found = stream.read(len(magic))
    stream.seek(0)
    return found == magic


def _member(archive: zipfile.ZipFile, limit: int, name: str) -> zipfile.ZipInfo | None:
    """The archive's one data file, or None if the archive is a workbook. zipfile holds members to their stated size."""
    members = archive.infolist()
    if sum(member.file_size for member in members) > min(limit, MAX_DOCUMENT):
        raise _too_inflated(name, min(limit, MAX_DOCUMENT))
    if any(member.flag_bits & 1 for member in members):
        raise KenmeiError(f"{name} is protected by a password. Unpack it first.")
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise KenmeiError(f"{name} is packed by an unusual method. Unpack it first.")
    if "[Content_Types].xml" in archive.namelist():
        return None
    if "mimetype" in archive.namelist():
        raise KenmeiError(f"{name} is an OpenDocument file. Save it as .xlsx or CSV.")
    files = [m for m in members if not re.search(r"/$|(^|/)(\.|__MACOSX|readme|licen[cs]e)", m.filename, re.I)]
    if len(files) != 1:
        raise KenmeiError(f"{name} holds {len(files)} data files. Unpack it and name the one to read.")
    return files[0]


def _too_inflated(name: str, limit: int) -> KenmeiError:
    return KenmeiError(f"{name} unpacks to over {limit // MB} MB, the limit for its size. Unpack it or save it as CSV.")


class _Gunzipped(io.RawIOBase):
    """A gzip stream states no size that can be trusted, so it is measured as it is read."""

    def __init__(self, packed: IO[bytes], limit: int, name: str) -> None:
        self._file, self._limit, self._name = gzip.GzipFile(fileobj=packed), limit, name

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if whence == io.SEEK_END:
            while self.read(MB):
                pass
        return self._file.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        size = self._file.readinto(buffer)
        if self._file.tell() > self._limit:
            raise _too_inflated(self._name, self._limit)
        return size
