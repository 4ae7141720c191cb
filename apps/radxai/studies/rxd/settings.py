"""The settings of the RXD study. `presets.toml` holds their values."""

from typing import Annotated, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from explsup import Augment
from radtrain import Architecture, Schedule
from radxai.lesions import LesionSettings
from radxai.settings import NameOrPath, Section

Slack = Annotated[float, Field(ge=0, le=1)]
Name = Annotated[str, Field(pattern=r"^[a-z0-9_]{1,40}$")]
SampleSize = Annotated[int, Field(ge=2, multiple_of=2)]


class Patches(Section):
    """How the LIDC patch folders are cropped."""

    size: int = Field(default=48, ge=16)
    shift: NonNegativeInt = 12
    negatives: PositiveInt = 1


class Blocks(Section):
    """How LIDC-IDRI's DICOM series are cut."""

    size: int = Field(default=64, ge=16, le=224)
    margin: NonNegativeInt = 20
    least_readers: int = Field(default=2, ge=1, le=4)


class LossWeights(Section):
    """The paper's lambda, for each loss."""

    haics: PositiveFloat = 1.0
    rxd_l: PositiveFloat = 0.5
    rxd_g: PositiveFloat = 0.5
    overlap: PositiveFloat = 5.0


class OtherBaseline(Section):
    """Another network without supervision, at the largest size. It shows how much the headline owes to its baseline."""

    network: Architecture
    passes: PositiveInt
    learning_rate: PositiveFloat


class Settings(LesionSettings):
    patches: Patches = Patches()
    blocks: Blocks = Blocks()

    sizes: tuple[SampleSize, ...] = Field((10, 30, 50, 100), min_length=1)
    seeds: int = Field(5, ge=1, le=100)
    """Trials of the baselines and the default loss at the largest size, which give the headline."""
    other_seeds: int = Field(5, ge=1, le=100)
    """Trials of everything else."""
    validation_cases: int = Field(650, ge=2)
    """The most that a trial draws."""

    weights: NameOrPath = "hub"
    training: Schedule
    passes: PositiveInt = 1
    """Passes over the sample in an epoch, which ends with a validation."""
    augment: Augment = Augment()
    other_baselines: dict[Name, OtherBaseline] = Field(default_factory=dict)
    restoration: Schedule
    restoration_cases: int = Field(ge=2)

    loss_weights: LossWeights = LossWeights()
    literal: bool = False
    slack: Slack = 0.003
    swept_slacks: tuple[Slack, ...] = ()
    examples: int = Field(4, ge=1, le=30)

    @property
    def largest(self) -> int:
        return max(self.sizes)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if {self.network.channels, *(other.network.channels for other in self.other_baselines.values())} != {1}:
            raise ValueError("network.channels must be 1, since images are read as grey")
        if self.other_seeds > self.seeds:
            raise ValueError(f"other_seeds ({self.other_seeds}) must not exceed seeds ({self.seeds})")
        return self
