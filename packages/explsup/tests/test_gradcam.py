import copy

import numpy as np
import pytest
import torch
import torchvision
from torch import nn

from explsup import GradCam
from radcore.seeding import seeded

IMAGES = torch.rand(4, 1, 12, 16, generator=torch.Generator().manual_seed(0))
LABELS = torch.tensor([0, 1, 1, 0])


def classifier(outputs=3, hidden=False):
    with seeded(0):
        body = nn.Sequential(nn.Conv2d(1, 6, 3, 2, 1), nn.BatchNorm2d(6), nn.ReLU(inplace=True))
        between = [nn.Linear(6, 6), nn.Tanh()] if hidden else []
        return nn.Sequential(body, nn.AdaptiveAvgPool2d(1), nn.Flatten(), *between, nn.Linear(6, outputs))


@pytest.mark.parametrize("second_order", [False, True])
@pytest.mark.parametrize(("outputs", "multilabel"), [(1, False), (2, False), (3, False), (3, True)])
def test_the_closed_form_equals_autograd_in_maps_and_gradients(outputs, multilabel, second_order):
    found = []
    for closed in (True, False):
        model = classifier(outputs)
        cam = GradCam(model, head=model[-1] if closed else None, multilabel=multilabel, second_order=second_order)
        maps = cam(IMAGES, LABELS).maps
        maps.square().sum().backward()
        found.append([maps, model[0][0].weight.grad, model[-1].weight.grad])
    torch.testing.assert_close(*found)
    assert found[0][1].abs().sum() > 0
    assert (found[0][2] is not None) == second_order


@pytest.mark.parametrize("hidden", [False, True])
def test_maps_equal_captums(hidden):
    peer = pytest.importorskip("captum.attr")
    model = classifier(hidden=hidden).eval()
    expected = peer.LayerGradCam(model, model[0]).attribute(IMAGES, LABELS)[:, 0]
    torch.testing.assert_close(GradCam(model, head=None if hidden else model[-1])(IMAGES, LABELS).maps, expected)


def test_a_stock_resnet_needs_no_layer_name():
    with seeded(0):
        model, images = torchvision.models.resnet18(num_classes=2).eval(), torch.rand(2, 3, 64, 64)
    with torch.no_grad():
        logits, maps = GradCam(model, head=model.fc)(images, 1)
    np.testing.assert_allclose(maps.sum(dim=(1, 2)) + model.fc.bias[1].item(), logits[:, 1], atol=1e-4)
    assert maps.shape == (2, 2, 2)


@pytest.mark.parametrize("closed", [False, True])
def test_a_call_does_to_the_model_only_what_a_forward_pass_does(closed):
    model = classifier()
    twin = copy.deepcopy(model)
    logits, _ = GradCam(model, head=model[-1] if closed else None)(IMAGES, LABELS)
    torch.testing.assert_close(logits, twin(IMAGES))
    torch.testing.assert_close(model.state_dict(), twin.state_dict())
    assert all(module.training and not module._forward_hooks for module in model.modules())
    assert all(parameter.grad is None for parameter in model.parameters())


@pytest.mark.parametrize("closed", [False, True])
@pytest.mark.parametrize("mode", [torch.no_grad, lambda: torch.autocast("cpu", torch.bfloat16)])
def test_without_gradients_and_in_mixed_precision_the_maps_stay_float32(closed, mode):
    model = classifier().eval()
    expected = GradCam(model)(IMAGES, 1).maps
    with mode():
        maps = GradCam(model, "0", head=model[-1] if closed else None)(IMAGES, 1).maps
    torch.testing.assert_close(maps, expected, rtol=0, atol=0.03 * expected.abs().max().item())


def test_targets_may_be_the_prediction_or_several_labels():
    model = classifier().eval()
    logits, predicted = GradCam(model)(IMAGES)
    every = GradCam(model, multilabel=True)(IMAGES, torch.arange(3).expand(4, 3)).maps
    torch.testing.assert_close(predicted, every[range(4), logits.argmax(dim=1)])


@pytest.mark.parametrize(("targets", "cause"), [(3, "0 to 2"), (LABELS / 2, "0 to 2"), (LABELS[:2], "N = 4")])
def test_bad_targets_are_named(targets, cause):
    with pytest.raises(ValueError, match=cause):
        GradCam(classifier())(IMAGES, targets)


def test_a_head_that_is_not_pooled_and_linear_is_refused():
    model = classifier(hidden=True)
    with pytest.raises(ValueError, match="Leave out `head`"):
        GradCam(model, head=model[-1])(IMAGES, LABELS)
