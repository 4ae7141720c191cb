"""Dense layers that are written as convolutions, as in timm's VGG."""

from torch import Tensor, nn
from torch.nn import functional

_MIN_WEIGHTS = 2**22


class DenseConv(nn.Module):
    """Stands in for a frozen `nn.Conv2d` that `suits`.

    Where the kernel covers the whole input it is one matrix product, which spares reordering the weights at each call.
    """

    def __init__(self, conv: nn.Conv2d) -> None:
        super().__init__()
        self.conv = conv

    @staticmethod
    def suits(conv: nn.Conv2d) -> bool:
        plain = (conv.padding, conv.dilation, conv.groups) == ((0, 0), (1, 1), 1)
        return plain and conv.weight.numel() >= _MIN_WEIGHTS

    def forward(self, features: Tensor) -> Tensor:
        if features.shape[2:] != self.conv.kernel_size:
            return self.conv(features)
        inputs, weights = (values.permute(0, 2, 3, 1).flatten(1) for values in (features, self.conv.weight))
        return functional.linear(inputs, weights, self.conv.bias)[:, :, None, None]
