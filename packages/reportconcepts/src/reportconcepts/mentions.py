"""Mentions: findings placed in the original text, with their evidence."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from reportconcepts.attributes import find_attributes
from reportconcepts.matcher import Finding
from reportconcepts.text import WORD, split_words

Status = Literal["present", "absent", "uncertain"]
_STATUSES: dict[str, Status] = {"stated": "present", "hedged": "uncertain"}


class Span(NamedTuple):
    """Characters `start` to `end` of the original report."""

    text: str
    start: int
    end: int


class Mention(NamedTuple):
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


Evidence = tuple[str, int, int, str, tuple[int, int] | None, str | None, str | None]
"""Concept, start, end, reason, cue, laterality and size, in characters of the sentence."""


def gather_evidence(sentence: str, findings: Sequence[Finding]) -> list[Evidence]:
    """From words to characters, with the side and size that the lower-case sentence gives each finding."""
    words = list(WORD.finditer(sentence))
    spans = [(words[first].start(), words[last - 1].end()) for first, last, *_ in findings]
    return [
        (concept, *span, reason, cue and (words[cue[0]].start(), words[cue[1] - 1].end()), *attributes)
        for (_, _, concept, reason, cue), span, attributes in zip(
            findings, spans, find_attributes(sentence, split_words(sentence), spans), strict=True
        )
    ]


def place(evidence: Iterable[Evidence], report: str, section: str, offset: int) -> list[Mention]:
    """The mentions of a sentence that starts at `offset` of the report."""
    mentions = []
    for concept, start, end, reason, cue, side, size in evidence:
        start, end, status = offset + start, offset + end, _STATUSES.get(reason, "absent")
        span = Span(report[offset + cue[0] : offset + cue[1]], offset + cue[0], offset + cue[1]) if cue else None
        mentions.append(Mention(concept, report[start:end], start, end, section, status, reason, span, side, size))
    return mentions
