"""A trained model's maps find the planted lesion, and a randomised model's do not."""

import copy
from dataclasses import dataclass

import pytest
import torch
from torch.nn import functional

from xaieval.explainers import EXPLAINERS, Explainer, Explanation, make_explainer
from xaieval.faithfulness import deletion_insertion
from xaieval.localisation import centre_maps, hit_rate, random_maps, top_share
from xaieval.sanity import randomisation_check, randomised, stability

SETTINGS = {
    "lime": {"samples": 100, "segments": 25},
    "baylime": {"samples": 100, "segments": 25},
    "cxplain": {"block": 4, "samples": 24, "epochs": 15, "members": 2},
    "integrated_gradients": {"baseline": 0.5},
    "deeplift": {"baseline": 0.5},
}


@pytest.fixture(scope="module")
def trained(small_net, phantoms):
    model = small_net().train()
    optimiser = torch.optim.Adam(model.parameters(), 0.01)
    for step in range(60):
        images, labels, _ = phantoms(16, seed=100 + step)
        optimiser.zero_grad()
        functional.cross_entropy(model(images), labels, label_smoothing=0.1).backward()
        optimiser.step()
    return model.eval()


@pytest.fixture(scope="module")
def lesions(phantoms):
    images, _, masks = phantoms(16, seed=1)
    return images[1::2], masks[1::2]


@pytest.mark.parametrize("name", EXPLAINERS)
def test_maps_find_the_lesion_because_the_model_does(name, trained, lesions, quick_explainer, phantoms):
    images, masks = lesions
    references, labels, _ = phantoms(48, seed=2)

    def maps_of(model):
        settings = {"references": references, "reference_labels": labels, **SETTINGS.get(name, {})}
        return quick_explainer(name, model, **settings)(images, 1).maps

    found = maps_of(trained)
    blind = torch.cat([top_share(maps_of(randomised(trained, seed=seed)), masks, 6) for seed in range(4)])
    assert hit_rate(found, masks).mean() > 0.85
    # The lesion is 6% of the image. A blind model's map may still show the four discs, without telling them apart.
    assert top_share(found, masks, 6).mean() > max(0.6, 2 * blind.nanmean())


@dataclass(frozen=True, eq=False)
class Brightness(Explainer):
    """Ignores the model."""

    title = "Brightness"

    def explain(self, network, images, targets):
        return Explanation(images[:, 0], targets)


def test_the_randomisation_check_exposes_a_method_that_ignores_the_model(trained, lesions):
    weights = copy.deepcopy(trained.state_dict())
    honest = randomisation_check(make_explainer("integrated_gradients", trained, baseline=0.5, steps=8), lesions[0], 1)
    assert honest.shape == (8, 4)
    assert honest[:, -1].abs().mean() < 0.3
    assert randomisation_check(Brightness(trained), lesions[0], 1).min() > 0.999
    torch.testing.assert_close(trained.state_dict(), weights)


def test_randomising_starts_from_the_output(trained):
    partly = randomised(trained, 0.2)
    assert not torch.equal(partly.head[1].weight, trained.head[1].weight)
    assert torch.equal(partly.last[0].weight, trained.last[0].weight)


def test_a_true_map_is_more_faithful_than_the_baselines(trained, lesions):
    images, masks = lesions
    true = deletion_insertion(trained, images, masks.float(), 1, baseline=0.5)
    for maps in (random_maps(masks), centre_maps(masks)):
        other = deletion_insertion(trained, images, maps, 1, baseline=0.5)
        assert (true.deletion.area < other.deletion.area).all()
        assert (true.insertion.area > other.insertion.area).all()


def test_stability_falls_with_noise(trained, lesions):
    explainer = make_explainer("deeplift", trained)
    faint, strong = (stability(explainer, lesions[0], 1, noise=noise, repeats=2) for noise in (1e-4, 0.2))
    assert faint.mean() > 0.98
    assert strong.max() < 0.8
