"""Several readers' findings and boxes, combined by a rule that the caller chooses."""

from dataclasses import replace
from typing import Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from radcore import InputError
from raddata.dataset import BOX_EDGES, Dataset

BoxRule = Literal["union", "majority", "fusion"]
Boxes = NDArray[np.float64]

SAME_LESION_IOU = 0.3
_MEANINGS = {
    "union": "Every box of every reader counts.",
    "majority": "A finding or box counts where most of the image's readers marked it; their boxes are averaged.",
    "fusion": "Every reader's findings count, and their boxes of one lesion are averaged.",
}


def combine_readers(dataset: Dataset, rule: BoxRule) -> Dataset:
    """One set of boxes and findings per image. A data set whose boxes name no `reader` is returned as it is."""
    if rule not in get_args(BoxRule):
        raise InputError(f"Unknown box rule {rule!r}. Choose from {', '.join(get_args(BoxRule))}.")
    if "reader" not in dataset.boxes:
        return dataset
    boxes = dataset.boxes.drop(columns="reader").drop_duplicates(ignore_index=True)
    if rule != "union":
        panel = dict(zip(dataset.cases["id"], dataset.cases["readers"], strict=True))
        edges, readers = dataset.boxes[BOX_EDGES].to_numpy(float), dataset.boxes["reader"].to_numpy()
        ids, findings = dataset.boxes["id"].to_numpy(), dataset.boxes["finding"].to_numpy()
        rows = [
            (ids[at[0]], findings[at[0]], *edges[at[lesion]].mean(axis=0))
            for at in map(np.asarray, dataset.boxes.groupby(["id", "finding"], sort=False).indices.values())
            for lesion in _lesions(edges[at], readers[at])
            if rule == "fusion" or 2 * len(lesion) > panel[ids[at[0]]]
        ]
        boxes = pd.DataFrame(rows, columns=boxes.columns).astype(dict.fromkeys(BOX_EDGES, float))
    stated = dataset.findings.replace(-1.0, float(rule != "majority"))
    stated["No Finding"] = (stated.drop(columns="No Finding") != 1).all(axis=1).astype(float)
    return replace(dataset, boxes=boxes, findings=stated).noting(_MEANINGS[rule])


def _lesions(boxes: Boxes, readers: NDArray[np.generic]) -> list[list[int]]:
    """Positions of boxes that show one lesion, at most one for each reader. The closest pairs join first."""
    near, far = np.maximum(boxes[:, None, :2], boxes[:, :2]), np.minimum(boxes[:, None, 2:], boxes[:, 2:])
    shared, areas = (far - near).clip(min=0).prod(axis=2), (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
    overlap = np.triu(shared / (areas[:, None] + areas - shared), 1)
    lesion = np.arange(len(boxes))
    for first, second in sorted(np.argwhere(overlap >= SAME_LESION_IOU), key=lambda pair: -overlap[*pair]):
        ours, theirs = lesion == lesion[first], lesion == lesion[second]
        if set(readers[ours]).isdisjoint(readers[theirs]):
            lesion[theirs] = lesion[first]
    return [np.flatnonzero(lesion == number).tolist() for number in np.unique(lesion)]
