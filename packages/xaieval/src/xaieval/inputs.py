"""Checks on the images, logits and targets that users pass."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from radcore.decisions import decide
from radcore.gradcam import class_scores
from radcore.pixels import checked_images

Target = int | Sequence[int] | Tensor | None
"""A class or label index for all images, one for each, or None for the class that the model decides on."""


def baseline_like(images: Tensor, baseline: float | Tensor) -> Tensor:
    """A grey level, one image or one image per case, as a tensor of the images' shape."""
    values = torch.as_tensor(baseline).to(images)
    try:
        expanded = values.expand_as(images)
    except RuntimeError as error:
        raise ValueError(f"A baseline of shape {tuple(values.shape)} does not fit {tuple(images.shape)}.") from error
    return checked_images(expanded, "The baseline")


def checked_logits(model: nn.Module, images: Tensor) -> Tensor:
    """The model's logits (N x outputs), or an error that says what it gave instead."""
    try:
        with torch.no_grad():
            logits = model(images)
    except RuntimeError as error:
        raise ValueError(f"The model fails on images of shape {tuple(images.shape[1:])}: {error}") from error
    if not isinstance(logits, Tensor) or logits.ndim not in (1, 2) or len(logits) != len(images):
        found = tuple(logits.shape) if isinstance(logits, Tensor) else type(logits).__name__
        raise ValueError(f"The model must return a tensor of logits, N or N x classes; it returned {found}.")
    if not logits.isfinite().all():
        raise ValueError("The model's logits are not finite.")
    return logits.reshape(len(images), -1)


def decided_targets(model: nn.Module, images: Tensor, batch_size: int, *, multilabel: bool) -> Tensor:
    """The class that the model gives each image."""
    if multilabel:
        raise ValueError("A multi-label model has no single decision. Pass the label's index as `target`.")
    return torch.cat([decide(checked_logits(model, batch)) for batch in images.split(batch_size)])


def checked_targets(target: Target, images: Tensor, logits: Tensor, *, multilabel: bool) -> Tensor:
    """One valid class index per image. `logits` is any output of the model."""
    classes = class_scores(logits, multilabel=multilabel).shape[1]
    targets = torch.as_tensor(target, device=images.device)
    if targets.is_floating_point() or targets.shape not in ((), (len(images),)):
        raise ValueError(
            f"target must be one integer or {len(images)} of them; got {targets.dtype} of shape {tuple(targets.shape)}."
        )
    if targets.min() < 0 or targets.max() >= classes:
        raise ValueError(f"target must be from 0 to {classes - 1} for this model; got {targets.unique().tolist()}.")
    return targets.long().expand(len(images)).clone()


def device_of(model: nn.Module, images: Tensor) -> torch.device:
    """Where the model's weights are; for a model without any, where the images are."""
    return next(model.parameters(), images).device


def require_positive(**settings: float | None) -> None:
    """Refuse a setting that is given and not above zero."""
    for name, value in settings.items():
        if value is not None and not value > 0:
            raise ValueError(f"{name} must be above 0; got {value}.")
