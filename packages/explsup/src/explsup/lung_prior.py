"""Where the lungs usually lie in an upright frontal chest radiograph that fills its frame."""

import torch
from torch import Tensor

# Shares of the image, fitted to 34 adults' lung masks and then made a sixth wider and taller, to hold most lungs.
_OFF_CENTRE, _LEVEL = 0.215, 0.45
_HALF_WIDTH, _HALF_HEIGHT = 0.2, 0.36
_LEAN = 0.15
_SOFTNESS = 0.08


def lung_prior(height: int, width: int, device: torch.device | None = None) -> Tensor:
    """Two soft ellipses, `height` x `width`, from 0 to 1. It is symmetric, so it also fits flipped images.

    It looks at no image: it does not fit a lateral view, or a chest that is turned or far off centre.
    """
    rows, columns = ((torch.arange(side, device=device) + 0.5) / side for side in (height, width))
    down = rows[:, None] - _LEVEL
    across = (columns - 0.5).abs() - _OFF_CENTRE - _LEAN * down
    return torch.sigmoid((1 - torch.hypot(across / _HALF_WIDTH, down / _HALF_HEIGHT)) / _SOFTNESS)
