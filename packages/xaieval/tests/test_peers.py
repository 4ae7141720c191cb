"""Agreement with the packages of the `dev` group. Without them these tests skip."""

import numpy as np
import pytest
import torch
from skimage.segmentation import slic

from xaieval.explainers import make_explainer
from xaieval.localisation import hit_rate, relevance_mass, top_share
from xaieval.sparseness import sparseness


def test_gradcam_equals_pytorch_grad_cam(small_net, phantoms):
    peer = pytest.importorskip("pytorch_grad_cam")
    model, images = small_net(3), phantoms(4)[0]
    maps = make_explainer("gradcam", model)(images).maps
    with peer.GradCAM(model, [model.last]) as cam:
        for ours, theirs in zip(maps, cam(images, None), strict=True):
            assert np.corrcoef(ours.flatten(), theirs.flatten())[0, 1] > 0.9999


def test_lime_agrees_with_the_lime_package_as_two_of_its_seeds_do(small_net, phantoms):
    lime_image = pytest.importorskip("lime.lime_image")
    model, image = small_net(), phantoms(2)[0][1:]
    segments = slic(image[0, 0].numpy(), 16, compactness=0.5, channel_axis=None, start_label=0)

    def predict(batch):
        return model(torch.from_numpy(batch[:, None, :, :, 0])).softmax(dim=1).detach().numpy()

    def peer(seed):
        found = lime_image.LimeImageExplainer(random_state=seed).explain_instance(
            image[0, 0].numpy(), predict, num_samples=300, batch_size=100, segmentation_fn=lambda _: segments
        )
        return np.array([weight for _, weight in sorted(found.local_exp[1])])[segments]

    ours = make_explainer("lime", model, samples=300, segments=lambda _: segments, fill="segment")(image, 1).maps[0]
    first, second = peer(1), peer(2)
    assert np.linalg.norm(ours.numpy() - first) < 1.5 * np.linalg.norm(second - first) < np.linalg.norm(first)


@pytest.mark.parametrize(
    ("name", "settings", "measure"),
    [
        ("PointingGame", {}, hit_rate),
        ("RelevanceMassAccuracy", {}, relevance_mass),
        ("TopKIntersection", {"k": 40}, lambda maps, masks: top_share(maps, masks, 10)),
        ("Sparseness", {}, lambda maps, _: sparseness(maps)),
    ],
)
def test_measures_equal_quantus(name, settings, measure):
    quantus = pytest.importorskip("quantus")
    maps, noise = torch.rand(2, 12, 20, 20, generator=torch.Generator().manual_seed(0))
    masks, batch = noise < 0.4, maps[:, None].numpy()
    expected = getattr(quantus, name)(disable_warnings=True, **settings)(
        model=None,
        x_batch=batch,
        y_batch=np.zeros(12),
        a_batch=batch,
        s_batch=masks[:, None].numpy(),
        channel_first=True,
    )
    np.testing.assert_allclose(measure(maps, masks), np.array(expected, dtype=float), atol=1e-5)
