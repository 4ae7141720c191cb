"""Autograd for a frozen linear map whose transpose is known."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

Map = Callable[[Tensor], Tensor]


class WithTranspose(torch.autograd.Function):
    """`apply(x, function, transpose)` gives `function(x)` and sends gradients through `transpose`. It saves nothing."""

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, function: Map, transpose: Map) -> Tensor:
        ctx.transpose = transpose
        return function(inputs).detach()  # autograd forbids in-place changes to a view that is returned here

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return ctx.transpose(gradient), None, None
