"""The default loss: a smooth form of the overlap by which maps are judged."""

from torch import Tensor
from torch.nn import functional

from explsup.loss import TINY, ExplanationLoss, has_region, mean_over

_LEAK = 0.2  # in place of Grad-CAM's ReLU, so that a negative cell keeps a gradient


class Overlap(ExplanationLoss):
    """Dice loss and cross-entropy between the mask and the pixels where the enlarged map passes half of its peak.

    It works at the mask's resolution, so a map can learn to place a lesion within a cell. A peak counts as at least
    `least_peak` logits. A weak map therefore marks nothing, and an empty mask teaches the model to find no evidence.
    `slope` sharpens the step at half of the peak, and `pixel_weight` weighs the cross-entropy.
    """

    def __init__(self, *, slope: float = 10.0, least_peak: float = 4.0, pixel_weight: float = 5.0) -> None:
        super().__init__()
        if not (slope > 0 and least_peak > 0 and pixel_weight >= 0):
            raise ValueError("slope and least_peak must be above 0, and pixel_weight not below it.")
        self.slope, self.least_peak, self.pixel_weight = slope, least_peak, pixel_weight

    def measure(self, maps: Tensor, masks: Tensor, weights: Tensor) -> Tensor:
        known, inside = masks.isfinite().float(), masks.nan_to_num()
        cells = functional.leaky_relu(maps * maps.shape[1:].numel(), _LEAK)  # the logit, were all cells like this one
        evidence = functional.interpolate(cells[:, None], masks.shape[1:], mode="bilinear")[:, 0]
        peak = evidence.amax(dim=(1, 2), keepdim=True).clamp(min=self.least_peak)
        odds = self.slope * (evidence / peak - 0.5)
        marked = odds.sigmoid() * known
        both, either = (part.sum(dim=(1, 2), keepdim=True) for part in (marked * inside, marked + inside))
        dice = mean_over(1 - 2 * both / either.clamp(min=TINY), has_region(inside), weights)
        errors = functional.binary_cross_entropy_with_logits(odds, inside, reduction="none")
        return dice + self.pixel_weight * mean_over(errors, known, weights)
