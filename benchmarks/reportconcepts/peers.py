"""negspaCy and medspaCy with their default cues and our vocabulary.

As a program, `peers.py PHRASES.json INPUT.csv OUTPUT.csv` is the script that a user of negspaCy would write.
"""

import csv
import json
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import spacy
from spacy.language import Language
from spacy.tokens import Doc, Span

Phrases = dict[str, list[str]]
"""Each phrase with its concepts. A phrase without any hides a shorter, misleading one."""


def negspacy_pipeline(phrases: Phrases) -> Language:
    import negspacy.negation  # noqa: F401  (registers the component)

    nlp = spacy.blank("en")
    nlp.add_pipe("sentencizer")
    if phrases:
        ruler = nlp.add_pipe("entity_ruler", config={"phrase_matcher_attr": "LOWER"})
        ruler.add_patterns([{"label": _label(concepts), "pattern": phrase} for phrase, concepts in phrases.items()])
    nlp.add_pipe("negex")
    return nlp


def medspacy_pipeline(phrases: Phrases) -> Language:
    import medspacy
    from loguru import logger
    from medspacy.ner import TargetRule

    logger.disable("PyRuSH")
    nlp = medspacy.load()
    rules = [TargetRule(phrase, _label(concepts)) for phrase, concepts in phrases.items()]
    nlp.get_pipe("medspacy_target_matcher").add(rules)
    return nlp


def is_negated(nlp: Language, entity: Span) -> bool:
    return entity._.negex if nlp.has_pipe("negex") else entity._.is_negated


def label(nlp: Language, texts: Iterable[str]) -> Iterator[dict[str, int]]:
    """Labels as ours: present outranks uncertain, which outranks absent."""
    only_negation = nlp.has_pipe("negex")
    for doc in nlp.pipe(texts):
        labels: dict[str, int] = {}
        for entity in doc.ents:
            value = int(not entity._.negex) if only_negation else _context_value(entity)
            for concept in entity.label_.split("+")[1:]:
                labels[concept] = max(labels.get(concept, 0), value, key=(0, -1, 1).index)
        yield labels


def with_entity(nlp: Language, text: str, start: int, end: int) -> Doc:
    """Run a pipeline on a text whose one entity is given."""
    doc = nlp.make_doc(text)
    entity = doc.char_span(start, end, label="GIVEN", alignment_mode="expand") if start < end else None
    doc.ents = [entity] if entity else []
    return nlp(doc)


def _context_value(entity: Span) -> int:
    if entity._.is_negated or entity._.is_historical or entity._.is_hypothetical or entity._.is_family:
        return 0
    return -1 if entity._.is_uncertain else 1


def _label(concepts: list[str]) -> str:
    return "+".join(["PHRASE", *concepts])


def main(phrases_path: str, source: str, output: str) -> None:
    phrases = json.loads(Path(phrases_path).read_text())
    concepts = sorted({concept for named in phrases.values() for concept in named})
    with Path(source).open(newline="") as lines, Path(output).open("w", newline="") as file:
        rows = list(csv.DictReader(lines))
        writer = csv.DictWriter(file, ["id", *concepts])
        writer.writeheader()
        labelled = label(negspacy_pipeline(phrases), (row["text"] for row in rows))
        writer.writerows({"id": row["id"], **labels} for row, labels in zip(rows, labelled, strict=True))


if __name__ == "__main__":
    main(*sys.argv[1:])
