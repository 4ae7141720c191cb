"""Mentions: findings placed in the original text, with their evidence."""

from dataclasses import dataclass
from typing import Literal

from reportconcepts.attributes import laterality, size
from reportconcepts.lexicon import Extent
from reportconcepts.matcher import Finding
from reportconcepts.text import WORD

Status = Literal["present", "absent", "uncertain"]
_STATUSES: dict[str, Status] = {"stated": "present", "hedged": "uncertain"}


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
    cue: Span | None = None
    laterality: str | None = None
    size: str | None = None

    @property
    def negated(self) -> bool:
        """Whether the report denies the finding. A historical or hypothetical one is absent but not negated."""
        return self.reason in {"negated", "resolved", "contradicted"}


class PlacedSentence:
    """A lower-case sentence that starts at `offset` of a report."""

    def __init__(self, report: str, section: str, offset: int, sentence: str) -> None:
        self._report, self._section, self._offset, self._sentence = report, section, offset, sentence
        self.words = list(WORD.finditer(sentence))

    def mention(self, finding: Finding) -> Mention:
        first, last, concept, reason, cue = finding
        start, end = self.words[first].start(), self.words[last - 1].end()
        return Mention(
            concept,
            self._report[self._offset + start : self._offset + end],
            self._offset + start,
            self._offset + end,
            self._section,
            _STATUSES.get(reason, "absent"),
            reason,
            self._span(cue) if cue else None,
            laterality(self._sentence, start, end),
            size(self._sentence, start, end),
        )

    def _span(self, extent: Extent) -> Span:
        start, end = self._offset + self.words[extent[0]].start(), self._offset + self.words[extent[1] - 1].end()
        return Span(self._report[start:end], start, end)
