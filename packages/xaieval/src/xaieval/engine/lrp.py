"""Layer-wise relevance propagation under Monte Carlo dropout, with the composite rules of Montavon et al. (2019).

Relevance is carried as activation x gradient. Plain backpropagation is then LRP-0, which serves dense layers, sums,
concatenations and unfolded batch norms; convolutions and max pooling are given other gradients.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from xaieval.errors import NotApplicableError

_DROPOUTS = (functional.dropout, functional.dropout1d, functional.dropout2d)
_WITHOUT_RULE = frozenset(
    {"layer_norm", "group_norm", "instance_norm", "scaled_dot_product_attention", "multi_head_attention_forward"}
    | {"softmax", "sigmoid", "hardsigmoid", "tanh"}
)


class RelevanceSampler:
    """Draws relevance maps of one image (1 x C x H x W), each under its own dropout mask."""

    def __init__(self, network: nn.Module, image: Tensor, gamma: float, epsilon: float) -> None:
        self.network, self.image, self.gamma, self.epsilon = network, image, gamma, epsilon
        with torch.no_grad(), _Survey() as self.survey:
            network(torch.cat([torch.zeros_like(image), torch.ones_like(image)]))
        self.survey.check()

    def draw(self, target: int, count: int) -> Tensor:
        """Count x H x W."""
        with _Rules(self.survey, self.gamma, self.epsilon) as rules:
            scores = self.network(self.image.repeat(count, 1, 1, 1))[:, target]
        gradients = torch.autograd.grad(scores.sum(), rules.pixels)
        relevance = torch.stack([values.detach() * part for values, part in zip(rules.pixels, gradients, strict=True)])
        maps, size = relevance.sum(dim=(0, 2)), self.image.shape[2:]
        if maps.shape[1:] == size:
            return maps
        # The model resizes its input.
        return functional.interpolate(maps[:, None], size, mode="area")[:, 0] * maps[0].numel() / size.numel()


class _Survey(TorchFunctionMode):
    """From a pass over a black and a white image: the network's operations, and its first convolution's input range."""

    def __init__(self) -> None:
        super().__init__()
        self.extremes = torch.empty(0)
        self.convolutions = 0
        self.has_dropout = False
        self.without_rule: set[str] = set()

    def __torch_function__(
        self, func: Callable[..., Any], types: object, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        options = kwargs or {}
        if func is torch.conv2d:
            self.extremes = self.extremes if self.convolutions else args[0]
            self.convolutions += 1
        self.has_dropout |= func in _DROPOUTS and options["p"] > 0
        self.without_rule |= _WITHOUT_RULE & {getattr(func, "__name__", "")}
        return func(*args, **options)

    def check(self) -> None:
        if self.without_rule or not self.convolutions:
            found = ", ".join(sorted(self.without_rule)) or "no convolution"
            raise NotApplicableError(f"B-LRP has rules for convolutional ReLU networks; this model has {found}.")
        if not self.has_dropout:
            raise NotApplicableError(
                "B-LRP samples networks by dropout, and this model has none with a rate above 0, so all its "
                "percentiles would be equal. Train it with dropout, or use DistDeepSHAP or BayLIME."
            )


class _Rules(TorchFunctionMode):
    """Switches dropout on, and applies the bounded-input, gamma and epsilon rules by depth."""

    def __init__(self, survey: _Survey, gamma: float, epsilon: float) -> None:
        super().__init__()
        self.survey, self.gamma, self.epsilon = survey, gamma, epsilon
        self.depth = 0
        self.pixels: list[Tensor] = []

    def __torch_function__(
        self, func: Callable[..., Any], types: object, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        options = dict(kwargs or {})
        if func in _DROPOUTS:
            return func(*args, **options | {"training": True, "inplace": False})
        if func is torch.conv2d:
            return self._convolution(*args, **options)
        if func is functional.max_pool2d:
            return _max_pool(*args, **options)
        return func(*args, **options)

    def _convolution(
        self, inputs: Tensor, weight: Tensor, bias: Tensor | None = None, *rest: Any, **named: Any
    ) -> Tensor:
        def convolve(values: Tensor, kernel: Tensor, offset: Tensor | None = None) -> Tensor:
            return torch.conv2d(values, kernel, offset, *rest, **named)

        self.depth += 1
        if self.depth == 1:
            bounds = (bound.expand_as(inputs) for bound in self.survey.extremes.aminmax(dim=0))
            self.pixels = pixels, low, high = [values.detach().clone().requires_grad_() for values in (inputs, *bounds)]
            shares = convolve(pixels - low, weight.clamp(min=0)) + convolve(pixels - high, weight.clamp(max=0))
            return _in_proportion(convolve(inputs.detach(), weight, bias), shares)
        outputs = convolve(inputs, weight, bias)
        sign = outputs.detach().sign()
        if self.depth <= (self.survey.convolutions + 1) // 2:
            # Twice the contributions that have the output's sign: the gamma rule, valid for negative values too.
            agreeing = outputs + sign * convolve(inputs.abs(), weight.abs(), None if bias is None else bias.abs())
            return _in_proportion(outputs, outputs + self.gamma / 2 * agreeing)
        size = outputs.detach().square().mean(dim=(1, 2, 3), keepdim=True).sqrt()
        return _in_proportion(outputs, outputs + self.epsilon * size * sign)


def _max_pool(inputs: Tensor, kernel_size: Any, stride: Any = None, padding: Any = 0, **options: Any) -> Tensor:
    pooled = functional.max_pool2d(inputs.detach(), kernel_size, stride, padding, **options)
    return _in_proportion(
        pooled, functional.avg_pool2d(inputs.abs(), kernel_size, stride, padding, options["ceil_mode"])
    )


def _in_proportion(values: Tensor, shares: Tensor) -> Tensor:
    """`values`, whose relevance goes back in proportion to the terms that sum to `shares`."""
    values, total = values.detach(), shares.detach()
    return values + (shares - total) * torch.where(total.abs() > 1e-20, values / total, 0)
