"""The explanation model of CXPlain: a small U-Net from an image to a distribution over its blocks."""

import copy
import math

import torch
from torch import Tensor, nn
from torch.nn import functional

_WIDTH = 16
_BATCH_SIZE = 16
_LEARNING_RATE = 3e-3


class BlockModel(nn.Module):
    """Images to the log of each block's share (N x rows x columns)."""

    def __init__(self, references: Tensor, grid: torch.Size) -> None:
        super().__init__()
        self.grid = grid
        self.mean, self.spread = float(references.mean()), float(references.std()) or 1.0
        self.fine = nn.Sequential(_stage(references.shape[1], _WIDTH, 2), _stage(_WIDTH, _WIDTH, 2))
        self.coarse = nn.Sequential(_stage(_WIDTH, _WIDTH, 2), _stage(_WIDTH, _WIDTH, 1))
        self.head = nn.Sequential(_stage(2 * _WIDTH, _WIDTH, 1), nn.Conv2d(_WIDTH, 1, 1))

    def shrink(self, images: Tensor) -> Tensor:
        """To four pixels a block, which is all that the network looks at."""
        return functional.adaptive_avg_pool2d(images, (4 * self.grid[0], 4 * self.grid[1]))

    def forward(self, images: Tensor) -> Tensor:
        fine = self.fine((self.shrink(images) - self.mean) / self.spread)
        context = functional.interpolate(self.coarse(fine), self.grid, mode="bilinear")
        return self.head(torch.cat([fine, context], dim=1)).flatten(1).log_softmax(dim=1).view(-1, *self.grid)


def fit_on_resample(references: Tensor, shares: Tensor, epochs: int, patience: int) -> BlockModel:
    """Minimise the KL divergence on a bootstrap resample, and keep the epoch that is best on the images left out."""
    model = BlockModel(references, shares.shape[1:]).to(references.device)
    images = model.shrink(references)
    drawn = torch.randint(len(images), (len(images),))
    left_out = drawn.bincount(minlength=len(images)) == 0
    validation = left_out if left_out.any() else drawn
    optimiser = torch.optim.Adam(model.parameters(), _LEARNING_RATE)

    def divergence(cases: Tensor) -> Tensor:
        return functional.kl_div(model(images[cases]), shares[cases], reduction="batchmean")

    best_loss, best_epoch, best_weights = math.inf, 0, model.state_dict()
    for epoch in range(epochs):
        for batch in drawn[torch.randperm(len(drawn))].split(_BATCH_SIZE):
            optimiser.zero_grad()
            divergence(batch).backward()
            optimiser.step()
        with torch.no_grad():
            loss = float(divergence(validation))
        if loss < best_loss:
            best_loss, best_epoch, best_weights = loss, epoch, copy.deepcopy(model.state_dict())
        elif epoch - best_epoch >= patience:
            break
    model.load_state_dict(best_weights)
    return model.requires_grad_(False)


def _stage(inputs: int, outputs: int, stride: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, stride, padding=1), nn.LeakyReLU(0.1))
