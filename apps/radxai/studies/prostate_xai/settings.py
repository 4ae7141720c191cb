"""The settings of the prostate study. `presets.toml` holds their values."""

from typing import Annotated, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from radtrain import Schedule
from radxai.lesions import LesionSettings
from radxai.settings import NameOrPath, Section

Draws = Annotated[int, Field(ge=2)]


class Grid(Section):
    """One model is trained for each combination."""

    learning_rate: tuple[PositiveFloat, ...] = Field(min_length=1)
    dropout: tuple[Annotated[float, Field(gt=0, lt=1)], ...] = Field(min_length=1)
    """Above 0, because B-LRP samples networks by dropout."""


class Effort(Section):
    """How many samples, steps or references each explainer takes."""

    shap: Draws = 100
    integrated_gradients: Draws = 50
    smoothgrad: Draws = 50
    cxplain: Draws = 200
    cxplain_block: PositiveInt = 8
    distdeepshap: Draws = 100
    blrp: Draws = 100
    baylime: Draws = 1000
    baylime_segments: Draws = 150


class Settings(LesionSettings):
    weights: NameOrPath = "hub"
    training: Schedule
    training_crop: float = Field(1, ge=0.5, le=1)
    grid: Grid

    explained: PositiveInt
    """The most test images with a lesion on which the explainers are measured."""
    examples: int = Field(4, ge=1, le=30)
    """How many of those are pictured."""
    effort: Effort = Effort()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.network.channels != 1:
            raise ValueError("network.channels must be 1, since images are read as grey")
        if self.network.pooling != "mean":
            raise ValueError("network.pooling must be 'mean', since DeepLIFT has no rule for the other")
        if self.network.dropout or self.training.learning_rate != Schedule.learning_rate:
            raise ValueError("dropout and learning_rate are searched, so list their values under [grid]")
        return self
