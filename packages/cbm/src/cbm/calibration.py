"""Platt scaling (Platt, 1999) that never reverses a ranking."""

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

_LEAST_SLOPE = 0.01


def score_logits(scores: Tensor) -> Tensor:
    """The logits of float32 probabilities, finite also where those have rounded to 0 or 1."""
    return scores.float().clamp(1e-30, 1 - 2**-24).logit()


def platt_scaling(logits: NDArray[np.float32], truth: NDArray[np.float32]) -> tuple[float, float]:
    """The slope and shift for one concept's logits; (1, 0) without both present (1) and absent (0) cases."""
    from scipy.optimize import minimize

    present, absent = (truth == 1).sum(), (truth == 0).sum()
    if not (present and absent):
        return 1.0, 0.0
    known = logits[truth >= 0].astype(np.float64)
    # Platt's softened targets keep the slope finite when the few cases separate perfectly.
    targets = np.where(truth[truth >= 0] == 1, (present + 1) / (present + 2), 1 / (absent + 2))

    def log_loss(line: NDArray[np.float64]) -> float:
        scaled = line[0] * known + line[1]
        return float((np.logaddexp(0, scaled) - targets * scaled).sum())

    slope, shift = minimize(log_loss, [1, 0], bounds=[(_LEAST_SLOPE, None), (None, None)]).x
    return float(slope), float(shift)
