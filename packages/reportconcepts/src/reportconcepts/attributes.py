"""The side and the size that a lower-case sentence gives a mention."""

import re
from collections.abc import Sequence

_WINDOW = 200
_ITEM_END = r";|\b(?:with|but|without|no|versus|while|causing)\b"
_JOINT = r"(?:,(?!\d)|\b(?:and|or)\b)"
# A joint between two sides, or before a measurement, does not start another item.
_BOUNDARY_BEFORE = re.compile(rf"{_ITEM_END}|(?<!left )(?<!right )(?<![cm]m){_JOINT}")
_BOUNDARY_AFTER = re.compile(rf"{_ITEM_END}|(?<!left )(?<!right ){_JOINT}(?! (?:which |now )*(?:measur|in\b|on\b))")
_SIDES = {
    "bilateral": re.compile(r"\b(?:bilat(?:eral(?:ly)?)?|bibas\w+|biapical|both)\b"),
    "left": re.compile(r"\b(?:left|lt|l[ul]l|lingular?)\b"),
    "right": re.compile(r"\b(?:right|rt|r[uml]l)\b"),
}
_MAY_HAVE_ATTRIBUTES = re.compile(r"\W(?:\d|bi|both|left|l[tul]l?\b|ling|right|r[tuml]l?\b)")
_NUMBER = r"(?:\d{1,4}(?:[.,]\d{1,3})?|\.\d{1,3})"
_UNIT = r"(?:[cm]m|(?:centi|milli)met(?:er|re)s?)"
_SIZE = re.compile(
    rf"(?<![\w.,]){_NUMBER}(?: ?(?:{_UNIT} ?)?(?:x|\u00d7|by|to|-) ?{_NUMBER}){{0,2}}[ -]?{_UNIT}\b"
    r"(?! (?:above|below|from|beyond|proximal|distal|superior to|inferior to))"
)


def find_attributes(sentence: str, spans: Sequence[tuple[int, int]]) -> list[tuple[str | None, str | None]]:
    """For each span, `left`, `right` or `bilateral`, and a measurement as written, such as `8 x 6 mm`."""
    if not _MAY_HAVE_ATTRIBUTES.search(f" {sentence}"):
        return [(None, None)] * len(spans)
    return [(_laterality(*parts), _size(*parts)) for parts in (_surroundings(sentence, *span) for span in spans)]


def _laterality(leading: str, trailing: str) -> str | None:
    for words in (leading, trailing):
        if sides := [side for side, pattern in _SIDES.items() if pattern.search(words)]:
            return sides[0] if len(sides) == 1 else "bilateral"
    return None


def _size(leading: str, trailing: str) -> str | None:
    sizes = _SIZE.findall(leading)[-1:] or _SIZE.findall(trailing)
    return sizes[0] if sizes else None


def _surroundings(sentence: str, start: int, end: int) -> tuple[str, str]:
    """The mention's own item of a list: up to the mention's end, and after it."""
    parts = sentence[max(0, start - _WINDOW) : start], sentence[start:end], sentence[end : end + _WINDOW]
    before, own, after = (" ".join(part.split()) for part in parts)
    return f"{_BOUNDARY_BEFORE.split(before)[-1]} {own}", _BOUNDARY_AFTER.split(after, maxsplit=1)[0]
