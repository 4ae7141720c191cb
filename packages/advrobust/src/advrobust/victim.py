"""What is attacked: a model, how it decides, and what an attacker would maximise."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field

import torch
from torch import Tensor, nn

from radcore.decisions import class_logits

Surrogate = Callable[[Tensor, Tensor, Tensor], Tensor]
"""From logits, labels and the clean images' logits to one loss per image, which rises towards a wrong decision."""


def log_odds_of_error(logits: Tensor, labels: Tensor, _clean_logits: Tensor) -> Tensor:
    """Cross-entropy is the softplus of this: its gradient points the same way, but vanishes for a confident model."""
    if labels.ndim == 2:
        return (logits * (1 - 2 * labels)).masked_fill(labels < 0, torch.finfo(logits.dtype).min).logsumexp(dim=1)
    logits, true = class_logits(logits), labels[:, None]
    return logits.scatter(1, true, -torch.inf).logsumexp(dim=1) - logits.gather(1, true)[:, 0]


def misjudged(decisions: Tensor, labels: Tensor) -> Tensor:
    """Whether each image's decision differs from a known label."""
    return ((decisions != labels) & (labels >= 0)).reshape(len(labels), -1).any(dim=1)


@dataclass(frozen=True)
class Victim:
    """A `model` from images in [0, 1] to logits. Every function that takes a victim also takes a bare model."""

    model: nn.Module
    _: KW_ONLY
    decide: Callable[[Tensor], Tensor] | None = None
    """The real decision, from the logits. By default the model's own `decide(images)` if it has one, else the
    largest logit (for one logit or many labels, its sign)."""
    losses: Mapping[str, Surrogate] = field(default_factory=lambda: {"log odds": log_odds_of_error})
    """White-box attacks try each and keep the stronger image by image. Black-box attacks score by the first."""
    multilabel: bool = False
    classes: Sequence[str] | None = None
    """Names of the classes or labels, for the tables."""

    def __post_init__(self) -> None:
        if not isinstance(self.model, nn.Module):
            raise TypeError(f"The model must be a torch.nn.Module, not {type(self.model).__name__}.")
        if not self.losses:
            raise ValueError("A victim needs at least one loss.")
