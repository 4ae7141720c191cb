"""Merge each batch norm into the convolution before it, in any module, without tracing its code."""

from collections import Counter, OrderedDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_weights
from torch.overrides import TorchFunctionMode


def fold_batch_norms(model: nn.Module, example: Tensor, keep: nn.Module | None = None) -> None:
    """Fold in place, wherever a norm is the only reader of a convolution. The output of `keep` stays as it is."""
    with torch.no_grad(), _DataFlow() as flow:
        model(example)
    convs = {id(conv.weight): conv for conv in model.modules() if type(conv) is nn.Conv2d and conv is not keep}
    for name, norm in list(model.named_modules()):
        if not isinstance(norm, nn.BatchNorm2d) or norm.running_mean is None or norm.running_var is None:
            continue
        features = flow.normalised.get(id(norm.running_mean))
        conv = convs.get(flow.convolved.get(features or 0, 0))
        remainder = _after_norm(norm)
        if conv is None or remainder is None:
            continue
        if all(flow.reads[read] == 1 for read in (features, id(conv.weight), id(norm.running_mean))):
            conv.weight, conv.bias = fuse_conv_bn_weights(
                conv.weight, conv.bias, norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
            )
            model.set_submodule(name, remainder.eval())


def _after_norm(norm: nn.BatchNorm2d) -> nn.Module | None:
    """What the module does besides normalising; None if that is unknown."""
    if type(norm) is nn.BatchNorm2d:
        return nn.Identity()
    if type(norm).__name__ == "BatchNormAct2d":  # timm's
        return nn.Sequential(OrderedDict(norm.named_children()))
    return None


class _DataFlow(TorchFunctionMode):
    """Records, by `id`, which tensors a forward pass reads, convolves and normalises."""

    def __init__(self) -> None:
        super().__init__()
        self.reads: Counter[int | None] = Counter()
        self.convolved: dict[int, int] = {}  # output to weight
        self.normalised: dict[int, int] = {}  # running mean to input
        self._alive: list[object] = []  # so that no id is used twice

    def __torch_function__(
        self, func: Callable[..., Any], types: object, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        if any(True for _ in _tensors([result])):
            self._alive.append((args, kwargs, result))
            self.reads.update(map(id, _tensors([*args, *(kwargs or {}).values()])))
        if func is torch.conv2d and len(args) > 1:
            self.convolved[id(result)] = id(args[1])
        elif func is functional.batch_norm:
            self.normalised[id(args[1])] = id(args[0])
        return result


def _tensors(values: Sequence[object]) -> Iterator[Tensor]:
    for value in values:
        if isinstance(value, Tensor):
            yield value
        elif isinstance(value, list | tuple):
            yield from _tensors(value)
