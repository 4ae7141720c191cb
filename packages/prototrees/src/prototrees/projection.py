"""Move the prototypes onto real patches of training images."""

import numpy as np
import torch
from numpy.typing import ArrayLike

from prototrees.gallery import patch_boxes
from prototrees.objective import one_hot_targets
from prototrees.pruning import distinct_best
from prototrees.router import closeness
from prototrees.scanning import Rows, embed, scan
from prototrees.tree import PrototypeTree

_STARTING_CASES = 128


@torch.no_grad()
def start(model: PrototypeTree, inputs: Rows, positions: ArrayLike | None = None) -> None:
    """Before training, set each radius so that half of the inputs go each way and every leaf can learn."""
    chosen = np.arange(len(inputs)) if positions is None else np.asarray(positions)
    found = closeness(scan(model, inputs, chosen[:: -(-len(chosen) // _STARTING_CASES)]))
    model.router.bias.copy_(-found.median(dim=0).values)


@torch.no_grad()
def project(
    model: PrototypeTree,
    inputs: Rows,
    targets: ArrayLike,
    positions: ArrayLike | None = None,
    *,
    images: Rows | None = None,
) -> dict[int, int]:
    """Replace each prototype with its nearest training patch, keep the picture, and return each one's position.

    A patch comes from an image of the class that the prototype's presence speaks for most, and no image gives two.
    `targets` has a row for each of `inputs`, of which only `positions` are used. Where `inputs` are cached feature
    maps, pass the `images` too.
    """
    chosen = np.arange(len(inputs)) if positions is None else np.asarray(positions)
    router, questions = model.router, model.router.questions()
    numbers = [question.prototype for question in questions]
    truth = one_hot_targets(router, torch.as_tensor(targets)[chosen])
    costs = scan(model, inputs, chosen)[:, numbers]
    for column, question in zip(costs.T, questions, strict=True):
        eligible = truth[:, question.prototype // router.nodes, question.lean().argmax()] > 0
        if eligible.any():
            column[~eligible] = torch.inf
    sources = dict(zip(numbers, chosen[distinct_best(costs)].tolist(), strict=True))
    model.gallery.clear()
    for number, source in sources.items():
        patches = embed(model, inputs, [source])
        place = model.nearest(patches)[1][0, number]
        model.prototypes[number] = patches.flatten(0, 2)[place]
        image = torch.as_tensor((inputs if images is None else images)[np.array([source])])[0]
        model.gallery.hang(number, image, patch_boxes(place, *patches.shape[1:3]))
    return sources
