"""Captum's DeepLIFT for networks with in-place, reused or functional activations and overlapping max pooling.

Captum sees an activation only if it is a module that is called once, so each call is routed to a module of its own.
Its max-pooling rule loses relevance where windows overlap or follow an activation directly, so that rule is ours.
"""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from captum.attr import DeepLift
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from xaieval.errors import NotApplicableError

_ELEMENTWISE = frozenset(
    {"relu", "relu6", "leaky_relu", "prelu", "elu", "celu", "selu", "gelu", "silu", "mish", "softplus"}
    | {"sigmoid", "tanh", "hardtanh", "hardswish", "hardsigmoid"}
)
_TOLERANCE = 0.01


class Rescale(nn.Module):
    """DeepLIFT's rescale rule over a network of class scores."""

    def __init__(self, network: nn.Module, example: Tensor) -> None:
        super().__init__()
        self.run = network.__call__  # not a submodule, so that Captum hooks only the sites
        self.sites = nn.ModuleList()
        self.scores = torch.empty(0)
        with torch.no_grad():
            self(example.repeat(2, 1, 1, 1))

    def forward(self, images: Tensor) -> Tensor:
        with _Router(self.sites):
            scores = self.run(images)
        self.scores = scores.detach()
        return scores

    def attribute(self, images: Tensor, references: Tensor, targets: Tensor) -> Tensor:
        """Maps (N x H x W) that each sum to the image's score less its reference's."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Setting forward, backward hooks")
            maps = DeepLift(self).attribute(images.clone().requires_grad_(), references, targets.tolist())
        maps = maps.detach().sum(dim=1)
        scores, reference_scores = self.scores.gather(1, targets.repeat(2)[:, None]).view(2, -1)
        change, explained = scores - reference_scores, maps.sum(dim=(1, 2))
        rounding = 1e-4 * (maps.abs().sum(dim=(1, 2)) + scores.abs())
        incomplete = (explained - change).abs() > _TOLERANCE * change.abs() + rounding
        if incomplete.any():
            raise NotApplicableError(
                f"DeepLIFT accounts for {explained[incomplete][0]:.3g} of a change of {change[incomplete][0]:.3g} in "
                "the score. The model has an operation without a rescale rule, such as attention, gating, layer norm, "
                "softmax or adaptive max pooling. Integrated Gradients applies to it."
            )
        return maps


class _Router(TorchFunctionMode):
    """Sends the k-th activation of a forward pass through the k-th site, adding sites as needed."""

    def __init__(self, sites: nn.ModuleList) -> None:
        super().__init__()
        self.sites = sites
        self.calls = 0

    def __torch_function__(
        self, func: Callable[..., Any], types: object, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        name, options = getattr(func, "__name__", ""), dict(kwargs or {})
        if name == "max_pool2d":
            return _max_pool(*args, **options)
        if name.removesuffix("_") not in _ELEMENTWISE or not args:
            return func(*args, **options)
        if self.calls == len(self.sites):
            self.sites.append(nn.ReLU())  # Captum picks the rule by type, and ReLU's fits any elementwise function
        site, inputs, rest = self.sites[self.calls], args[0], args[1:]
        self.calls += 1
        site.forward = lambda values: func(values.clone(), *rest, **options)
        result = site(inputs.clone())  # Captum overwrites its input's whole gradient, a shortcut's part included
        return inputs.copy_(result) if name.endswith("_") or options.get("inplace") else result


def _max_pool(features: Tensor, *args: Any, **options: Any) -> Tensor:
    """Pool images and then their references. Each change in a maximum is put down to the pixel that caused it."""
    pooled, places = functional.max_pool2d_with_indices(features.detach(), *args, **options)
    images, references = features.flatten(2).chunk(2)
    (peak, reference_peak), (place, reference_place) = pooled.flatten(2).chunk(2), places.flatten(2).chunk(2)
    lost = (peak < reference_peak) & (references.gather(2, place) < reference_peak)
    cause = (images - references.detach()).gather(2, reference_place.where(lost, place))
    multiplier = ((peak - reference_peak) / cause.detach()).nan_to_num(1.0).clamp(0, 1)
    return torch.cat([peak + multiplier * (cause - cause.detach()), reference_peak]).view(pooled.shape)
