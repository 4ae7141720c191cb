"""What the analysis takes, and how a study's answers become it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from radcore import InputError
from readerstudy.assignment import Plan
from readerstudy.design import ANSWER, CONTROL, SCORE, Design, read_design
from readerstudy.folder import read_cases, summarise
from readerstudy.store import ANSWERS_FILE, Answer, open_store


@dataclass(frozen=True)
class Ratings:
    table: pd.DataFrame
    """A row per reading: `reader`, `case`, `patient`, `method`, and those that there are of `class`, `truth` (1 or 0),
    `answer` (1 or 0), `score`, each scale, `seconds`, `answer_seconds` and `comment`. An unasked question is NaN."""
    methods: tuple[str, ...]
    """The control, if there is one, comes first."""
    control: str | None
    scales: Mapping[str, range]
    title: str
    notes: tuple[str, ...] = ()
    synthetic: bool = False
    source: str = ""


def read_answers(folder: Path) -> Ratings:
    """The answers so far, without practice. It needs only `study.toml`, `cases.csv` and `answers.sqlite`."""
    design = read_design(folder)
    if not (folder / ANSWERS_FILE).is_file():
        raise InputError(f"{folder}: no answers yet. `readerstudy serve` collects them.")
    cases = read_cases(folder, design)
    with open_store(folder) as store:
        if not (answers := store.answers()):
            raise InputError(f"{folder}: no answers yet.")
        store.refuse_changes(summarise(design, cases))
        plan = store.plan()
    practice = {phase.name for phase in design.phases if phase.practice}
    kept = [answer for answer in answers if plan[answer.reader][answer.reading].phase not in practice]
    if not any(answer.given for answer in kept):
        raise InputError(f"{folder}: no answers yet, except in practice.")
    table = _readings(kept, plan, design).join(cases.filter(["patient", "class", "truth"]), on="case")
    planned = sum(reading.phase not in practice for readings in plan.values() for reading in readings)
    notes = []
    if len(table) < planned:
        notes.append(f"The study is unfinished: {len(table):,} of {planned:,} planned readings have an answer.")
    read = set(table["method"])
    methods = tuple(name for name in (CONTROL, *(design.methods or sorted(read - {CONTROL}))) if name in read)
    scales = {name: design.questions[name].values for name in design.asked if name not in {ANSWER, SCORE}}
    scales = {name: values for name, values in scales.items() if name in table}
    control = CONTROL if CONTROL in read else None
    return Ratings(table, methods, control, scales, design.title, tuple(notes), design.synthetic, design.source)


def _readings(answers: Sequence[Answer], plan: Plan, design: Design) -> pd.DataFrame:
    """The steps of each reading, joined in one row."""
    rows: dict[tuple[str, int], dict[str, Any]] = {}
    for answer in answers:
        start = {"reader": answer.reader, **plan[answer.reader][answer.reading]._asdict(), "seconds": 0, "comment": ""}
        row = rows.setdefault((answer.reader, answer.reading), start)
        row |= answer.given
        row["seconds"] = round(row["seconds"] + answer.seconds, 3)
        row["comment"] = f"{row['comment']}\n{answer.comment}".strip()
        if {ANSWER, SCORE} & answer.given.keys():
            row["answer_seconds"] = row["seconds"]
    order = ["reader", "phase", "case", "method", *design.asked, "answer_seconds", "seconds", "comment"]
    return pd.DataFrame(rows.values()).filter(order)
