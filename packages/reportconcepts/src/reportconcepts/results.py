"""What the labeller returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from reportconcepts.attributes import laterality, size
from reportconcepts.lexicon import Extent
from reportconcepts.matcher import Finding
from reportconcepts.text import WORD

Status = Literal["present", "absent", "uncertain"]
PRESENT, ABSENT, UNCERTAIN = 1, 0, -1
_STATUSES: dict[str, Status] = {"stated": "present", "hedged": "uncertain"}

Passage = tuple[str, int, Sequence[str], Sequence[Sequence[Finding]]]
"""A section's name and offset, its sentences, and the findings of each."""


@dataclass(frozen=True)
class Span:
    """Characters `start` to `end` of the original report."""

    text: str
    start: int
    end: int


@dataclass(frozen=True)
class Mention:
    """One place where a report speaks of a concept. `reason` says why it has its status, and `cue` by which words."""

    concept: str
    text: str
    start: int
    end: int
    section: str
    status: Status
    reason: str
    cue: Span | None
    laterality: str | None
    size: str | None

    @property
    def negated(self) -> bool:
        """Whether the report denies the finding. A historical or hypothetical one is absent but not negated."""
        return is_negation(self.reason)


@dataclass(frozen=True)
class Result:
    """A labelled report. `labels` maps concepts to 1, 0 or -1, and leaves out those that are not mentioned."""

    text: str
    labels: Mapping[str, int]
    _passages: Sequence[Passage] = field(repr=False)

    @cached_property
    def mentions(self) -> tuple[Mention, ...]:
        """The evidence, in the order of the text. It is worked out on first use."""
        mentions: list[Mention] = []
        for section, offset, sentences, findings in self._passages:
            for sentence, found in zip(sentences, findings, strict=True):
                if found:
                    words = [word.span() for word in WORD.finditer(sentence)]
                    placed = _Sentence(self.text, section, offset, sentence, words)
                    mentions += map(placed.mention, found)
                offset += len(sentence) + 1
        return tuple(mentions)


def status_of(reason: str) -> Status:
    return _STATUSES.get(reason, "absent")


def is_negation(reason: str) -> bool:
    return reason in {"negated", "resolved", "contradicted"}


class _Sentence(NamedTuple):
    report: str
    section: str
    offset: int
    text: str
    words: list[tuple[int, int]]

    def mention(self, finding: Finding) -> Mention:
        first, last, concept, reason, cue = finding
        span = self._span((first, last))
        start, end = span.start - self.offset, span.end - self.offset
        return Mention(
            concept,
            span.text,
            span.start,
            span.end,
            self.section,
            status_of(reason),
            reason,
            self._span(cue) if cue else None,
            laterality(self.text, start, end),
            size(self.text, start, end),
        )

    def _span(self, extent: Extent) -> Span:
        start, end = self.offset + self.words[extent[0]][0], self.offset + self.words[extent[1] - 1][1]
        return Span(self.report[start:end], start, end)
