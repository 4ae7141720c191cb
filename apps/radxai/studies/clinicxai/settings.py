"""The settings of the ClinicXAI study. `presets.toml` holds their values."""

from typing import Literal, Self

from pydantic import Field, PositiveFloat, SerializationInfo, field_serializer, model_validator

from raddata.cohort import Uncertain
from radtrain import Architecture, Schedule
from radxai.settings import Section, StudySettings


class Reports(Section):
    """How concepts are read from reports."""

    vocabulary: str = "clinicxai"
    rules: str = "default"


class Settings(StudySettings):
    phantoms: int = Field(ge=20, le=1_000_000)
    """How many to generate without `--data`."""
    folds: int = Field(ge=2, le=100)
    split: str = ""
    protocol: Literal["patient", "paper"] = "patient"
    uncertain: Uncertain = "exclude"
    undersample: bool = True
    crop_borders: bool = True
    reports: Reports = Reports()
    concepts: tuple[str, ...] = ()
    """Columns to use as concepts, in place of reports or of every column of flags."""

    network: Architecture
    weights: str = "hub"
    pretraining: Schedule | None = None
    """Learn to find inserted lesions in the fold's training images first."""
    training: Schedule
    training_crop: float = Field(1, ge=0.5, le=1)
    early_stopping: bool = True
    head: Literal["tree", "svm", "mlp"] = "tree"
    deciding_concept_weight: PositiveFloat = 1
    """How much more the concepts on which the label turns weigh in the concept loss."""
    examples: int = Field(12, ge=0, le=200)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.network.channels != 1:
            raise ValueError("network.channels must be 1, since radiographs are read as grey")
        if self.protocol == "paper" and self.split:
            raise ValueError("the paper's protocol makes its own split, so it cannot keep a given one")
        return self

    @field_serializer("weights")
    def _without_paths(self, weights: str, info: SerializationInfo) -> str:
        return "a local file" if info.context == "public" and weights not in {"hub", "random"} else weights
