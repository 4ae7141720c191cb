"""Adversarial training as objectives: callables from a batch, with `images` and `targets`, to named losses."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass

import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from advrobust.attacks.base import Attack
from advrobust.attacks.fgsm import FGSM
from advrobust.attacks.pgd import PGD
from advrobust.attacks.simba import SimBA
from advrobust.inputs import checked_epsilon
from advrobust.trial import Trial
from advrobust.victim import Victim
from radcore.modes import evaluating
from radcore.pixels import checked_images

Batch = Mapping[str, Tensor]
Loss = Callable[[Tensor, Tensor], Tensor]
"""From logits and targets to one number."""


def adversarial_set(
    victim: Victim | nn.Module,
    images: Tensor,
    labels: ArrayLike | Tensor,
    attacks: Sequence[Attack] = (FGSM(), PGD(stop_early=False), SimBA()),
    epsilon: float = 0.1,
    *,
    batch_size: int = 32,
    seed: int = 0,
) -> Tensor:
    """Every image under every attack, N x attacks x C x H x W. The attacks and budget are the ClinicXAI paper's."""
    trial = Trial(victim, images, labels, batch_size, seed)
    return torch.stack([trial.attack(attack, epsilon).images for attack in attacks], dim=1)


@dataclass(frozen=True)
class FixedSetObjective:
    """Fine-tuning on images attacked once beforehand: the batch's `adversarial` rows of an `adversarial_set`.

    The model learns those perturbations, which says little about a fresh attack. Measure it with `evaluate`.
    """

    model: nn.Module
    loss: Loss
    _: KW_ONLY
    clean_weight: float = 0.0
    """The share of the loss that the batch's clean `images` get."""

    def __call__(self, batch: Batch) -> dict[str, Tensor]:
        return _losses(self.model, self.loss, batch, batch["adversarial"], self.clean_weight)


@dataclass(frozen=True)
class PgdObjective:
    """On-line training: PGD attacks each batch afresh, with the current weights in evaluation mode.

    Random starts come from torch's global generator, as dropout does, so the training loop's seed fixes them.
    """

    model: nn.Module
    loss: Loss
    epsilon: float = 4 / 255
    _: KW_ONLY
    steps: int = 5
    clean_weight: float = 0.5
    """The share of the loss that the clean images get. At 0 this is the training of Madry et al."""
    attack_loss: Loss | None = None
    """What the attack raises, if not `loss`."""

    def __call__(self, batch: Batch) -> dict[str, Tensor]:
        adversarial = self.perturb(batch["images"], batch["targets"])
        return _losses(self.model, self.loss, batch, adversarial[:, None], self.clean_weight)

    def perturb(self, images: Tensor, targets: Tensor) -> Tensor:
        """The attacked images. The weights' gradients and the batch statistics stay as they were."""
        clean, epsilon, pgd = checked_images(images), checked_epsilon(self.epsilon), PGD(self.steps)
        current = pgd.start(clean, epsilon)
        with evaluating(self.model), torch.enable_grad():
            for step in range(self.steps):
                loss = (self.attack_loss or self.loss)(self.model(current.requires_grad_()), targets)
                current = pgd.move(step, current.detach(), torch.autograd.grad(loss, current)[0], clean, epsilon)
        return current


def _losses(model: nn.Module, loss: Loss, batch: Batch, adversarial: Tensor, clean_weight: float) -> dict[str, Tensor]:
    """Clean and attacked images share one pass, so batch norm trains on the mixture that its statistics describe."""
    if not 0 <= clean_weight < 1:
        raise ValueError(f"clean_weight must be at least 0 and below 1; got {clean_weight}.")
    if adversarial.ndim != 5:
        raise ValueError(f"Adversarial images must be N x attacks x C x H x W, not {tuple(adversarial.shape)}.")
    attacked, targets = adversarial.flatten(0, 1), batch["targets"]
    logits = model(torch.cat([attacked, batch["images"]]) if clean_weight else attacked)
    repeated = targets.repeat_interleave(adversarial.shape[1], dim=0)
    losses = {"adversarial": (1 - clean_weight) * loss(logits[: len(attacked)], repeated)}
    return losses | ({"clean": clean_weight * loss(logits[len(attacked) :], targets)} if clean_weight else {})
