"""Our vocabulary as the flat list of phrases that the peers take."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import product

from reportconcepts.phrases import Phrase
from reportconcepts.text import plurals
from reportconcepts.vocabulary import load_vocabulary

_LINKS = ("", "is", "size is", "is mildly", "size is mildly", "is moderately", "is slightly", "remains", "appears")


def flat_phrases(vocabulary: str, names: Collection[str]) -> dict[str, list[str]]:
    """Every wording, with plurals. An any-order phrase is spelt out in its common orders."""
    flat = defaultdict(set)
    for concept in load_vocabulary(vocabulary).concepts:
        if concept.name in names:
            for text in _texts((concept.exceptions,)):
                flat.setdefault(text, set())
            for phrase in (*concept.phrases, *concept.more_phrases):
                for text in _texts(phrase):
                    flat[text].add(concept.name)
    return {text: sorted(flat[text]) for text in sorted(flat)}


def _texts(phrase: Phrase) -> Iterator[str]:
    for subject, *descriptions in product(*phrase):
        if not descriptions:
            yield from (" ".join([*subject[:-1], last]) for last in (subject[-1], *plurals(subject[-1])))
        for description in descriptions:
            orders = [(*subject, link, *description) for link in _LINKS]
            orders += [(*description, link, *subject) for link in ("", "of the")]
            yield from (" ".join(filter(None, words)) for words in orders)
