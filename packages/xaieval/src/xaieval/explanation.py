"""What every explainer returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import torch
from torch import Tensor

PERCENTILES = (5, 25, 50, 75, 95)


@dataclass(frozen=True, eq=False)
class Explanation:
    """Maps (N x H x W) in which a higher value is more evidence for the image's target class."""

    maps: Tensor
    targets: Tensor
    uncertainty: Tensor | None = None
    """N x H x W, in the maps' units, from the methods that estimate it."""
    percentiles: Mapping[int, Tensor] = field(default_factory=dict)
    """The maps at each of `PERCENTILES`, from the methods that draw a sample of maps."""

    @classmethod
    def from_samples(cls, samples: Tensor, targets: Tensor, maps: Tensor | None = None) -> Self:
        """From S x N x H x W: the median unless `maps` is given, and the width from the 5th to the 95th percentile."""
        levels = torch.from_numpy(np.percentile(samples.detach().cpu().numpy(), PERCENTILES, axis=0)).to(samples)
        percentiles = dict(zip(PERCENTILES, levels, strict=True))
        return cls(percentiles[50] if maps is None else maps, targets, percentiles[95] - percentiles[5], percentiles)

    @classmethod
    def join(cls, parts: Sequence[Self], device: torch.device | str | None = None) -> Self:
        """One explanation of all the parts' images, in order."""
        uncertainties = [part.uncertainty for part in parts if part.uncertainty is not None]

        def joined(tensors: list[Tensor]) -> Tensor:
            return torch.cat([tensor.detach().to(device) for tensor in tensors])

        return cls(
            joined([part.maps for part in parts]),
            joined([part.targets for part in parts]),
            joined(uncertainties) if uncertainties else None,
            {level: joined([part.percentiles[level] for part in parts]) for level in parts[0].percentiles},
        )
