import pytest
import torch
from torch import nn
from torch.nn.functional import cross_entropy
from torchvision.transforms import Normalize

from advrobust import FixedSetObjective, PgdObjective, adversarial_set, evaluate

multi_class = pytest.mark.parametrize("task", ["multi-class"], indirect=True)


def test_pgd_training_gives_up_a_faint_shortcut_for_the_robust_feature():
    labels = torch.arange(128) % 2
    images = (0.5 + 0.008 * (2 * labels - 1)).view(-1, 1, 1, 1).repeat(1, 1, 8, 8)
    images[:, 0, 0, 0] = 0.5 + 0.1 * (2 * labels - 1) + 0.04 * torch.randn(128)

    def trained(epsilon):
        model = nn.Sequential(Normalize(0.5, 0.1), nn.Flatten(), nn.Linear(64, 2))
        objective = PgdObjective(model, cross_entropy, epsilon, steps=2)
        optimiser = torch.optim.Adam(model.parameters(), 0.05)
        for _ in range(120):
            optimiser.zero_grad()
            sum(objective({"images": images, "targets": labels}).values()).backward()
            optimiser.step()
        return evaluate(model, images, labels, check_queries=2)

    plain, hardened = trained(0), trained(4 / 255)
    assert hardened.worst_case.area < plain.worst_case.area / 2
    assert hardened.clean_accuracy > 0.95


def test_the_on_line_attack_reaches_a_linear_models_worst_case(linear):
    objective = PgdObjective(linear.model, nn.BCEWithLogitsLoss(), 0.02, clean_weight=0.25)
    losses = objective({"images": linear.images, "targets": linear.labels[:, None].float()})
    assert losses["clean"] == pytest.approx(0.25 * nn.Softplus()(-linear.logits.abs()).mean())
    worst = nn.Softplus()(0.02 * linear.reach - linear.logits.abs()).mean()
    assert losses["adversarial"] == pytest.approx(0.75 * worst.item(), rel=1e-5)


@multi_class
def test_the_on_line_attack_touches_neither_gradients_nor_batch_statistics(task):
    PgdObjective(task.model.train(), cross_entropy)({"images": task.images, "targets": task.labels})
    assert task.model[0].num_batches_tracked == 1
    assert all(weight.grad is None for weight in task.model.parameters())
    assert task.model[0].training


@multi_class
def test_the_fixed_set_has_each_image_under_three_attacks_with_its_own_target(task):
    fixed = adversarial_set(*task.arguments)
    assert fixed.shape == (8, 3, 1, 8, 8)
    assert (fixed - task.images[:, None]).abs().max() == pytest.approx(0.1)
    expected = sum(cross_entropy(task.model(images), task.labels) for images in fixed.unbind(dim=1)) / 3
    losses = FixedSetObjective(task.model, cross_entropy)({"adversarial": fixed, "targets": task.labels})
    torch.testing.assert_close(losses, {"adversarial": expected})
