"""Lesions that a data set boxes or outlines, as masks of the prepared images."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from raddata.cache import CachedImages
from raddata.dataset import BOX_EDGES
from raddata.images import read_image


def is_marked(cases: pd.DataFrame, boxes: pd.DataFrame) -> NDArray[np.bool_]:
    """Whether each case has one of these boxes, or a mask file."""
    return (cases["id"].isin(boxes["id"]) | (cases["mask"].notna() if "mask" in cases else False)).to_numpy()


def marked_masks(cases: pd.DataFrame, boxes: pd.DataFrame, images: CachedImages) -> NDArray[np.bool_]:
    """Each case's boxes, or else its mask file, or else nothing. `images` has the same rows as `cases`."""
    edges = {name: rows[BOX_EDGES].to_numpy(float) for name, rows in boxes[boxes["id"].isin(cases["id"])].groupby("id")}
    masks = [
        images.crop(at).mask(read_image(case["mask"]), images.size)
        if case["id"] not in edges and pd.notna(case.get("mask"))
        else images.crop(at).box_mask(edges.get(case["id"], []), images.size)
        for at, case in enumerate(cases.to_dict("records"))
    ]
    return np.stack(masks)
