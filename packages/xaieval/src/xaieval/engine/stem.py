"""A faster input gradient for a network's first, strided convolution."""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from xaieval.engine.linear import WithTranspose

_MAX_CHANNELS = 4


class StemConv(nn.Module):
    """Stands in for a frozen `nn.Conv2d` that `suits`.

    A gradient with one or three channels leaves most of a vector register empty. Treating each of the
    stride x stride pixel phases as a channel of its own fills it.
    """

    def __init__(self, conv: nn.Conv2d) -> None:
        super().__init__()
        self.conv = conv
        stride = conv.stride[0]
        height, width = conv.kernel_size
        phases = functional.pixel_unshuffle(
            functional.pad(conv.weight, (0, -width % stride, 0, -height % stride)), stride
        )
        self.transposed = phases.transpose(0, 1).flip(2, 3).contiguous(memory_format=torch.channels_last)

    @staticmethod
    def suits(conv: nn.Conv2d) -> bool:
        plain = conv.dilation == (1, 1) and conv.groups == 1 and not isinstance(conv.padding, str)
        return plain and conv.in_channels <= _MAX_CHANNELS and conv.stride[0] == conv.stride[1] > 1

    def forward(self, images: Tensor) -> Tensor:
        return WithTranspose.apply(images, self.conv, partial(self._input_gradient, *images.shape[2:]))

    def _input_gradient(self, height: int, width: int, gradient: Tensor) -> Tensor:
        phases = functional.conv2d(gradient, self.transposed, padding=[side - 1 for side in self.transposed.shape[2:]])
        padded = functional.pixel_shuffle(phases, self.conv.stride[0])
        top, left = map(int, self.conv.padding)
        return functional.pad(padded, (-left, left + width - padded.shape[3], -top, top + height - padded.shape[2]))
