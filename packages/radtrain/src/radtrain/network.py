"""A backbone with a pooled linear head."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import torch
from torch import Tensor, nn

from radcore import InputError
from radcore.seeding import seeded
from radtrain.backbones import AUXILIARY_STAGE, HUB, feature_shape, make_backbone, stages_through

_SMALLEST_AUXILIARY_IMAGE = 299
_PEAK_SHARPNESS = 2.0


@dataclass(frozen=True)
class Architecture:
    """Everything but the weights."""

    backbone: str = "resnet18.tv_in1k"
    size: int = 224
    channels: int = 1
    last_stage: str = ""
    """Cut the backbone after this stage, for speed and a finer map. Empty keeps it whole."""
    frozen_through: str = ""
    """Leave the stages up to this one untrained, so their output can be cached. Empty trains all."""
    pooling: Literal["mean", "peak"] = "mean"
    """`peak` is a soft maximum over the map, so that a small lesion is not averaged away."""
    dropout: float = 0.0
    """The share of features that the head drops in training. Explainers that sample networks need some."""

    def __post_init__(self) -> None:
        if not 16 <= self.size <= 4096:
            raise ValueError("size must be from 16 to 4096 px")
        if not 0 <= self.dropout < 1:
            raise ValueError("dropout must be from 0 to under 1")


class PooledHead(nn.Module):
    """A linear score at each place of the feature map, pooled to one logit per output."""

    sharpness: Tensor

    def __init__(self, features: int, outputs: int, pooling: Literal["mean", "peak"], dropout: float = 0.0) -> None:
        super().__init__()
        self.dropout = nn.Dropout2d(dropout)
        self.linear, self.pooling = nn.Linear(features, outputs), pooling
        self.register_buffer("sharpness", torch.full((outputs,), _PEAK_SHARPNESS))
        nn.init.zeros_(self.linear.bias)
        nn.init.normal_(self.linear.weight, std=0.003)

    def cleared(self) -> Self:
        """This head, with what it learnt set to zero."""
        for parameter in self.parameters():
            nn.init.zeros_(parameter)
        return self

    def require_everywhere(self, outputs: Sequence[int]) -> None:
        """Pool these outputs by a soft minimum: an image is normal only if every place of it is."""
        self.sharpness[list(outputs)] = -_PEAK_SHARPNESS

    def maps(self, features: Tensor) -> Tensor:
        """The scores before pooling, `N x outputs x h x w`."""
        return self.linear(features.movedim(1, -1)).movedim(-1, 1)

    def forward(self, features: Tensor) -> Tensor:
        features = self.dropout(features)
        if self.pooling == "mean":
            return self.linear(features.mean(dim=(2, 3)))
        scores = self.maps(features).flatten(2).float() * self.sharpness[:, None]
        return (scores.logsumexp(dim=2) - math.log(scores.shape[2])) / self.sharpness


class Network(nn.Module):
    """Images in [0, 1] to logits. The first `frozen` stages of the backbone never train."""

    def __init__(
        self, backbone: nn.Sequential, head: PooledHead, auxiliary: nn.ModuleDict | None = None, frozen: int = 0
    ) -> None:
        super().__init__()
        self.backbone, self.head, self.auxiliary, self.frozen = backbone, head, auxiliary, frozen
        self.stem.requires_grad_(False).eval()

    @property
    def stem(self) -> nn.Module:
        """The frozen stages."""
        return self.backbone[: self.frozen]

    def after_stem(self) -> "Network":
        """The rest, which shares this network's weights and takes the stem's output."""
        rest = self.backbone[self.frozen :]
        assert isinstance(rest, nn.Sequential)
        return Network(rest, self.head, self.auxiliary)

    def unfreeze(self) -> Self:
        """Let every stage train."""
        self.frozen = 0
        return self.requires_grad_()

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.stem.eval()
        return self

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.backbone(images))

    def all_logits(self, images: Tensor) -> dict[str, Tensor]:
        """`main`, and `auxiliary` where there is such a head."""
        logits, features = {}, images
        for name, stage in self.backbone.named_children():
            features = stage(features)
            if self.auxiliary is not None and name == AUXILIARY_STAGE:
                logits["auxiliary"] = self.auxiliary["head"](self.auxiliary["body"](features))
        return {"main": self.head(features), **logits}


def build_network(architecture: Architecture, outputs: int, weights: str = HUB, seed: int = 0) -> Network:
    """A new network. `weights` is "hub", "random", or the path of the backbone's safetensors file or folder."""
    with seeded(seed):
        stages, branch = make_backbone(architecture.backbone, weights, architecture.channels)
        backbone = stages[: stages_through(stages, architecture.last_stage)] if architecture.last_stage else stages
        assert isinstance(backbone, nn.Sequential)
        frozen = stages_through(backbone, architecture.frozen_through) if architecture.frozen_through else 0
        features = feature_shape(backbone, architecture.channels, architecture.size)[0]
        auxiliary = None
        if branch is not None and AUXILIARY_STAGE in list(dict(backbone.named_children()))[frozen:-1]:
            if architecture.size < _SMALLEST_AUXILIARY_IMAGE:
                raise InputError(
                    f"InceptionV3's auxiliary head needs images of {_SMALLEST_AUXILIARY_IMAGE} px or more."
                )
            head = nn.Linear(branch.get_parameter("fc.weight").shape[1], outputs)
            branch.fc = nn.Identity()
            auxiliary = nn.ModuleDict({"body": branch, "head": head})
        pooled_head = PooledHead(features, outputs, architecture.pooling, architecture.dropout)
        network = Network(backbone, pooled_head, auxiliary, frozen)
    return network.to(memory_format=torch.channels_last).eval()
