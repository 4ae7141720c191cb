"""What an audit is told of the model, and how many cases each test takes."""

from typing import Literal

from pydantic import Field, PositiveInt, field_validator

from raddata.cohort import Uncertain
from radxai.settings import StudySettings

_NORMALISATIONS = {"none": "0/1", "imagenet": "0.485,0.456,0.406/0.229,0.224,0.225"}


class Settings(StudySettings):
    size: int | None = Field(None, ge=16, le=4096)
    normalise: str = ""
    crop_borders: bool = False
    outputs: str = ""
    multilabel: bool = False
    finding: str = ""
    threshold: float | None = Field(None, gt=0, lt=1)
    split: Literal["", "train", "validation", "test", "all"] = ""
    uncertain: Uncertain = "exclude"
    saliency_cases: PositiveInt = 100
    sanity_cases: PositiveInt = 8
    cases_per_class: PositiveInt = 50
    """For the corruptions and the exchange of margins."""
    attacked_per_class: PositiveInt = 16
    grey_levels: float = Field(4, gt=0, le=255)
    pgd_steps: PositiveInt = 10
    check_queries: PositiveInt = 60
    failures: PositiveInt = 8

    @field_validator("split", "normalise", mode="before")
    @classmethod
    def _in_lower_case(cls, text: object) -> object:
        return text.strip().casefold() if isinstance(text, str) else text

    @field_validator("normalise")
    @classmethod
    def _known_normalisation(cls, text: str) -> str:
        if text:
            _mean_and_deviation(text)
        return text

    @field_validator("outputs")
    @classmethod
    def _different_names(cls, text: str) -> str:
        names = [name.strip().casefold() for name in text.split(",") if name.strip()]
        if len(set(names)) < len(names):
            raise ValueError("a name is given twice")
        return text

    @property
    def normalisation(self) -> tuple[list[float], list[float]]:
        return _mean_and_deviation(self.normalise)

    @property
    def output_names(self) -> tuple[str, ...]:
        return tuple(name.strip() for name in self.outputs.split(",") if name.strip())


def _mean_and_deviation(text: str) -> tuple[list[float], list[float]]:
    try:
        mean, deviation = (
            [float(value) for value in part.split(",")] for part in _NORMALISATIONS.get(text, text).split("/")
        )
    except ValueError:
        mean, deviation = [], []
    if not deviation or len(mean) != len(deviation) or not min(deviation) > 0:
        raise ValueError("give none, imagenet, or MEAN/STD such as 0.5/0.25")
    return mean, deviation
