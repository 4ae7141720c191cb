"""Pre-training without labels, by restoring distorted images: Models Genesis (Zhou et al., 2021) in 2-D.

It is written from the method's description. The authors' own code has a non-commercial licence and a patent pending.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from radcore.modes import evaluating

_CURVE_POINTS = 256
_SHUFFLES = 2
_BOXES = 5


class Restoration(nn.Module):
    """A backbone with a small decoder. As an objective it takes a batch of `images`; afterwards keep the backbone.

    `example` is a batch of the images, on the backbone's device.
    """

    def __init__(self, backbone: nn.Module, example: Tensor, width: int = 32) -> None:
        super().__init__()
        with evaluating(backbone), torch.no_grad():
            depth, rows = backbone(example[:1]).shape[1:3]
        stride = -(-example.shape[2] // rows)
        self.backbone = backbone
        self.decoder = nn.Sequential(
            nn.Conv2d(depth, width, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(width, example.shape[1] * stride**2, 1),
            nn.PixelShuffle(stride),
            nn.Sigmoid(),
        ).to(example.device)

    def forward(self, images: Tensor) -> Tensor:
        return functional.interpolate(self.decoder(self.backbone(images)), images.shape[2:], mode="bilinear")

    def objective(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        """The mean squared error of the restored images."""
        distorted, originals = distort(batch["images"])
        return {"restoration": functional.mse_loss(self(distorted).float(), originals)}


def distort(images: Tensor) -> tuple[Tensor, Tensor]:
    """Distorted images and what they should be restored to. Both are flipped alike."""
    for axis in (2, 3):
        images = _sometimes(0.4, images.flip(axis), images)
    distorted = _sometimes(0.5, shuffle_locally(images), images)
    distorted = _sometimes(0.9, remap_intensity(distorted), distorted)
    painted = _sometimes(0.2, paint_in(distorted), paint_out(distorted))
    return _sometimes(0.9, painted, distorted), images


def shuffle_locally(images: Tensor) -> Tensor:
    """Shuffle the pixels within tiles of at most a tenth of each side, on two grids of random size and offset."""
    count, channels, height, width = images.shape
    for _ in range(_SHUFFLES):
        rows, columns = (_tiles(side, images.device) for side in (height, width))
        tiles = (rows[:, None] * (width + 1) + columns).flatten().double()
        drawn = (tiles + torch.rand(count, 1, len(tiles), device=images.device)).argsort(dim=2)
        sources = drawn[..., tiles.argsort().argsort()]
        images = images.flatten(2).gather(2, sources.expand(-1, channels, -1)).reshape(images.shape)
    return images


def remap_intensity(images: Tensor) -> Tensor:
    """Pass grey values through a random cubic Bézier curve from (0, 0) to (1, 1), inverted half of the time."""
    along = torch.linspace(0, 1, _CURVE_POINTS, device=images.device)
    first, second = torch.rand(2, 2, len(images), 1, device=images.device)
    before, after = 3 * along * (1 - along) * ((1 - along) * first + along * second) + along**3
    nearest = torch.searchsorted(before, images.flatten(1).float().contiguous()).clamp(max=_CURVE_POINTS - 1)
    remapped = after.gather(1, nearest).reshape(images.shape).clamp(0, 1)
    return _sometimes(0.5, 1 - remapped, remapped)


def paint_in(images: Tensor) -> Tensor:
    """Fill up to five boxes, of a sixth to a third of each side, with noise."""
    return torch.rand_like(images).where(_boxes(images, 1 / 6, 1 / 3), images)


def paint_out(images: Tensor) -> Tensor:
    """Fill all but up to five windows, of three to four sevenths of each side, with noise."""
    return images.where(_boxes(images, 3 / 7, 4 / 7), torch.rand_like(images))


def _tiles(side: int, device: torch.device) -> Tensor:
    """The number of the tile that each pixel along a side falls in."""
    length = int(torch.randint(1, max(side // 10, 1) + 1, ()))
    return (torch.arange(side, device=device) + int(torch.randint(length, ()))) // length


def _boxes(images: Tensor, shortest: float, longest: float) -> Tensor:
    """N x 1 x H x W: the union of one to five random boxes."""
    count, device = len(images), images.device
    spans = []
    for side in images.shape[2:]:
        length = side * (shortest + (longest - shortest) * torch.rand(count, _BOXES, 1, device=device))
        offset = torch.arange(side, device=device) + 0.5 - (side - length) * torch.rand_like(length)
        spans.append((offset >= 0) & (offset < length))
    used = torch.arange(_BOXES, device=device) <= torch.randint(_BOXES, (count, 1), device=device)
    return (spans[0][..., None] & spans[1][:, :, None] & used[..., None, None]).any(dim=1, keepdim=True)


def _sometimes(chance: float, changed: Tensor, unchanged: Tensor) -> Tensor:
    return changed.where(torch.rand(len(changed), 1, 1, 1, device=changed.device) < chance, unchanged)
