"""Reports as rows of word numbers."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

PADDING = 0
_WORD = re.compile(r"[^\W\d_]+")


def tokenise(report: str) -> list[str]:
    """The lower-case words. Numbers, and with them dates and record numbers, are left out."""
    if not isinstance(report, str):
        raise ValueError(f"A report must be text (empty if there is none), not {report!r}.")
    return _WORD.findall(report.casefold())


@dataclass(frozen=True)
class WordVocabulary:
    """The word at position i has the number i + 1."""

    words: tuple[str, ...]

    @classmethod
    def fit(cls, training_reports: Iterable[str], min_reports: int = 5) -> Self:
        """Keep the words that at least `min_reports` reports use."""
        counts = Counter(word for report in training_reports for word in set(tokenise(report)))
        words = sorted(word for word, count in counts.items() if count >= min_reports)
        if not words:
            raise ValueError(f"No word occurs in {min_reports} reports. Pass more reports, or lower min_reports.")
        return cls(tuple(words))

    def encode(self, reports: Iterable[str], max_tokens: int = 380) -> Tensor:
        """The first `max_tokens` known words of each report, N x longest, padded with 0."""
        numbers = {word: number for number, word in enumerate(self.words, start=1)}
        rows = [[numbers[word] for word in tokenise(report) if word in numbers][:max_tokens] for report in reports]
        width = max([1, *map(len, rows)])
        return torch.tensor([row + [PADDING] * (width - len(row)) for row in rows])
