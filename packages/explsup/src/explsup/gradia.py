"""GRADIA (Gao et al., 2022)."""

import torch
from torch import Tensor

from explsup.annotations import to_cells
from explsup.loss import ExplanationLoss, by_range, has_region, mean_over

# The weights of the prediction and attention losses, by whether the prediction is right and the attention sound.
_WEIGHTS = (((1.0, 1.0), (0.8, 0.2)), ((0.4, 1.6), (1.0, 0.0)))


class Gradia(ExplanationLoss):
    """The L1 distance between the scaled map and the mask, on the annotated cells."""

    def measure(self, maps: Tensor, masks: Tensor, weights: Tensor) -> Tensor:
        inside, known = to_cells(masks, (maps.shape[1], maps.shape[2]))
        return mean_over((by_range(maps) - inside).abs(), known * has_region(inside), weights)


def gradia_weights(correct: Tensor, reasonable: Tensor) -> tuple[Tensor, Tensor]:
    """Each image's weight in the prediction loss and in `Gradia`, from a review of the model's answer and map."""
    weights = torch.tensor(_WEIGHTS, device=correct.device)[correct.long(), reasonable.long()]
    return weights[:, 0], weights[:, 1]
