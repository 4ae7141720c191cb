"""Random changes of a batch that move each image and its mask together."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from explsup.annotations import checked_masks


@dataclass(frozen=True, kw_only=True)
class Augment:
    """Each image gets its own draw from torch's global generator. The default is the RXD paper's flip alone."""

    flip: bool = True
    """Mirror left and right, half of the time."""
    degrees: float = 0.0
    """The largest turn, either way."""
    zoom: float = 1.0
    """The largest factor by which an image grows or shrinks."""
    shift: float = 0.0
    """The largest move, as a share of each side."""
    gamma: float = 1.0
    """Grey values are raised to a power from 1 / gamma to gamma."""

    def __post_init__(self) -> None:
        if not (0 <= self.degrees <= 180 and 0 <= self.shift <= 0.5 and min(self.zoom, self.gamma) >= 1):
            raise ValueError("degrees must be from 0 to 180, shift from 0 to 0.5, and zoom and gamma at least 1")

    def __call__(self, images: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        """Images (N x C x H x W, in [0, 1]) and masks (N x h x w, of any resolution). Borders are mirrored.

        An image stays where it is if the move would take away most of its mask, and so falsify its label.
        """
        masks = checked_masks(masks)
        if images.ndim != 4 or masks.ndim != 3 or len(masks) != len(images):
            raise ValueError(f"Give images of N x C x H x W and masks of N x h x w; got {images.shape}, {masks.shape}.")
        draws = (2 * torch.rand(6, len(images)) - 1).to(images.device)
        with torch.autocast(images.device.type, enabled=False):
            moves = self._moves(draws, aspect=images.shape[3] / images.shape[2])
            marked, unknown = _moved(torch.stack([masks.nan_to_num(), masks.isnan().float()], dim=1), moves).unbind(1)
            kept = marked.sum(dim=(1, 2)) * torch.linalg.det(moves[:, :, :2]).abs() >= masks.nansum(dim=(1, 2)) / 2
            moved_images = _moved(images.float(), moves).where(kept[:, None, None, None], images)
        moved_masks = marked.clamp(0, 1).masked_fill(unknown > 0.5, torch.nan).where(kept[:, None, None], masks)
        if self.gamma > 1:
            moved_images = moved_images.clamp(0, 1) ** (self.gamma ** draws[5])[:, None, None, None]
        return moved_images, moved_masks

    def _moves(self, draws: Tensor, aspect: float) -> Tensor:
        """N x 2 x 3, from the place in the result to the place in the original."""
        mirror = torch.where((draws[0] < 0) & self.flip, -1, 1)
        angle, scale = math.radians(self.degrees) * draws[1], self.zoom ** draws[2]
        cos, sin = scale * angle.cos(), scale * angle.sin()
        across, down = 2 * self.shift * draws[3:5]
        entries = [mirror * cos, -sin / aspect, across, mirror * sin * aspect, cos, down]
        return torch.stack(entries, dim=1).reshape(-1, 2, 3)


def _moved(planes: Tensor, moves: Tensor) -> Tensor:
    grid = functional.affine_grid(moves, list(planes.shape), align_corners=False)
    return functional.grid_sample(planes, grid, padding_mode="reflection", align_corners=False)
