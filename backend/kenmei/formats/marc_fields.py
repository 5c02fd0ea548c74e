"""Headings as MARC 21 fields, coded as a cataloguer would code them."""

import re
from collections.abc import Iterable
from datetime import date
from itertools import count

from pymarc import Field, Indicators, Record, Subfield

from kenmei.formats.fields import key
from kenmei.formats.marc import SUBJECT_TAGS, heading_of, ndc_edition
from kenmei.formats.subdivisions import is_place, subfield_code
from kenmei_models.example import Suggestion
from kenmei_models.subjects.vocabulary import SUBDIVISION
from kenmei_models.text.normalize import fold

PLACE_JOBS = ("place", "places", "region", "regions", "地名", "地域")
_NDC = re.compile(r"\d{1,3}(\.\d+)?")
_PERSON = re.compile(r"([^,]+, [^,]+,) (\d{3,4}-\d{0,4})")

Coding = tuple[str, str, list[Subfield]]  # tag, first indicator and terms


class Coder:
    """Follows the catalogue's own coding of a heading or a subdivision where it has seen one."""

    def __init__(self, scheme: str) -> None:
        self._scheme = scheme
        self._edition = ndc_edition(scheme)
        self._headings: dict[str, Coding] = {}
        self._codes: dict[str, str] = {}

    def learn(self, record: Record) -> None:
        for field in record.get_fields(*SUBJECT_TAGS):
            terms = [subfield for subfield in field.subfields if subfield.code.isalpha() and subfield.code != "e"]
            self._headings.setdefault(heading_of(field), (field.tag, field.indicator1, terms))
            self._codes |= {value: code for code, value in terms if code in "vxyz"}

    def add(self, record: Record, job: str, heading: Suggestion, reviewed: bool) -> bool:
        """False if the record has the heading already."""
        field = self._field(job, heading)
        if any(_is_same(field, other) for other in record.get_fields("084", "653", *SUBJECT_TAGS)):
            return False
        if not reviewed:
            link = _free_link(record)
            field.subfields.insert(0, Subfield("8", link))
            made = [("8", link), ("a", "kenmei"), ("c", f"{heading.score:.2f}"), ("d", f"{date.today():%Y%m%d}")]
            _insert(record, data_field("883", "0 ", made))
        _insert(record, field)
        return True

    def _field(self, job: str, heading: Suggestion) -> Field:
        if self._edition is not None:
            if _NDC.fullmatch(heading.id):
                return data_field("084", "  ", [("a", heading.id), ("2", self._scheme)])
            return data_field("653", "  ", [("a", heading.label)])  # from another job, of no stated scheme
        main, *parts = (part.strip() for part in heading.label.split(SUBDIVISION))
        tag, first, terms = self._headings.get(main) or self._main(job, main)
        terms = [*terms, *(Subfield(self._codes.get(part) or subfield_code(part), part) for part in parts)]
        tag, first, terms = self._headings.get(heading.label, (tag, first, terms))
        authority = [("0", heading.id)] if heading.id != heading.label else []
        if self._scheme == "lcsh":  # the second indicator names it
            return data_field(tag, first + "0", [*terms, *authority])
        return data_field(tag, first + "7", [*terms, *authority, ("2", self._scheme)])

    def _main(self, job: str, term: str) -> Coding:
        if person := _PERSON.fullmatch(term):
            return "600", "1", [Subfield("a", person[1]), Subfield("d", person[2])]
        place = key(job) in PLACE_JOBS or is_place(term) or self._codes.get(term) == "z"
        return "651" if place else "650", " ", [Subfield("a", term)]


def data_field(tag: str, indicators: str, subfields: Iterable[tuple[str, str]]) -> Field:
    return Field(tag, Indicators(*indicators), [Subfield(code, printable(value)) for code, value in subfields])


def printable(text: str) -> str:
    """Control characters are MARC's own separators, and XML cannot hold them."""
    return re.sub(r"[\x00-\x1f\ud800-\udfff\ufffe\uffff]", " ", text)


def _is_same(new: Field, old: Field) -> bool:
    """The same words or authority record, unless the two fields name different schemes."""
    if "084" in (new.tag, old.tag):
        same_edition = ndc_edition(new.get("2") or "") == ndc_edition(old.get("2") or "")
        return new.tag == old.tag and same_edition and new.get("a") in old.get_subfields("a")
    if old.get("2") not in (None, new.get("2")) or (old.tag == "653") != (new.tag == "653"):
        return False
    return fold(heading_of(new)) == fold(heading_of(old)) or new.get("0") in old.get_subfields("0")


def _free_link(record: Record) -> str:
    """$8 ties a field to the 883 that gives its provenance."""
    used = {re.split(r"[.\\]", link)[0] for field in record.fields for link in field.get_subfields("8")}
    return next(f"{number}\\p" for number in count(1) if str(number) not in used)


def _insert(record: Record, field: Field) -> None:
    after = [at for at, other in enumerate(record.fields, 1) if other.tag <= field.tag]
    record.fields.insert(max(after, default=0), field)
