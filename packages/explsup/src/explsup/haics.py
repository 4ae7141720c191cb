"""HAICS (Shen et al., 2021)."""

from torch import Tensor
from torch.nn import functional

from explsup.annotations import to_cells
from explsup.loss import ExplanationLoss, by_range, has_region, mean_over

_MARGIN = 1e-3  # the ends of a scaled map are exactly 0 and 1, where the loss has no bound


class Haics(ExplanationLoss):
    """Binary cross-entropy between the scaled map and the mask, on the annotated cells."""

    def measure(self, maps: Tensor, masks: Tensor, weights: Tensor) -> Tensor:
        inside, known = to_cells(masks, (maps.shape[1], maps.shape[2]))
        shares = _MARGIN + (1 - 2 * _MARGIN) * by_range(maps)
        errors = functional.binary_cross_entropy_with_logits(shares.logit(), inside, reduction="none")
        return mean_over(errors, known * has_region(inside), weights)
