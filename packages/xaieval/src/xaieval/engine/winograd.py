"""Frozen 3 x 3 convolutions by Winograd's F(4 x 4, 3 x 3), in float32 (Lavin and Gray, 2016).

A 4 x 4 tile of output takes 36 products per channel pair instead of 144. Going to and from tiles is a sparse
weighted sum of channel vectors, which `embedding_bag` does without padding or copying the feature map.
"""

from functools import cached_property, lru_cache, partial

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional

from xaieval.engine.linear import Map, WithTranspose

_INPUT = np.array(
    [
        [4, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ]
)
_KERNEL = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
_OUTPUT = np.array([[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]])
_CONSTANT_TERM = 7  # product (1, 1) reaches all 16 outputs with weight 1, so the bias goes there

_MIN_CHANNELS = 32
_MIN_TILES = 12  # with fewer, reading the four times larger kernels costs more than is saved
_VALUES_PER_PASS = 1_000_000  # keeps the tiles in cache


class WinogradConv(nn.Module):
    """Stands in for a frozen `nn.Conv2d` that `suits`."""

    def __init__(self, conv: nn.Conv2d) -> None:
        super().__init__()
        self.conv = conv

    @staticmethod
    def suits(conv: nn.Conv2d) -> bool:
        plain = (conv.kernel_size, conv.stride, conv.dilation, conv.groups) == ((3, 3), (1, 1), (1, 1), 1)
        wide = min(conv.in_channels, conv.out_channels) >= _MIN_CHANNELS
        return plain and wide and conv.padding in ((0, 0), (1, 1))

    def forward(self, features: Tensor) -> Tensor:
        count, _, height, width = features.shape
        tiles = _tiles(height) * _tiles(width)
        if count * tiles < _MIN_TILES or height * width < 6 * tiles:
            return self.conv(features)
        padding = int(self.conv.padding[0])
        return WithTranspose.apply(
            features,
            lambda values: _convolve(values, self._kernels, padding, self.conv.bias),
            lambda gradient: _convolve(gradient, self._transposed_kernels, 2 - padding, None),
        )

    @cached_property
    def _kernels(self) -> Tensor:
        return _transform_kernels(self.conv.weight)

    @cached_property
    def _transposed_kernels(self) -> Tensor:
        return _transform_kernels(self.conv.weight.transpose(0, 1).flip(2, 3))


def _tiles(length: int) -> int:
    return -(-length // 4)


def _transform_kernels(weight: Tensor) -> Tensor:
    """Out x in x 3 x 3 to 36 x in x out."""
    transform = torch.from_numpy(np.kron(_KERNEL, _KERNEL)).to(weight)
    return (transform @ weight.permute(2, 3, 1, 0).reshape(9, -1)).view(36, weight.shape[1], weight.shape[0])


def _convolve(features: Tensor, kernels: Tensor, padding: int, bias: Tensor | None) -> Tensor:
    _, channels, height, width = features.shape
    outputs = kernels.shape[2]
    values_per_image = 36 * _tiles(height) * _tiles(width) * max(channels, outputs)
    parts = []
    for part in features.permute(0, 2, 3, 1).split(max(1, max(_VALUES_PER_PASS, kernels.numel()) // values_per_image)):
        rows_in, columns_in, columns_out, rows_out = _transforms(len(part), height, width, padding)
        tiles = columns_in(rows_in(part.contiguous().view(-1, channels)))
        products = torch.bmm(tiles.view(-1, 36, channels).transpose(0, 1), kernels)
        if bias is not None:
            products[_CONSTANT_TERM] += bias
        parts.append(rows_out(columns_out(products.view(-1, outputs))))
    joined = torch.cat(parts) if len(parts) > 1 else parts[0]
    return joined.view(-1, height + 2 * padding - 2, width + 2 * padding - 2, outputs).permute(0, 3, 1, 2)


@lru_cache(maxsize=64)
def _transforms(count: int, height: int, width: int, padding: int) -> tuple[Map, Map, Map, Map]:
    """The four one-dimensional passes, over rows that each hold one position's channels."""
    (rows_in, rows_out), (columns_in, columns_out) = _axis(height, padding), _axis(width, padding)
    lines = sparse.eye(count * rows_in.shape[0])
    positions = np.arange(lines.shape[0] * columns_in.shape[0]).reshape(count, -1, 6, columns_in.shape[0] // 6, 6)
    by_tile, by_product = positions.transpose(0, 1, 3, 2, 4).ravel(), positions.transpose(2, 4, 0, 1, 3).ravel()
    images = sparse.eye(count)
    return (
        _row_mixer(sparse.kron(sparse.kron(images, rows_in, "csr"), sparse.eye(width), "csr")),
        _row_mixer(sparse.kron(lines, columns_in, "csr")[by_tile]),
        _row_mixer(sparse.kron(lines, columns_out, "csr")[:, by_product]),
        _row_mixer(sparse.kron(sparse.kron(images, rows_out, "csr"), sparse.eye(columns_out.shape[0]), "csr")),
    )


def _axis(length: int, padding: int) -> tuple[sparse.csr_matrix, sparse.csr_matrix]:
    """Along one axis, the matrices from positions to tiles and from tiles to output positions."""
    output_length = length + 2 * padding - 2
    tiles = _tiles(output_length)
    to_tiles = np.zeros((6 * tiles, 4 * tiles + 2))
    for tile in range(tiles):
        to_tiles[6 * tile : 6 * tile + 6, 4 * tile : 4 * tile + 6] = _INPUT
    from_tiles = np.kron(np.eye(tiles), _OUTPUT)
    return sparse.csr_matrix(to_tiles[:, padding : padding + length]), sparse.csr_matrix(from_tiles[:output_length])


def _row_mixer(matrix: sparse.csr_matrix) -> Map:
    """Left multiplication by a sparse matrix."""
    return partial(
        functional.embedding_bag,
        torch.from_numpy(matrix.indices).int(),
        offsets=torch.from_numpy(matrix.indptr).int(),
        per_sample_weights=torch.from_numpy(matrix.data).float(),
        mode="sum",
        include_last_offset=True,
    )
