"""Pre-training without labels: find round opacities that were inserted into patches of real radiographs.

A few hundred labelled lesions are too few to teach a network what a nodule looks like among ribs and vessels.
Inserted ones are unlimited, come with their place, and on patches cost a tenth of a whole image.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional
from torchvision.transforms.v2.functional import gaussian_blur

from radtrain.examples import Batch
from radtrain.network import Network

# Lengths are shares of the image's side.
_PATCH = 5 / 16
_RADII = (0.01, 0.08)
_TYPICAL_RADIUS = 0.02
_LOWEST_TOP = 0.57  # patches stop short of the abdomen
_INSERTED_SHARE = 0.6
_PRIOR_LOGIT = -3.0


@dataclass(frozen=True)
class InsertedLesions:
    """An objective on batches of `images`, for a network with one output, scored at each place of its map."""

    network: Network
    patches_per_image: int = 4

    def __call__(self, batch: Batch) -> dict[str, Tensor]:
        images = batch["images"]
        with torch.autocast(images.device.type, enabled=False):
            patches, masks = insert_lesions(_patches(images, self.patches_per_image), images.shape[-1])
            patches = (patches - 0.5) * _uniform(patches, 0.8, 1.25) + _uniform(patches, 0.42, 0.58)
        logits = self.network.head.maps(self.network.backbone(patches)).float() + _PRIOR_LOGIT
        cover = functional.adaptive_avg_pool2d(masks.float(), (logits.shape[2], logits.shape[3]))
        targets = cover / cover.amax(dim=(2, 3), keepdim=True).clamp(min=1e-6)
        return {"insertion": functional.binary_cross_entropy_with_logits(logits, targets)}


def insert_lesions(patches: Tensor, image_side: int) -> tuple[Tensor, Tensor]:
    """Add a lobulated opacity to most of the square patches, and give its mask. Larger ones are denser."""
    side = patches.shape[-1]
    steps = torch.arange(side, device=patches.device)
    radius = _uniform(patches, *map(math.log, _RADII)).exp()
    stretch = _uniform(patches, -0.22, 0.22).exp()
    down, across = (grid - side * _uniform(patches, 0.2, 0.8) for grid in (steps[:, None], steps))
    lobes = functional.interpolate(torch.randn(len(patches), 1, 10, 10, device=patches.device), side, mode="bicubic")
    distance = torch.hypot(down / stretch, across * stretch) / (radius * image_side)
    distance = distance * (1 + _uniform(patches, 0.03, 0.2) * lobes)
    thickness = gaussian_blur((1 - distance**2).clamp(min=0) ** _uniform(patches, 0.3, 1), [3, 3], [0.85, 0.85])
    thickness = thickness * (_uniform(patches, 0, 1) < _INSERTED_SHARE)
    density = (_uniform(patches, 0.12, 0.4) * (radius / _TYPICAL_RADIUS) ** 0.45).clamp(max=0.85)
    # Dark lung gains more brightness from the same tissue than the bright mediastinum does.
    return patches + (0.92 - patches).clamp(min=0.03) * thickness * density, thickness > 0.25


def _patches(images: Tensor, per_image: int) -> Tensor:
    full, side = images.shape[-1], round(images.shape[-1] * _PATCH)
    corners = (torch.rand(len(images) * per_image, 2) * torch.tensor([_LOWEST_TOP * full, full - side])).long().tolist()
    cuts = [images[at // per_image, :, top : top + side, left : left + side] for at, (top, left) in enumerate(corners)]
    return torch.stack(cuts)


def _uniform(batch: Tensor, low: float, high: float) -> Tensor:
    """One draw for each image of the batch."""
    return torch.empty(len(batch), 1, 1, 1, device=batch.device).uniform_(low, high)
