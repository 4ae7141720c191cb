"""A private float32 copy of a victim's model, so that the user's own is only read."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import torch
from torch import Tensor, nn

from advrobust.inputs import require_logits
from advrobust.victim import Victim
from radcore.decisions import decide
from radcore.modes import frozen_copy


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """Undo the caller's autocast and inference mode. Short floats erase the small changes that attacks follow."""
    with torch.inference_mode(False), torch.autocast(device.type, enabled=False), ExitStack() as stack:
        if device.type == "cuda":
            stack.enter_context(torch.backends.cudnn.flags(enabled=True, allow_tf32=False))
        yield


class FrozenModel:
    """Gives a victim's logits and its real decisions."""

    def __init__(self, victim: Victim, example: Tensor) -> None:
        self.victim = victim
        plain = frozen_copy(victim.model)
        self._decide_images = None if victim.decide else getattr(plain, "decide", None)
        self._network = _faster(plain, example)

    @property
    def decides_by_argmax(self) -> bool:
        """Whether the logits mean what other attack libraries take them to mean."""
        return not (self.victim.decide or self._decide_images or self.victim.multilabel)

    def __call__(self, images: Tensor) -> Tensor:
        return self._network(images).reshape(len(images), -1)

    @torch.no_grad()
    def decisions(self, images: Tensor, logits: Tensor) -> Tensor:
        """Class indices (N), or zeros and ones (N x labels)."""
        if self.victim.decide:
            decided = self.victim.decide(logits)
        elif self._decide_images:
            decided = self._decide_images(images)
        else:
            decided = decide(logits, multilabel=self.victim.multilabel)
        return decided.long().reshape(len(images), -1) if self.victim.multilabel else decided.long().flatten()


def _faster(model: nn.Module, example: Tensor) -> nn.Module:
    """The model with batch norms folded and channels last, as far as it keeps its logits and their gradient."""
    logits, gradient = _logits_and_gradient(model, example)
    for rewrite in (_folded, nn.Module.eval):
        with suppress(Exception):  # the user's code may not survive either change, and can raise anything
            candidate = rewrite(frozen_copy(model)).to(memory_format=torch.channels_last).requires_grad_(False)
            new_logits, new_gradient = _logits_and_gradient(candidate.eval(), example)
            if (
                logits.dist(new_logits) <= 1e-4 * logits.norm()
                and gradient.dist(new_gradient) <= 0.02 * gradient.norm()
            ):
                return candidate
    return model


def _folded(module: nn.Module) -> nn.Module:
    """Fold within the largest parts that torch.fx can trace."""
    from torch.fx.experimental.optimization import fuse

    if not any(isinstance(part, nn.BatchNorm2d) for part in module.modules() if part is not module):
        return module
    with suppress(Exception):
        return fuse(module, inplace=True)
    for name, child in list(module.named_children()):
        module.set_submodule(name, _folded(child))
    return module


@torch.enable_grad()
def _logits_and_gradient(model: nn.Module, example: Tensor) -> tuple[Tensor, Tensor]:
    example = example.clone().requires_grad_()
    logits = model(example)
    require_logits(logits, len(example))
    if not logits.requires_grad:
        return logits, torch.zeros_like(example)
    return logits.detach(), torch.autograd.grad(logits.square().sum(), example, materialize_grads=True)[0]
