"""Grad-CAM (Selvaraju et al., 2017)."""

from dataclasses import dataclass

from torch import Tensor, nn
from torch.nn import functional

from radcore.gradcam import capturing, grad_cam, last_feature_layer
from radcore.modes import frozen_copy
from xaieval.engine.network import Network
from xaieval.engine.prepare import prepare
from xaieval.errors import NotApplicableError
from xaieval.explainers.base import Explainer
from xaieval.explanation import Explanation
from xaieval.inputs import checked_logits


@dataclass(frozen=True, eq=False, kw_only=True)
class GradCAM(Explainer):
    """Feature maps weighted by their mean gradient, rectified and enlarged bilinearly. The maps are not rescaled."""

    layer: str | nn.Module | None = None
    """A submodule or its name; by default the end of the last convolution's stage."""

    title = "Grad-CAM"
    batched = True

    def __post_init__(self) -> None:
        super().__post_init__()
        modules = dict(self.model.named_modules())
        names = [name for name, module in modules.items() if self.layer is module or self.layer == name]
        if self.layer is not None and not names:
            last = ", ".join(list(modules)[1:][-8:])
            raise ValueError(f"The model has no layer {self.layer!r}. Its last layers are {last}.")
        object.__setattr__(self, "layer", names[0] if names else None)  # a name also fits copies of the model

    def prepared(self, example: Tensor) -> nn.Module:
        model = frozen_copy(self.model)
        checked_logits(model, example)
        try:
            name = self.layer if isinstance(self.layer, str) else last_feature_layer(model, example)
        except ValueError as error:
            raise NotApplicableError(str(error)) from error
        self._cache["layer"] = name
        return prepare(model, example, keep=name) if self.fast else model

    def explain(self, network: Network, images: Tensor, targets: Tensor) -> Explanation:
        with capturing(network.model.get_submodule(self._cache["layer"])) as features:
            scores = network(images).gather(1, targets[:, None])
        if not features:
            raise ValueError(f"The model does not run its layer {self.layer!r} in evaluation mode.")
        coarse = grad_cam(features[-1], scores).detach()
        return Explanation(functional.interpolate(coarse[:, None], images.shape[2:], mode="bilinear")[:, 0], targets)
