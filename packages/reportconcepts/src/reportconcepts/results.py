"""What the labeller returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from reportconcepts.matcher import Finding
from reportconcepts.mentions import Mention, PlacedSentence

PRESENT, ABSENT, UNCERTAIN = 1, 0, -1

Passage = tuple[str, int, Sequence[str], Sequence[Sequence[Finding]]]
"""A section's name and offset, its sentences, and the findings of each."""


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
                    mentions += map(PlacedSentence(self.text, section, offset, sentence).mention, found)
                offset += len(sentence) + 1
        return tuple(mentions)
