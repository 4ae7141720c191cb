"""The concept network's loss."""

import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.nn import functional


class BalancedConceptLoss(nn.Module):
    """Binary cross-entropy in which each concept's present and absent training cases weigh the same in total.

    Targets are 1 or 0; -1 (uncertain) adds nothing. `importance` weighs the concepts against each other.
    """

    positive_weight: Tensor
    importance: Tensor

    def __init__(self, training_concepts: ArrayLike, importance: ArrayLike | None = None) -> None:
        super().__init__()
        concepts = torch.as_tensor(training_concepts)
        present, absent = ((concepts == value).sum(dim=0).clamp(min=1) for value in (1, 0))
        weights = torch.ones(concepts.shape[1]) if importance is None else torch.as_tensor(importance).float()
        self.register_buffer("positive_weight", absent / present)
        self.register_buffer("importance", weights / weights.mean())

    @property
    def prior_logits(self) -> Tensor:
        """Added to the trained logits, these undo the balancing, so scores reflect how common each concept is."""
        return -self.positive_weight.log()

    def forward(self, logits: Tensor, concepts: Tensor) -> Tensor:
        targets = concepts.float()
        weight = (targets >= 0) * self.importance.to(logits.device)
        return functional.binary_cross_entropy_with_logits(
            logits.float(), targets.clamp(min=0), weight, pos_weight=self.positive_weight.to(logits.device)
        )
