"""The neural prototype tree of Nauta, van Bree and Seifert (CVPR 2021), on any backbone."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, Self

import torch
from torch import Tensor, nn

from prototrees.explanations import Explanation, follow
from prototrees.gallery import Gallery, patch_boxes
from prototrees.router import NEAREST, Router, Strategy
from radcore.modes import evaluating
from radcore.pixels import checked_images


class PrototypeTree(nn.Module):
    """Images to logits. `backbone` gives a feature map of `channels` channels, whose places are the patches.

    With `multilabel`, each of `classes` has its own tree and one logit. Prototypes are numbered through all the trees.
    `view` records which radiographic view, if only one, the model is for.
    """

    def __init__(
        self,
        backbone: nn.Module,
        channels: int,
        classes: Sequence[str],
        depth: int = 3,
        *,
        dimensions: int = 256,
        multilabel: bool = False,
        view: str = "",
    ) -> None:
        super().__init__()
        self.classes, self.depth, self.multilabel, self.view = tuple(classes), depth, multilabel, view
        self.backbone = backbone
        self.embedding = nn.Linear(channels, dimensions)
        nn.init.xavier_normal_(self.embedding.weight)
        nn.init.zeros_(self.embedding.bias)
        self.router = Router(depth, 2, len(classes)) if multilabel else Router(depth, len(classes))
        self.prototypes = nn.Parameter(0.5 + 0.1 * torch.randn(len(self.router.bias), dimensions))
        self.gallery = Gallery(len(self.prototypes))

    @property
    def config(self) -> dict[str, Any]:
        """What `from_config` needs, as JSON values."""
        shape = {"channels": self.embedding.in_features, "dimensions": self.embedding.out_features, "depth": self.depth}
        return {"classes": list(self.classes), "multilabel": self.multilabel, "view": self.view, **shape}

    @classmethod
    def from_config(cls, backbone: nn.Module, config: Mapping[str, Any]) -> Self:
        """A model of the saved shape, ready for `load_state_dict`."""
        names = ("channels", "classes", "depth", "dimensions", "multilabel", "view")
        return cls(backbone, **{name: config[name] for name in names})

    @property
    def complexity(self) -> int:
        """The interpretation complexity: how many questions there are."""
        return len(self.router.questions())

    def on(self, backbone: nn.Module) -> Self:
        """The same tree, sharing its weights, on another backbone. `nn.Identity()` takes cached feature maps."""
        twin = copy.copy(self)
        twin._modules = {**self._modules, "backbone": backbone}
        return twin

    def without(self, *prototypes: int) -> Self:
        """A model in which these prototypes are absent from every image. It shares all but the router with this one."""
        asked = [question.prototype for question in self.router.questions()]
        if unknown := [number for number in prototypes if number not in asked]:
            raise ValueError(f"The tree asks about prototypes {asked}, and not about {unknown[0]}.")
        twin = self.on(self.backbone)
        twin.router = copy.deepcopy(self.router)
        twin.router.switched_off[list(prototypes)] = 1
        return twin

    def class_names(self, tree: int = 0) -> tuple[str, ...]:
        """What the leaves of one tree choose between."""
        return (f"No {self.classes[tree]}", self.classes[tree]) if self.multilabel else self.classes

    def embed(self, maps: Tensor) -> Tensor:
        """Each place of a feature map as a patch, a point in the prototypes' space, N x h x w x dimensions."""
        return self.embedding(maps.movedim(1, -1)).float().sigmoid()

    def nearest(self, patches: Tensor) -> tuple[Tensor, Tensor]:
        """Each prototype's distance to its nearest patch, and that patch's flat place. Both are N x prototypes."""
        patches = patches.flatten(1, 2)
        # The search needs no gradient, and only the winner's distance needs to be exact.
        points, prototypes = patches.detach() - 0.5, self.prototypes.detach() - 0.5
        places = (points.square().sum(dim=2, keepdim=True) - 2 * points @ prototypes.T).argmin(dim=1)
        winners = patches.gather(1, places[..., None].expand(-1, -1, patches.shape[2]))
        return (winners - self.prototypes).square().sum(dim=2).clamp(min=NEAREST**2).sqrt(), places

    def distances(self, images: Tensor) -> Tensor:
        """All that the router learns of each image, N x prototypes."""
        return self.nearest(self.embed(self.backbone(images)))[0]

    def logits(self, distances: Tensor) -> Tensor:
        """Soft inference: a logit for each class or label."""
        logits = self.router(distances)
        return logits[:, :, 1] - logits[:, :, 0] if self.multilabel else logits[:, 0]

    def forward(self, images: Tensor) -> Tensor:
        return self.logits(self.distances(images))

    def decide_from_logits(self, logits: Tensor) -> Tensor:
        """The soft decisions. The operating point is in the tree, so no other threshold applies."""
        return (logits > 0).long() if self.multilabel else logits.argmax(dim=1)

    def hard_decisions(self, distances: Tensor, strategy: Strategy = "greedy") -> Tensor:
        """Hard inference: the class of one leaf, or for a multi-label model of one leaf per tree."""
        decisions = self.router.hard_decisions(self.router.margins(distances), strategy)
        return decisions if self.multilabel else decisions[:, 0]

    def decide(self, images: Tensor, hard: Strategy | None = None) -> Tensor:
        """The class of each image, or its zeros and ones: by soft inference, or by a hard strategy."""
        with evaluating(self), torch.no_grad():
            distances = self.distances(images)
            return self.hard_decisions(distances, hard) if hard else self.decide_from_logits(self.logits(distances))

    def explain(self, images: Tensor, tree: int = 0) -> list[Explanation]:
        """Each image's greedy path through one tree."""
        outline, names = self.router.outline(tree), self.class_names(tree)
        with evaluating(self), torch.no_grad():
            patches = self.embed(self.backbone(checked_images(images).to(self.prototypes.device)))
            distances, places = self.nearest(patches)
            boxes, present = patch_boxes(places, *patches.shape[1:3]), self.router.margins(distances) > 0
            scores = self.router(distances)[:, tree].softmax(dim=1)
        rows = zip(distances.tolist(), present.tolist(), boxes.tolist(), scores.tolist(), strict=True)
        radii = self.router.radii.tolist()
        return [follow(outline, tree, names, radii, *row) for row in rows]
