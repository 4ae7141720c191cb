"""A plain classifier with its class names and operating point."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from radcore.decisions import decide, probabilities
from radcore.modes import evaluating
from radcore.thresholds import best_f1_threshold


class Classifier(nn.Module):
    """Any `network` from images to logits. Of two classes, the second is chosen above `threshold`."""

    def __init__(self, network: nn.Module, classes: Sequence[str], threshold: float = 0.5) -> None:
        super().__init__()
        self.network, self.classes, self.threshold = network, tuple(classes), threshold

    @property
    def config(self) -> dict[str, Any]:
        """What `from_config` needs, as JSON values."""
        return {"classes": list(self.classes), "threshold": self.threshold}

    @classmethod
    def from_config(cls, network: nn.Module, config: Mapping[str, Any]) -> Self:
        """A model of the saved shape, ready for `load_state_dict`."""
        return cls(network, config["classes"], config["threshold"])

    def forward(self, images: Tensor) -> Tensor:
        return self.network(images)

    def choose_threshold(self, validation_logits: Tensor, validation_labels: ArrayLike) -> None:
        """With two classes, take the threshold with the best F1."""
        if len(self.classes) == 2:
            self.threshold = best_f1_threshold(validation_labels, probabilities(validation_logits)[:, 1].cpu())

    def decide_from_logits(self, logits: Tensor) -> Tensor:
        """The class of each row of logits."""
        return (probabilities(logits)[:, 1] > self.threshold).long() if len(self.classes) == 2 else decide(logits)

    def decide(self, images: Tensor) -> Tensor:
        """The class of each image."""
        with evaluating(self), torch.no_grad():
            return self.decide_from_logits(self(images))
