"""Supervised training as an objective."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn import functional
from torchvision.transforms.v2 import RandomCrop

from radcore.decisions import class_logits
from radtrain.examples import Batch
from radtrain.network import Network

Loss = Callable[[Tensor, Tensor], Tensor]
"""From logits and targets to a number."""

_HEAD_WEIGHTS = {"main": 1.0, "auxiliary": 0.4}


@dataclass(frozen=True)
class Supervised:
    """The loss of each of the network's heads on a batch of `images` and `targets`."""

    network: Network
    loss: Loss
    crop: float = 1.0
    """Train on random crops with this share of each side. It serves images and cached feature maps alike."""

    def __call__(self, batch: Batch) -> dict[str, Tensor]:
        logits = self.network.all_logits(cropped(batch, self.crop)["images"])
        return {head: _HEAD_WEIGHTS[head] * self.loss(values, batch["targets"]) for head, values in logits.items()}


def cropped(batch: Batch, share: float) -> Batch:
    """The batch with its `images` in float32, cut at random to this share of each side."""
    inputs = batch["images"]
    if share < 1:
        inputs = RandomCrop([round(side * share) for side in inputs.shape[2:]])(inputs)
    return batch | {"images": inputs.float().contiguous(memory_format=torch.channels_last)}


def balanced_class_weights(training_labels: ArrayLike) -> Tensor:
    """A weight for each class, such that every class weighs the same in total."""
    counts = torch.as_tensor(training_labels).bincount()
    return counts.sum() / (len(counts) * counts.clamp(min=1))


def balanced_cross_entropy(training_labels: ArrayLike) -> Loss:
    """Cross-entropy, on one logit or one per class, with `balanced_class_weights`."""
    weights = balanced_class_weights(training_labels)

    def loss(logits: Tensor, labels: Tensor) -> Tensor:
        per_case = functional.cross_entropy(class_logits(logits.float()), labels, reduction="none")
        return (per_case * weights.to(logits.device)[labels]).mean()

    return loss
