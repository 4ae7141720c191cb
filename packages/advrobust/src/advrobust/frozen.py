"""A private float32 copy of a victim's model, so that the user's own is only read."""

import copy
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import torch
from torch import Tensor, nn

from advrobust.inputs import require_logits
from advrobust.victim import Victim
from radcore.decisions import decide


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
        # deepcopy refuses activations that a module has kept from a pass with gradients.
        attributes = (value for module in victim.model.modules() for value in vars(module).values())
        detached = {id(value): value.detach().clone() for value in attributes if isinstance(value, Tensor)}
        plain = copy.deepcopy(victim.model, detached).float().eval().requires_grad_(False)
        self._decide_images = None if victim.decide else getattr(plain, "decide", None)
        with torch.enable_grad():
            expected = plain(example.clone().requires_grad_())
        require_logits(expected, len(example))
        self._network = _faster(plain, example, expected.detach())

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


def _faster(model: nn.Module, example: Tensor, expected: Tensor) -> nn.Module:
    """The model with batch norms folded and channels last, as far as it still gives the same logits."""
    from torch.fx.experimental.optimization import fuse

    for rewrite in (fuse, copy.deepcopy):
        with suppress(Exception), torch.no_grad():  # tracing runs the user's code on proxies, and can raise anything
            candidate = rewrite(model).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
            if (candidate(example) - expected).abs().max() <= 1e-4 * expected.abs().max():
                return candidate.eval().requires_grad_(False)
    return model
