"""Grad-CAM (Selvaraju et al., 2017) that a loss can differentiate, from the training step's own forward pass."""

from dataclasses import KW_ONLY, dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor, nn

from radcore.decisions import decide
from radcore.gradcam import capturing, class_scores, grad_cam, last_feature_layer
from radcore.modes import evaluating


class Explained(NamedTuple):
    """The model's output, and its float32 maps (N x h x w). They are signed: `maps.relu()` is the usual Grad-CAM."""

    logits: Tensor
    maps: Tensor


@dataclass(eq=False)
class GradCam:
    """Call it in place of the model: `logits, maps = GradCam(model)(images, labels)`.

    It leaves no hook behind, and changes neither the model's mode nor any `.grad`.
    """

    model: nn.Module
    layer: nn.Module | str | None = None
    """A submodule or its name; by default the end of the last convolution's stage."""
    _: KW_ONLY
    head: nn.Linear | None = None
    """The linear layer, if only pooling lies between it and `layer`. The maps then need no backward pass."""
    multilabel: bool = False
    second_order: bool = False
    """Let a loss reach the head through the channel weights, which otherwise are constants."""
    _checked_layer: nn.Module | None = field(default=None, init=False, repr=False)

    def __call__(self, images: Tensor, targets: Tensor | int | None = None) -> Explained:
        """Explain one class per image (N), the same for all (an int), or by default the predicted one.

        Targets of N x K give maps of N x K x h x w, such as one for each finding of a multi-label model.
        """
        if self._checked_layer is None:
            self._checked_layer = self._find_and_check_layer(images[:2].detach())
        return self._explain(self._checked_layer, self.head, images, targets)

    def _explain(
        self, layer: nn.Module, head: nn.Linear | None, images: Tensor, targets: Tensor | int | None
    ) -> Explained:
        differentiable = torch.is_grad_enabled()
        with torch.set_grad_enabled(differentiable or head is None):
            with capturing(layer) as outputs:
                logits = self.model(images)
            if not isinstance(logits, Tensor):
                raise ValueError(f"The model must return a tensor of logits, not a {type(logits).__name__}.")
            if not outputs:
                raise ValueError(f"The model does not run its layer {type(layer).__name__}.")
            scores = class_scores(logits, multilabel=self.multilabel)
            classes = self._classes(targets, logits, scores.shape[1])
            columns = classes.reshape(len(classes), -1)
            if head is None:
                chosen = scores.gather(1, columns).unbind(dim=1)
                each = [grad_cam(outputs[-1], score, relu=False, second_order=self.second_order) for score in chosen]
                maps = torch.stack(each, dim=1).float()
            else:
                maps = self._closed_form(outputs[-1], head, columns)
        maps = maps.reshape(*classes.shape, *maps.shape[2:])
        return Explained(logits, maps) if differentiable else Explained(logits.detach(), maps.detach())

    def _closed_form(self, features: Tensor, head: nn.Linear, classes: Tensor) -> Tensor:
        """A channel's mean gradient is its weight in the head, over the number of cells."""
        weight = head.weight if self.second_order else head.weight.detach()
        weights = class_scores(weight.T, multilabel=self.multilabel).T[classes] / features.shape[2:].numel()
        with torch.autocast(features.device.type, enabled=False):
            return torch.einsum("nhwd,nkd->nkhw", features.movedim(1, -1).float(), weights.float())

    def _classes(self, targets: Tensor | int | None, logits: Tensor, count: int) -> Tensor:
        if targets is None:
            if self.multilabel:
                raise ValueError("A multi-label model needs targets: the position of each label to explain.")
            return decide(logits)
        given = torch.as_tensor(targets, device=logits.device)
        classes = given.long() if given.ndim else given.long().expand(len(logits))
        if classes.ndim > 2 or len(classes) != len(logits):
            raise ValueError(f"Targets must be N or N x K, with N = {len(logits)}; their shape is {given.shape}.")
        if ((classes < 0) | (classes >= count) | (classes != given)).any():
            raise ValueError(f"Targets must be class numbers from 0 to {count - 1}.")
        return classes

    def _find_and_check_layer(self, images: Tensor) -> nn.Module:
        named = last_feature_layer(self.model, images) if self.layer is None else self.layer
        layer = self.model.get_submodule(named) if isinstance(named, str) else named
        if self.head is not None and not self._closed_form_holds(layer, self.head, images):
            raise ValueError("More than pooling lies between the layer and the head. Leave out `head` to use autograd.")
        return layer

    def _closed_form_holds(self, layer: nn.Module, head: nn.Linear, images: Tensor) -> bool:
        with torch.inference_mode(False), torch.no_grad(), evaluating(self.model):
            try:
                closed = self._explain(layer, head, images.clone(), 0).maps
            except RuntimeError as error:
                raise ValueError(f"The head does not fit the layer's output ({error}).") from error
            traced = self._explain(layer, None, images.clone(), 0).maps
        return bool((closed - traced).norm() <= 0.05 * traced.norm())  # loose enough for half precision
