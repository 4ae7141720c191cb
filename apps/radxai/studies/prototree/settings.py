"""The settings of the prototype-tree study. `presets.toml` holds their values."""

from typing import Literal, Self

from pydantic import Field, PositiveInt, model_validator

from prototrees.hardening import MAX_SHARPNESS, SHARPNESS
from raddata import Preprocessing
from raddata.cohort import Uncertain
from radtrain import Architecture, Schedule
from radxai.settings import NameOrPath, StudySettings

Complexity = Literal[1, 3, 7, 15, 31, 63, 127]


class Settings(StudySettings):
    phantoms: int = Field(ge=40, le=99_999)
    """How many images to generate without `--data`."""
    findings: tuple[str, ...] = ()
    finding_count: PositiveInt
    """Without `findings`, how many to take: effusion, cardiomegaly and atelectasis, and then the commonest."""
    runs: int = Field(1, ge=1, le=100)
    split: str = ""
    uncertain: Uncertain = "exclude"

    network: Architecture
    weights: NameOrPath = "hub"
    training: Schedule
    training_crop: float = Field(1, ge=0.5, le=1)
    flip_and_warp: bool = False

    complexities: tuple[Complexity, ...] = Field((1, 3, 7, 15, 31), min_length=1)
    headline_complexity: Complexity = 15
    tree_backbone: Literal["baseline", "own"] = "baseline"
    """Trees read the frozen backbone of their finding's baseline, or each trains its own from `weights`."""
    tree_training: Schedule
    dimensions: int = Field(256, ge=2, le=4096)
    sharpness: float = Field(SHARPNESS, ge=1, le=MAX_SHARPNESS)

    @property
    def preprocessing(self) -> Preprocessing:
        return Preprocessing(self.network.size)

    @property
    def pictured(self) -> list[int]:
        """The complexities that are drawn: that of the paper's Figure 9, and the headline's."""
        return sorted({3, self.headline_complexity} & set(self.complexities))

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.network.channels != 1:
            raise ValueError("network.channels must be 1, since images are read as grey")
        if list(self.complexities) != sorted(set(self.complexities)):
            raise ValueError("complexities must rise")
        if self.headline_complexity not in self.complexities:
            raise ValueError(f"headline_complexity is {self.headline_complexity}, and must be one of complexities")
        if self.flip_and_warp and self.network.frozen_through:
            raise ValueError("flip_and_warp needs images, so network.frozen_through must be empty")
        return self
