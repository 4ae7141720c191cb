import pytest
import torch
from torch import nn

from radcore.gradcam import capturing, class_scores, grad_cam, last_feature_layer


@pytest.fixture
def model():
    torch.manual_seed(0)
    stage = nn.Sequential(nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.ReLU(inplace=True))
    return nn.Sequential(stage, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(4, 2))


def maps_of(model, layer, **options):
    images = torch.rand(3, 1, 8, 8, generator=torch.Generator().manual_seed(1))
    with capturing(layer) as features:
        logits = model(images)
    return grad_cam(features[-1], logits[:, 1], **options), features[-1], logits


@pytest.mark.parametrize("frozen", [False, True])
def test_a_pooled_linear_head_gives_the_class_activation_map(model, frozen):
    maps, features, _ = maps_of(model.requires_grad_(not frozen), model[0], relu=False)
    torch.testing.assert_close(maps, torch.einsum("d,ndhw->nhw", model[3].weight[1], features) / 36)
    torch.testing.assert_close(maps_of(model, model[0])[0], maps.relu())


@pytest.mark.parametrize("second_order", [False, True])
def test_maps_can_enter_the_loss_of_the_same_step(model, second_order):
    maps, _, logits = maps_of(model, model[0], relu=False, second_order=second_order)
    assert all(parameter.grad is None for parameter in model.parameters())
    (maps.square().mean() + 0 * logits.sum()).backward()
    assert model[0][0].weight.grad.any()
    assert bool(model[3].weight.grad.any()) == second_order
    assert not model[0]._forward_hooks


def test_a_later_change_in_place_does_not_reach_the_captured_output(model):
    assert maps_of(model, model[0][1])[1].min() < 0


def test_the_last_feature_layer_is_before_pooling_and_the_search_leaves_no_trace(model):
    images = torch.rand(2, 1, 8, 8)
    assert last_feature_layer(model, images) == "0"
    assert model.training
    assert model[0][1].num_batches_tracked == 0
    pooled_and_restored = nn.Sequential(nn.Conv2d(1, 2, 3), nn.ReLU(), nn.MaxPool2d(2), nn.AdaptiveAvgPool2d(6))
    assert last_feature_layer(pooled_and_restored, images) == "1"


def test_one_logit_speaks_for_both_classes():
    assert class_scores(torch.tensor([2.0, -1.0])).tolist() == [[-2, 2], [1, -1]]
    assert class_scores(torch.tensor([[2.0]]), multilabel=True).tolist() == [[2]]


def test_unsuitable_layers_are_refused(model):
    with pytest.raises(ValueError, match="N x D x h x w"):
        maps_of(model, model[3])
    with pytest.raises(ValueError, match="has none"):
        last_feature_layer(nn.Flatten(), torch.rand(1, 1, 8, 8))
    with torch.no_grad(), pytest.raises(ValueError, match="switched off"):
        maps_of(model, model[0])
