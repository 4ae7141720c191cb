"""What the labeller returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from reportconcepts.matcher import Finding
from reportconcepts.mentions import Evidence, Mention, gather_evidence, place

PRESENT, ABSENT, UNCERTAIN = 1, 0, -1


class Reading:
    """What a sentence says, wherever it stands. The evidence is gathered on first use."""

    __slots__ = ("_evidence", "findings", "sentence")

    def __init__(self, sentence: str, findings: Sequence[Finding]) -> None:
        self.sentence, self.findings = sentence, findings
        self._evidence: list[Evidence] | None = None

    def evidence(self) -> list[Evidence]:
        if self._evidence is None:
            self._evidence = gather_evidence(self.sentence, self.findings)
        return self._evidence


Passage = tuple[str, int, Sequence[Reading]]
"""A section's name, its offset and its sentences."""


@dataclass(frozen=True)
class Result:
    """A labelled report. `labels` maps concepts to 1, 0 or -1, and leaves out those that are not mentioned."""

    text: str
    labels: Mapping[str, int]
    _passages: Sequence[Passage] = field(repr=False, compare=False)

    @cached_property
    def mentions(self) -> tuple[Mention, ...]:
        """The evidence, in the order of the text. It is worked out on first use."""
        mentions: list[Mention] = []
        for section, offset, readings in self._passages:
            for reading in readings:
                if reading.findings:
                    mentions += place(reading.evidence(), self.text, section, offset)
                offset += len(reading.sentence) + 1
        return tuple(mentions)
