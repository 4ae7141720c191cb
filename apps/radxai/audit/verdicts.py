"""The plain summary: each test's outcome, and what was not tested."""

from dataclasses import dataclass, field
from enum import StrEnum

import pandas as pd

from radxai.page import Findings, Section, Table

NEVER_TESTED = (
    "Not tested: whether the model trained on these patients, whether the labels are right, other hospitals, "
    "scanners and populations, and whether clinicians do better with the model. No concern is not proof of safety."
)


class Outcome(StrEnum):
    CLEAR = "No concern found"
    CONCERN = "CONCERN"
    UNTESTED = "Not tested"


@dataclass(frozen=True)
class Verdict:
    test: str
    outcome: Outcome
    reason: str


def judged(test: str, concern: bool, reason: str) -> Verdict:
    return Verdict(test, Outcome.CONCERN if concern else Outcome.CLEAR, reason)


@dataclass(frozen=True)
class Tested:
    """A part of the page, where there was something to measure, and its verdicts."""

    verdicts: list[Verdict]
    findings: list[Findings] = field(default_factory=list)


def summary(verdicts: list[Verdict]) -> Findings:
    """The page's first section."""
    data = pd.DataFrame(map(vars, verdicts))
    shown = data.set_axis(["Test", "Outcome", "What was found"], axis=1)
    lines = [
        f"{title}: {', '.join(tests)}."
        for outcome, title in {
            Outcome.CONCERN: "Concerns",
            Outcome.CLEAR: "No concern found",
            Outcome.UNTESTED: "Could not be tested",
        }.items()
        if (tests := [verdict.test.lower() for verdict in verdicts if verdict.outcome is outcome])
    ]
    concerns = float((data["outcome"] == Outcome.CONCERN).sum())
    return Findings(
        Section("Summary", [], [Table("verdicts", data, shown, NEVER_TESTED)]), {"concerns": concerns}, lines
    )
