from types import SimpleNamespace

import pytest
import torch
from torch import nn

from advrobust import Victim
from radcore.decisions import decide

OUTPUTS = {"one logit": 1, "two logits": 2, "multi-class": 4, "multi-label": 3}


@pytest.fixture(autouse=True)
def _own_seed():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        yield


@pytest.fixture(params=OUTPUTS)
def task(request):
    """A small network that normalises its own input, and cases of every class that it has right."""
    images, multilabel = torch.rand(8, 1, 8, 8), request.param == "multi-label"
    layers = [nn.BatchNorm2d(1), nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.Softplus(), nn.Dropout(), nn.Flatten()]
    model = nn.Sequential(*layers, nn.Linear(144, OUTPUTS[request.param])).eval()
    model[0].running_mean.fill_(0.5), model[0].running_var.fill_(0.05)
    with torch.no_grad():
        model[-1].bias -= model(images).mean(dim=0)
    labels = decide(model(images), multilabel=multilabel)
    victim = Victim(model, multilabel=multilabel)
    return SimpleNamespace(model=model, victim=victim, images=images, labels=labels, arguments=(victim, images, labels))


@pytest.fixture
def linear():
    """One linear logit on mid-grey images, for which the smallest successful budget is |logit| / sum |weight|."""
    images = 0.3 + 0.4 * torch.rand(30, 1, 6, 6)
    model = nn.Sequential(nn.Flatten(), nn.Linear(36, 1)).requires_grad_(False)
    model[1].bias -= model(images).mean()
    logits, reach = model(images)[:, 0], model[1].weight.abs().sum()
    return SimpleNamespace(model=model, images=images, labels=(logits > 0).long(), logits=logits, reach=reach)
