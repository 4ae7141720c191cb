"""What every source yields, and the options that they share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from reportconcepts.sections import section_named


class Report(NamedTuple):
    """`origin` names the file or line, for messages."""

    id: str
    text: str
    origin: str


class InputFormat(StrEnum):
    TEXT = "text"
    CSV = "csv"
    CHEXPERT = "chexpert"
    JSONL = "jsonl"


@dataclass(frozen=True)
class ReadOptions:
    """Whatever is left out is recognised from the input."""

    id_column: str | None = None
    text_columns: Sequence[str] = ()
    input_format: InputFormat | None = None
    path_ids: bool = False


def heading_for(title: str) -> str:
    """The heading of a column or field that is one section. A title that names no section holds findings."""
    return (section_named(title) or "findings").upper()


def join_sections(sections: Iterable[tuple[str, str]]) -> str:
    """One report from headings and their texts."""
    return "\n\n".join(f"{heading}: {text}" for heading, text in sections if text)
