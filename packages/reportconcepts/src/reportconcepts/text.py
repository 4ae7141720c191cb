"""Sentences and words. Letter case and single line breaks play no part."""

import re
from itertools import groupby

_ABBREVIATIONS = ("vs", "dr", "drs", "mr", "mrs", "approx", "cf", "incl", "esp", "lt", "rt", "bilat", "poss", "prob")
_DOTTED_ABBREVIATIONS = ("e.g", "i.e", "a.m", "p.m", "b.i.d", "t.i.d", "p.o", "h.o", "r.o")
_SIZED_NOUNS = r"(?:(?:left|right|lung|pulmonary|round\w*|spiculated)\s+)*(?:nodul|mass|opacit|densit|lesion)"
_INNER_FULL_STOPS = [
    r"(?<=[\d\s]\.)\d",
    r"(?<=\b[a-z]\.)[a-z]\.",
    rf"(?<=[\d\s][cm]m\.)\s+{_SIZED_NOUNS}",
    *(
        rf"(?<=\b(?:{'|'.join(map(re.escape, alike))})\.)"
        for _, alike in groupby(sorted((*_ABBREVIATIONS, *_DOTTED_ABBREVIATIONS), key=len), key=len)
    ),
]
# Every match is one character, so the offsets of sentences follow from their lengths.
SENTENCE_END = re.compile(rf"[.!\n](?:(?<=\.)(?!{'|'.join(_INNER_FULL_STOPS)})|(?<=!)|(?<=\n)(?=[ \t\r]*\n))")
WORD = re.compile(r"\d\)|\w+|[,;:()/?*•]|(?<!\S)[-\u2013\u2014](?!\s*\d)")
_AFTER_QUESTION = re.compile(r"(?<=\w\?)\s")
_PLAIN = re.compile(r"[a-z, \t\r\n]*")


def split_words(sentence: str) -> list[str]:
    """The matches of `WORD`, found faster in the usual sentence of letters and commas."""
    return sentence.replace(",", " , ").split() if _PLAIN.fullmatch(sentence) else WORD.findall(sentence)


def fold(text: str) -> str:
    """Lower-case text with every character in its place. A question keeps its mark, a cue, and ends after it."""
    folded = text.replace("\N{LATIN CAPITAL LETTER I WITH DOT ABOVE}", "i").lower()
    return _AFTER_QUESTION.sub("!", folded) if "?" in folded else folded


def plurals(word: str) -> list[str]:
    """The English and Latin plurals that a word may have."""
    if len(word) < 3:
        return []
    endings = {"y": "ies", "is": "es", "us": "i", "um": "a", "a": "ae", "ax": "aces", "ex": "ices"}
    changed = [word.removesuffix(one) + many for one, many in endings.items() if word.endswith(one)]
    return [word + ("es" if word.endswith(("s", "x", "ch", "sh")) else "s"), *changed]
