import numpy as np
import pandas as pd
import torch
from PIL import Image
from torch.nn import functional

from explsup.lung_prior import lung_prior


def test_it_is_symmetric_and_the_same_at_every_size():
    prior = lung_prior(96, 128)
    torch.testing.assert_close(prior, prior.flip(1))
    torch.testing.assert_close(lung_prior(48, 64), functional.avg_pool2d(prior[None], 2)[0], atol=0.03, rtol=0)
    assert prior[44, 36] > 0.99
    assert prior[[0, 0, -1, -1, -1], [0, 64, 0, 36, 64]].max() < 0.01


def test_it_holds_the_lungs_of_patients_that_it_was_not_fitted_to(shared_data):
    folder = shared_data / "lungmasks"
    ids = pd.read_csv(folder / "manifest.csv").query("cxr4_split != 'train'")["image_id"]
    masks = np.stack([np.asarray(Image.open(folder / f"masks/{name}.png")) > 0 for name in ids])
    inside = lung_prior(256, 256).numpy() > 0.5
    shared, areas = (masks & inside).sum(axis=(1, 2)), masks.sum(axis=(1, 2))
    dice = 2 * shared / (areas + inside.sum())
    assert inside.mean() < 0.5
    assert (shared / areas).mean() > 0.8
    assert dice.mean() > 0.7
