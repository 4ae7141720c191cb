"""Reports to labels: sections, sentences, and one value for each concept."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from radcore import InputError
from reportconcepts.entities import Entity, qualify_entities
from reportconcepts.matcher import Matcher
from reportconcepts.mentions import Mention
from reportconcepts.results import ABSENT, PRESENT, UNCERTAIN, Passage, Reading, Result
from reportconcepts.rules import load_rules
from reportconcepts.sections import READ_BY_DEFAULT, SECTIONS, split_sections
from reportconcepts.text import SENTENCE_END, fold
from reportconcepts.vocabulary import load_vocabulary

if TYPE_CHECKING:
    import pandas as pd

MAX_REPORT_CHARACTERS = 2_000_000
_REMEMBERED_SENTENCES = 16_384
_MAX_REMEMBERED_SECTION = 4_000


class Labeller:
    """Finds a vocabulary's concepts in reports.

    `vocabulary` and `rules` are built-in names or paths of files; `sections` names the sections that are read.
    """

    def __init__(
        self, vocabulary: str | Path, *, rules: str | Path = "default", sections: Collection[str] = READ_BY_DEFAULT
    ) -> None:
        if unknown := set(sections).difference(SECTIONS):
            raise InputError(f"No section is named {min(unknown)!r}. The sections are {', '.join(SECTIONS)}.")
        loaded = load_vocabulary(vocabulary)
        self.concepts = tuple(concept.name for concept in loaded.concepts)
        self.classes = loaded.classes
        self._matcher = Matcher(loaded.concepts, load_rules(rules))
        self._sections = frozenset(sections)
        self._settings = vocabulary, rules, tuple(sections)
        self._normals = [concept for concept in loaded.concepts if concept.normal]
        # Radiologists dictate from templates, so most sentences have been seen before.
        self._read_remembered = lru_cache(_REMEMBERED_SENTENCES)(self._read)

    def __reduce__(self) -> tuple[Callable[[], "Labeller"], tuple[()]]:
        """A copy, or another process, loads the same files again."""
        vocabulary, rules, sections = self._settings
        return partial(Labeller, vocabulary, rules=rules, sections=sections), ()

    def label(self, text: str | None) -> Result:
        """Label one report. A missing one (None, or the NaN of a table) counts as empty."""
        text = _checked(text)
        folded = fold(text)
        passages: list[Passage] = []
        has_text = False
        for name, start, end in split_sections(folded):
            if name in self._sections:
                section = folded[start:end]
                read = self._read_remembered if end - start <= _MAX_REMEMBERED_SECTION else self._read
                passages.append((name, start, list(map(read, SENTENCE_END.split(section)))))
                has_text = has_text or any(map(str.isalpha, section))
        labels = _strongest(passages)
        if has_text:
            self._settle_normals(labels)
        return Result(text, labels, passages)

    def stream(self, texts: Iterable[str | None]) -> Iterator[Result]:
        """Label any number of reports, one at a time and in order."""
        if isinstance(texts, str):
            raise TypeError("Expected several reports, not one string. Use label(text), or pass [text].")
        return map(self.label, texts)

    def table(self, texts: Iterable[str | None]) -> "pd.DataFrame":
        """A row for each report and a column for each concept: 1, 0, -1 or NaN. A Series keeps its index."""
        import pandas as pd  # slow to import, and the command does without it

        blank: dict[str, float] = dict.fromkeys(self.concepts, math.nan)
        rows = [tuple({**blank, **result.labels}.values()) for result in self.stream(texts)]
        index = texts.index if isinstance(texts, pd.Series) else None
        return pd.DataFrame(rows, index=index, columns=list(self.concepts), dtype=float)

    def qualify(self, text: str, entities: Sequence[Entity]) -> list[Mention]:
        """Judge your own `(start, end, label)` character spans, in any section, by the same cues."""
        return qualify_entities(self._matcher, _checked(text), entities)

    def _read(self, sentence: str) -> Reading:
        return Reading(sentence, self._matcher.find(sentence))

    def _settle_normals(self, labels: dict[str, int]) -> None:
        """A concept of normality holds only while no other is present or uncertain."""
        found = {concept for concept, label in labels.items() if label}
        if found:
            found.difference_update(normal.name for normal in self._normals)
        for normal in self._normals:
            abnormal = not found.issubset(normal.allows)
            if normal.normal == "stated":
                if abnormal:
                    labels[normal.name] = ABSENT
            elif labels.pop(normal.name, None) != ABSENT and not abnormal:
                labels[normal.name] = PRESENT


def _strongest(passages: Iterable[Passage]) -> dict[str, int]:
    """Present outranks uncertain, which outranks absent."""
    labels: dict[str, int] = {}
    for _, _, readings in passages:
        for reading in readings:
            for _, _, concept, reason, _ in reading.findings:
                if reason == "stated":
                    labels[concept] = PRESENT
                elif reason == "hedged":
                    labels[concept] = labels.get(concept) or UNCERTAIN
                elif concept not in labels:
                    labels[concept] = ABSENT
    return labels


def _checked(text: Any) -> str:
    if not isinstance(text, str):
        if text is None or str(text) in {"nan", "<NA>"}:
            return ""
        raise TypeError(f"A report must be a string, not {type(text).__name__}.")
    if len(text) > MAX_REPORT_CHARACTERS:
        raise InputError(f"a report of {len(text):,} characters is over the limit of {MAX_REPORT_CHARACTERS:,}.")
    return text
