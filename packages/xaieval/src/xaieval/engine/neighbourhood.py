"""The local data set of LIME and BayLIME: a model's answers as superpixels are hidden."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from radcore.bootstrap import Floats
from xaieval.engine.network import Network


class Neighbourhood(NamedTuple):
    shown: Floats
    """Samples x superpixels, 1 where the superpixel is shown."""
    probabilities: Floats
    weights: Floats


def sample_neighbourhood(
    network: Network, image: Tensor, hidden: Tensor, segments: Tensor, target: int, samples: int, kernel_width: float
) -> Neighbourhood:
    """Show each superpixel with probability 1/2; the first sample is the whole image."""
    shown = torch.rand(samples, int(segments.max()) + 1) < 0.5
    shown[0] = True
    answers = [
        network.log_probability(torch.where(part[:, segments][:, None], image, hidden), target)
        for part in shown.to(image.device).split(network.batch_size)
    ]
    design = shown.double().numpy()
    cosine_distance = 1 - np.sqrt(design.mean(axis=1))
    weights = np.exp(-0.5 * (cosine_distance / kernel_width) ** 2)
    return Neighbourhood(design, torch.cat(answers).exp().numpy(), weights)
