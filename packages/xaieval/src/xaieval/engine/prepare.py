"""A frozen float32 copy of a model that gives the same logits sooner. The user's model is only read."""

from itertools import chain

import torch
from torch import Tensor, nn

from radcore.modes import frozen_copy
from xaieval.engine.dense import DenseConv
from xaieval.engine.folding import fold_batch_norms
from xaieval.engine.stem import StemConv
from xaieval.engine.winograd import WinogradConv
from xaieval.inputs import checked_logits

_TOLERANCE = 1e-3  # of the largest logit


def prepare(model: nn.Module, example: Tensor, *, kernels: bool = True, keep: str | None = None) -> nn.Module:
    """A frozen copy with batch norms folded, channels last and, with `kernels`, faster CPU convolutions.

    Submodules keep their names, and the one named `keep` its output. A step that the model does not survive, or that
    changes its logits on `example` (1 x C x H x W), is left out.
    """
    plain = frozen_copy(model)
    expected = checked_logits(plain, example)
    cpu_kernels = kernels and example.is_cpu and torch.backends.cpu.get_cpu_capability().startswith("AVX")
    for channels_last in (True, False):
        candidate = frozen_copy(plain)
        try:
            fold_batch_norms(candidate, example, None if keep is None else candidate.get_submodule(keep))
            if channels_last:
                candidate.to(memory_format=torch.channels_last)
                _swap_convolutions(candidate, cpu_kernels=cpu_kernels)
            # Two images, because `view` accepts layouts for one that it refuses for more.
            difference = checked_logits(candidate, example.repeat(2, 1, 1, 1)) - expected
        except (AttributeError, RuntimeError, ValueError):
            continue
        if difference.abs().max() <= _TOLERANCE * expected.abs().max():
            return candidate
    return plain


def fingerprint(model: nn.Module) -> tuple[object, ...]:
    """Changes when the model is trained, loaded, moved or given another submodule."""
    tensors = [tensor.detach() for tensor in chain(model.parameters(), model.buffers())]
    sums = [tensor.sum().float().to(tensors[0].device) for tensor in tensors]
    return (*map(id, model.modules()), *(torch.stack(sums).tolist() if sums else ()))


def _swap_convolutions(model: nn.Module, *, cpu_kernels: bool) -> None:
    for name, conv in list(model.named_modules()):
        hooked = conv._forward_hooks or conv._forward_pre_hooks
        if type(conv) is nn.Conv2d and conv.padding_mode == "zeros" and not hooked:
            for faster in (DenseConv, WinogradConv, StemConv) if cpu_kernels else (DenseConv,):
                if faster.suits(conv):
                    model.set_submodule(name, faster(conv).eval())
