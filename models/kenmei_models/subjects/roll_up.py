"""Coarser headings, as the Minpaku paper takes OCM's first two digits and OWC's broader regions."""

from dataclasses import replace

from kenmei_models.subjects.vocabulary import Heading, Vocabulary


def to_level(vocabulary: Vocabulary, level: int) -> dict[str, str]:
    """Each heading's broader term at a level of the hierarchy, where the top is 1."""
    return {heading.id: vocabulary.path(heading.id)[:level][-1].id for heading in vocabulary}


def to_prefix(vocabulary: Vocabulary, length: int) -> dict[str, str]:
    return {heading.id: heading.id[:length] for heading in vocabulary}


def roll_up(vocabulary: Vocabulary, targets: dict[str, str]) -> Vocabulary:
    """The targets as headings, each with the names of all that roll up to it.

    A target that is no heading yet, such as the prefix 91, takes the label of its first member, such as 910.
    """
    members: dict[str, list[Heading]] = {}
    for heading in sorted(vocabulary, key=lambda heading: (heading.id != targets[heading.id], heading.id)):
        members.setdefault(targets[heading.id], []).append(heading)
    return Vocabulary(
        replace(
            first,
            id=target,
            alt_labels=(*first.alt_labels, *(name for one in rest for name in (one.label, *one.alt_labels))),
        )
        for target, (first, *rest) in members.items()
    )
