"""The sections of a report, from its headings."""

import re
from typing import NamedTuple

from reportconcepts.text import SENTENCE_END

READ_BY_DEFAULT = ("findings", "impression", "addendum", "body")
"""`body` is text under no heading, in a report without a findings section."""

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
    "part": rf"{_VIEW}(?:,? {_VIEW}){{0,9}}"
    r"|lungs?|pleura\w*(?: spaces?)?|heart|mediastinum|bones|(?:lines|tubes) and \w+",
}
SECTIONS = (*(name for name in _HEADINGS if name != "part"), "preamble")

_NAMES = "|".join(f"(?P<{name}>{pattern})" for name, pattern in _HEADINGS.items()).replace(" ", r"\s+")
_HEADING_BEFORE_COLON = re.compile(rf"\b(?:{_NAMES})[\s*]*$")
_LINE_HEADINGS = "findings|impression|conclusions?|(?:clinical )?(?:history|indications?)|comparison|technique"
_HEADING_END = re.compile(
    rf":|(?:^|\n)[ \t#*]{0, 20}(?:{_LINE_HEADINGS})(?=[ \t\r*]*\n(?!\s*(?::|(?:of|is|are|with|to)\b)))"
)
_HAS_LINE_HEADING = re.compile(rf"(?:{_LINE_HEADINGS})[ \t\r*]*\n")
_COLON = re.compile(":")
_NOT_BLANK = re.compile(r"\S")
_BLANK_LINE = re.compile(r"\n[ \t\r]*\n")
_LONGEST_HEADING = 60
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
    for ending in (_HEADING_END if _HAS_LINE_HEADING.search(text) else _COLON).finditer(text):
        end = ending.start() if ending[0] == ":" else ending.end()
        heading = _HEADING_BEFORE_COLON.search(text, max(start, end - _LONGEST_HEADING), end)
        if heading and (following := _section_after(heading, name, text[start : heading.start()])):
            sections.append(Section(name, start, heading.start()))
            name, start = following, ending.end()
    sections.append(Section(name, start, len(text)))
    if any(section.name == "findings" for section in sections):
        return [section._replace(name="preamble") if section.name == "body" else section for section in sections]
    return [part for section in sections for part in _with_body(text, section)]


def section_named(title: str) -> str | None:
    """The section that a column's title names, as in `Clinical_History` or `report_impression`."""
    heading = _HEADING_BEFORE_COLON.search(title.casefold().replace("_", " ").removesuffix(" text").rstrip(": "))
    return heading.lastgroup if heading and heading.lastgroup not in {"part", "body"} else None


def _section_after(heading: re.Match[str], current: str, text_so_far: str) -> str | None:
    """The section that a heading opens, or None where its words only continue the current one."""
    opens_sentence = not text_so_far.strip() or text_so_far.rstrip(" \t\r").endswith((".", "\n"))
    if heading.lastgroup == "part":
        return "findings" if current in _LEADING and text_so_far.strip() and opens_sentence else None
    if heading.lastgroup == "examination" and current in READ_BY_DEFAULT and not opens_sentence:
        return None  # "Compared with the earlier study: ..."
    return heading.lastgroup


def _with_body(text: str, section: Section) -> list[Section]:
    """Findings without a heading follow the first paragraph of the history, or the first sentence about the study."""
    first = _NOT_BLANK.search(text, section.start, section.end)
    if not first or section.name not in _LEADING:
        return [section]
    cut = (SENTENCE_END if section.name in _ABOUT_THE_STUDY else _BLANK_LINE).search(text, first.start(), section.end)
    return [section._replace(end=cut.end()), Section("body", cut.end(), section.end)] if cut else [section]
