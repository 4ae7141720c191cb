"""`study.toml`: who reads, what they are asked, and what they may see when."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError, field_validator, model_validator

from radcore import InputError
from radcore.files import read_toml

FORMAT_VERSION = 1
DESIGN_FILE = "study.toml"
MAX_READERS = 500
MAX_POINTS = 11

CONTROL = "control"
"""The arm without an explanation."""
ANSWER = "answer"
"""The question whether the finding is there."""
SCORE = "score"
"""The question how sure the reader is that it is there. A question of any other name is a rating scale."""
_COLUMNS = {"reader", "case", "patient", "method", "class", "truth", "phase", "seconds", "answer_seconds", "comment"}

Secret = Literal["truth", "prediction", "method"]
Name = Annotated[str, Field(min_length=1, max_length=100)]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True, coerce_numbers_to_str=True)


class Question(_Table):
    """Answered with a whole number, from `first` upward: one for each label."""

    text: str = Field(min_length=1)
    labels: tuple[str, ...] = Field(("No", "Yes"), min_length=2, max_length=MAX_POINTS)
    first: int = Field(0, ge=0, le=1)
    when: Literal["always", "explanation", "uncertainty"] = "always"

    @property
    def values(self) -> range:
        return range(self.first, self.first + len(self.labels))


class Step(_Table):
    """One screen of a case. Its answers are locked before the next step shows anything."""

    ask: tuple[str, ...] = ()
    show: tuple[Secret, ...] = ()


class Phase(_Table):
    name: Name
    instructions: str = ""
    practice: bool = False
    """Left out of the analysis, and free to repeat cases and to show anything."""
    cases: PositiveInt | dict[str, PositiveInt] | None = None
    """How many cases to draw, in all or by class. By default, all that are left."""
    per_method: PositiveInt | Literal["all"] = "all"
    control: Annotated[int, Field(ge=0, strict=True)] | Literal["all"] = 0
    steps: tuple[Step, ...] = Field(min_length=1)

    @property
    def crossed(self) -> bool:
        """Whether every reader reads every case in every arm."""
        return self.per_method == "all"

    @property
    def asked(self) -> list[str]:
        return [name for step in self.steps for name in step.ask]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.control and (self.control == "all") != self.crossed:
            raise ValueError('per_method and control must both be "all", or both be numbers')
        if len(set(self.asked)) < len(self.asked):
            raise ValueError("a question is asked twice")
        return self

    @model_validator(mode="after")
    def _blind(self) -> Self:
        detects = [at for at, step in enumerate(self.steps) if {ANSWER, SCORE} & set(step.ask)]
        if self.practice or not detects:
            return self
        if early := [secret for step in self.steps[: detects[-1] + 1] for secret in step.show]:
            raise ValueError(f"the {early[0]} is shown before the detection answer is locked. Show it in a later step")
        if self.crossed and {"truth", "prediction"} & {secret for step in self.steps for secret in step.show}:
            raise ValueError(
                'with per_method = "all" a case comes back, so showing its truth or prediction would unblind the '
                "later readings"
            )
        return self


class Design(_Table):
    format_version: int = FORMAT_VERSION
    title: str = Field(min_length=1)
    legend: str = ""
    """How to read the explanations. It follows every phase's instructions."""
    seed: int = Field(0, ge=0)
    readers: tuple[Name, ...] = Field(min_length=1, max_length=MAX_READERS)
    methods: tuple[Name, ...] = ()
    """By default, every folder in `explanations`."""
    positive: str = ""
    """The class that has the finding, unless the truth is written as 1 and 0, or yes and no."""
    synthetic: bool = False
    source: str = ""
    """What made the folder, for a program that takes the answers back."""
    questions: dict[str, Question]
    phases: tuple[Phase, ...] = Field(min_length=1)

    @property
    def asked(self) -> list[str]:
        """The questions whose answers are analysed."""
        return list(dict.fromkeys(name for phase in self.phases if not phase.practice for name in phase.asked))

    @field_validator("readers", mode="before")
    @classmethod
    def _numbered(cls, readers: object) -> object:
        if not isinstance(readers, int):
            return readers
        if not 1 <= readers <= MAX_READERS:
            raise ValueError(f"a study has 1 to {MAX_READERS} readers")
        return [f"reader{number:02d}" for number in range(1, readers + 1)]

    @model_validator(mode="after")
    def _well_named(self) -> Self:
        lists = {"readers": self.readers, "methods": self.methods, "phases": [phase.name for phase in self.phases]}
        for kind, names in lists.items():
            if len({name.casefold() for name in names}) < len(names):
                raise ValueError(f"two {kind} have the same name")
        for name in self.questions:
            if name in _COLUMNS or not re.fullmatch(r"[a-z][a-z0-9_]*", name):
                raise ValueError(f"questions.{name}: use lower-case letters, digits and _, and no column's name")
        if ANSWER in self.questions and self.questions[ANSWER].values != range(2):
            raise ValueError(f"questions.{ANSWER} takes two labels: first for no, then for yes")
        return self

    @model_validator(mode="after")
    def _answerable(self) -> Self:
        for phase in self.phases:
            if unknown := [name for name in phase.asked if name not in self.questions]:
                raise ValueError(f"phase {phase.name!r} asks {unknown[0]!r}, which is not under [questions]")
            whens = {self.questions[name].when for name in phase.asked}
            if whens and "always" not in whens and (phase.control or "explanation" not in whens):
                raise ValueError(f"phase {phase.name!r} has no question for some of its cases: see their `when`")
        if not self.asked:
            raise ValueError("no question is asked outside practice")
        return self


def read_design(folder: Path) -> Design:
    path = folder / DESIGN_FILE
    if not path.is_file():
        raise InputError(f"{folder}: no {DESIGN_FILE} here. `readerstudy new` starts a study.")
    values = read_toml(path)
    if (version := values.get("format_version", FORMAT_VERSION)) != FORMAT_VERSION:
        raise InputError(f"{path}: format_version is {version!r}, and this readerstudy reads {FORMAT_VERSION}.")
    try:
        return Design.model_validate(values)
    except ValidationError as error:
        raise InputError(f"{path}: {_describe(error.errors()[0])}.") from error


def _describe(fault: Mapping[str, Any]) -> str:
    """The first fault alone, since a faulty table also counts as a missing one."""
    cause = "no such setting" if fault["type"] == "extra_forbidden" else fault["msg"].removeprefix("Value error, ")
    place = [str(part + 1) if isinstance(part, int) else part for part in fault["loc"] if part != "constrained-int"]
    return f"{'.'.join(place)}: {cause}".removeprefix(": ")
