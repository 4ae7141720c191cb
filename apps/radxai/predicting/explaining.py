"""Why a model of any kind gave one image its label: a picture, and words."""

import textwrap
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from matplotlib.figure import Figure
from torch import Tensor

from cbm import ConceptBottleneck, Xcb
from prototrees import PrototypeTree
from prototrees.drawing import draw_path
from raddata import Crop, read_image
from raddata.cohort import is_negative
from radxai.page import Case
from radxai.predicting.predictor import Prediction, Predictor
from xaieval.explainers import Explainer, make_explainer
from xaieval.pictures import overlay

_PANEL_PIXELS, _DPI = 600, 120
_MOST_MAPS = 3
_LETTERS_PER_INCH = 12


@dataclass(frozen=True)
class Reasons:
    """Maps by title, each the size of the prepared image, and what goes with them."""

    maps: dict[str, Tensor]
    facts: dict[str, str]
    drawings: dict[str, Figure]


@dataclass(frozen=True)
class CaseExplainer:
    predictor: Predictor

    def __call__(self, prediction: Prediction) -> list[Case]:
        """The overlays on the original image, then any drawings of the model's path."""
        assert prediction.image is not None
        reasons = self._reasons(prediction.image.to(self.predictor.device), prediction.label)
        scores = {name[2:]: f"{score:.3f}" for name, score in prediction.scores.items() if name.startswith("p_")}
        facts = {"File": prediction.shown_path, "Scores": "; ".join(map(" ".join, scores.items())), **reasons.facts}
        first = Case(f"Label: {prediction.label}", _overlays(prediction, reasons.maps), facts)
        return [first, *(Case(title, figure, {}) for title, figure in reasons.drawings.items())]

    def _reasons(self, image: Tensor, label: str) -> Reasons:
        model = self.predictor.trained.model
        if isinstance(model, PrototypeTree):
            return _tree_reasons(model, image)
        if isinstance(model, ConceptBottleneck):
            (why,) = model.explain(image, top=len(model.concepts))
            # A map of normality would pass for a lesion, and a concept off the path played no part.
            telling = [
                name
                for rank, (name, _) in enumerate(why.top_concepts)
                if rank < 2 or f"{name} is present" in (why.path or "")
            ]
            shown = [name for name in telling if name in why.found and not is_negative(name)][:_MOST_MAPS]
            maps = {f"Grad-CAM: {name}": self._gradcam(image, model.concepts.index(name)).maps[0] for name in shown}
            facts = {"Top concepts": ", ".join(f"{name} {score:.2f}" for name, score in why.top_concepts[:2])}
            return Reasons(maps, facts | ({"Tree's path": why.path} if why.path else {}), {})
        facts = {}
        if isinstance(model, Xcb):
            facts["Concepts"] = ", ".join(
                f"{word} {logit:+.1f}" for word, logit in model.explain(image)[0].top_concepts
            )
        return Reasons({f"Grad-CAM: {label}": self._gradcam(image, model.classes.index(label)).maps[0]}, facts, {})

    @cached_property
    def _gradcam(self) -> Explainer:
        model = self.predictor.trained.model
        if isinstance(model, ConceptBottleneck):
            return make_explainer("gradcam", model.network, multilabel=True)
        return make_explainer("gradcam", model)


def _tree_reasons(model: PrototypeTree, image: Tensor) -> Reasons:
    paths = {
        model.classes[tree] if model.multilabel else "Path": model.explain(image, tree)[0]
        for tree in range(model.router.trees)
    }
    boxes = [step.box for path in paths.values() for step in path.steps if step.present]
    maps = (
        {"Where prototypes matched": torch.from_numpy(Crop().box_mask(boxes, image.shape[-1])).float()} if boxes else {}
    )
    facts = {name: f"{path.path or 'no question'}: {path.label}" for name, path in paths.items()}
    if any(path.label != path.soft_label for path in paths.values()):
        facts["Caution"] = "The label weighs all of a tree's paths, and here the likeliest turns lead to another."
    return Reasons(maps, facts, {name: draw_path(model, image[0].cpu(), path) for name, path in paths.items()})


def _overlays(prediction: Prediction, maps: dict[str, Tensor]) -> Figure:
    """The image in its own proportions, plain and under each map."""
    original = read_image(prediction.path, longest_side=_PANEL_PIXELS)
    height, width = np.array(original.shape) / _DPI
    width = max(width * (1 + len(maps)), 4)
    caption = f"{prediction.label.replace('|', ', ')}. Research output, not for diagnosis."
    lines = textwrap.wrap(caption, int(width * _LETTERS_PER_INCH))
    figure = Figure((width, height + 0.4 + 0.2 * len(lines)), _DPI, layout="constrained")
    for axes, (title, values) in zip(
        figure.subplots(1, 1 + len(maps), squeeze=False)[0], {"Image": None, **maps}.items(), strict=True
    ):
        placed = None if values is None else torch.from_numpy(prediction.crop.restore(values.cpu(), original.shape))
        overlay(axes, torch.from_numpy(original)[None], placed)
        axes.set_title(title, size=10, parse_math=False)
    figure.supxlabel("\n".join(lines), size=10, parse_math=False)
    return figure
