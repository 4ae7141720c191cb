"""What a study hands over to be shown. Text is plain, and is escaped when the pages are made."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd
from matplotlib.figure import Figure


@dataclass(frozen=True)
class Table:
    """`data` goes to `tables/NAME.csv` and `results.json`; `shown` is the same in words, for the page."""

    name: str
    data: pd.DataFrame
    shown: pd.DataFrame | None = None
    """Its first column heads the rows. None keeps the table off the page."""
    caption: str = ""
    published: pd.DataFrame | None = None
    """The paper's own rows, which the page sets apart under ours."""


@dataclass(frozen=True)
class Case:
    """One patient's picture and what the models said. `report_html` is the only field that is not escaped."""

    title: str
    figure: Figure
    facts: Mapping[str, str]
    report_html: str | None = None


@dataclass(frozen=True)
class Section:
    """A heading with its paragraphs, tables and figures. Figures are keyed by name, with a caption each."""

    title: str
    paragraphs: list[str] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    figures: dict[str, tuple[Figure, str]] = field(default_factory=dict)
    cases: list[Case] = field(default_factory=list)


@dataclass(frozen=True)
class Findings:
    """A part of the results: its section, and what it adds to the headline and the summary."""

    section: Section
    headline: dict[str, float] = field(default_factory=dict)
    summary: list[str] = field(default_factory=list)
    case_section: Section | None = None


@dataclass(frozen=True)
class Results:
    """`sections` hold aggregates only. Whatever shows a single patient belongs in `case_sections`."""

    title: str
    paper: str
    synthetic: bool
    fingerprint: str
    findings: list[Findings]
    more_case_sections: list[Section] = field(default_factory=list)

    @property
    def headline(self) -> dict[str, float]:
        return {name: value for part in self.findings for name, value in part.headline.items()}

    @property
    def summary(self) -> list[str]:
        return [line for part in self.findings for line in part.summary]

    @property
    def sections(self) -> list[Section]:
        return [part.section for part in self.findings]

    @property
    def case_sections(self) -> list[Section]:
        return [part.case_section for part in self.findings if part.case_section] + self.more_case_sections
