"""The sections of a report, from its headings."""

import re
from functools import lru_cache
from typing import NamedTuple

from reportconcepts.text import SENTENCE_END

READ_BY_DEFAULT = ("findings", "impression", "addendum", "body")
"""`body` is text under no heading. Ahead of a findings section, such text is `preamble`."""

_VIEW = r"(?:pa|ap|frontal|lateral|portable|upright|supine|single|two|chest|views?|radiographs?|x-?ray|of|the|and|,)"
_HEADINGS = {
    "findings": r"findings?(?: (?:and|&) impressions?)?|f[in]{1,3}d[ings]{2,5}"
    r"|observations?|description|interpretation",
    "impression": r"imp?r?ess?ions?|impresss?i?o?n|impession|imression|imp|conclusions?|opinion|summary|assessment",
    "addendum": r"addend(?:um|a)",
    "history": r"(?:(?:clinical|patient|past|medical|relevant) )*(?:history|histroy|hx)"
    r"|clinical (?:information|details|data|notes?|question|context)|(?:underlying )?medical condition|symptoms",
    "indication": r"(?:clinical )?(?:indications?|indciation|idication)(?: for \w+)?|reason(?: for(?: th\w+)? \w+)?"
    r"|admitting diagnosis",
    "comparison": r"comp[ar]{2,3}i?si?ons?(?: \w+)?|(?:prior|previous|reference) (?:exam\w*|stud\w+)",
    "technique": r"technique|protocol",
    "examination": r"(?:type of )?exam(?:ination)?|study|procedure",
    "recommendation": r"recomm?endations?(?:\(s\))?",
    "notification": r"notifications?|communication",
    "preliminary": r"preliminary|wet read(?: version #?\d+)?|preliminary report"
    r"|provisional findings impression \(pfi\)|pfi",
    "body": r"final report",
    # A view or an organ heads findings, unless it divides a section that is read already.
    "part": rf"(?!of\b|the\b|and\b){_VIEW}(?:,? {_VIEW}){{0,9}}"
    r"|lungs?|pleura\w*(?: spaces?)?|heart|mediastinum|bones|(?:lines|tubes) and \w+",
}
SECTIONS = (*(name for name in _HEADINGS if name != "part"), "preamble")

_NAMES = "|".join(f"(?P<{name}>{pattern})" for name, pattern in _HEADINGS.items()).replace(" ", r"\s+")
_HEADING_BEFORE_COLON = re.compile(rf"\b(?:{_NAMES})[\s*]*$")
_LINE_HEADINGS = (
    "final report|findings|impression|conclusions?|(?:clinical )?(?:history|indications?)|comparison|technique"
)
# A colon ends a heading. So does the end of a line that holds only a common one, unless the next line continues it.
_HEADING_END = re.compile(
    rf"[:\n](?:(?<=:)|[ \t#*]{{0,20}}(?:{_LINE_HEADINGS})(?=[ \t\r*]*\n(?!\s*(?::|(?:of|is|are|with|to|for)\b))))"
)
_NOT_BLANK = re.compile(r"\S")
_BLANK_LINE = re.compile(r"\n[ \t\r]*\n")
_LONGEST_HEADING = 60
_WITHIN_SENTENCE = {"the", "this", "a", "of", "to", "with", "from", "in", "on", "for", "since", "current", "limited"}
_ABOUT_THE_STUDY = {"comparison", "technique", "examination"}
_LEADING = {"history", "indication", *_ABOUT_THE_STUDY}


class Section(NamedTuple):
    """A section's name, and where its text lies in the report."""

    name: str
    start: int
    end: int


def split_sections(text: str) -> list[Section]:
    """Divide a lower-case report. The headings themselves belong to no section."""
    if ":" not in text and "\n" not in text:
        return [Section("body", 0, len(text))]
    sections, name, start = [], "body", 0
    for ending in _HEADING_END.finditer("\n" + text):
        after = ending.end() - 1
        end = after - 1 if ending[0] == ":" else after
        window = text[max(start, end - _LONGEST_HEADING) : end]
        following, length = _heading_at_end(window.rpartition(".")[2])
        if following and (following := _section_after(following, name, text, start, end - length)):
            sections.append(Section(name, start, end - length))
            name, start = following, after
    if not sections:
        return [Section("body", 0, len(text))]
    sections.append(Section(name, start, len(text)))
    first = next((at for at, section in enumerate(sections) if section.name == "findings"), 0)
    leading = [section._replace(name="preamble") if section.name == "body" else section for section in sections[:first]]
    return leading + [part for section in sections[first:] for part in _with_body(text, section)]


def section_named(title: str) -> str | None:
    """The section that a column's title names, as in `Clinical_History` or `report_impression`."""
    name, _ = _heading_at_end(title.casefold().replace("_", " ").removesuffix(" text").rstrip(": "))
    return None if name in {"part", "body"} else name


@lru_cache(maxsize=1024)
def _heading_at_end(text: str) -> tuple[str | None, int]:
    """The name and the length of the heading with which a text ends."""
    heading = _HEADING_BEFORE_COLON.search(text)
    return (heading.lastgroup, len(heading[0])) if heading else (None, 0)


def _section_after(heading: str, current: str, text: str, start: int, end: int) -> str | None:
    """The section that a heading opens, or None where its words only continue the one from `start` to `end`."""
    if heading in READ_BY_DEFAULT:
        return heading
    before = text[max(start, end - _LONGEST_HEADING) : end].split()
    if before and before[-1] in _WITHIN_SENTENCE:  # "Compared with the prior study: ..."
        return None
    if heading == "part":
        return "findings" if before and current in _LEADING else None
    return heading


def _with_body(text: str, section: Section) -> list[Section]:
    """Findings without a heading follow the first paragraph of the history, or the first sentence about the study."""
    first = _NOT_BLANK.search(text, section.start, section.end)
    if not first or section.name not in _LEADING:
        return [section]
    cut = (SENTENCE_END if section.name in _ABOUT_THE_STUDY else _BLANK_LINE).search(text, first.start(), section.end)
    return [section._replace(end=cut.end()), Section("body", cut.end(), section.end)] if cut else [section]
