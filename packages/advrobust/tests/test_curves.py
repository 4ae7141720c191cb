import numpy as np
import pytest
import torch
from torch import nn

from advrobust import EPSILONS, FGSM, PGD, SuccessCurve, Victim, compare, evaluate, success_curve, worst_case
from advrobust.victim import log_odds_of_error

GRID = np.linspace(0.005, 0.05, 10)


def first_budget_above(distances, grid=GRID):
    return np.append(grid, np.inf)[np.searchsorted(grid, distances.numpy())]


def curve(fell_at, classes, names=("a", "b")):
    arrays = np.arange(len(classes)), np.array(classes, dtype=int), np.array(fell_at, dtype=float)
    return SuccessCurve("test", "epsilon", np.array([0.0, 1, 2]), names, *arrays)


@pytest.mark.parametrize("method", [FGSM(), FGSM(descend=True), PGD(), PGD(descend=False)])
@pytest.mark.parametrize("confidence", [1, 1e5])
def test_a_linear_model_falls_at_its_exact_distance_however_confident(linear, method, confidence):
    linear.model[1].weight *= confidence
    linear.model[1].bias *= confidence
    found = success_curve(linear.model, linear.images, linear.labels, method, GRID, batch_size=2)
    np.testing.assert_array_equal(found.fell_at, first_budget_above(linear.logits.abs() / linear.reach))


@pytest.mark.parametrize("own_method", [False, True])
def test_success_is_judged_by_the_real_decision(linear, own_method):
    class Thresholded(nn.Sequential):
        def decide(self, images):
            return self(images) > 0.05

    victim = Thresholded(linear.model) if own_method else Victim(linear.model, decide=lambda logits: logits > 0.05)
    found = success_curve(victim, linear.images, linear.logits > 0.05, PGD(), GRID)
    np.testing.assert_array_equal(found.fell_at, first_budget_above((linear.logits - 0.05).abs() / linear.reach))


def test_the_stronger_loss_is_kept_image_by_image(linear):
    losses = {"raise": lambda logits, *_: logits[:, 0], "lower": lambda logits, *_: -logits[:, 0]}
    found = success_curve(Victim(linear.model, losses=losses), linear.images, linear.labels, PGD(), GRID)
    np.testing.assert_array_equal(found.fell_at, first_budget_above(linear.logits.abs() / linear.reach))


def test_each_known_label_of_a_multi_label_model_is_a_case(linear):
    model = nn.Sequential(nn.Flatten(), nn.Linear(36, 2)).requires_grad_(False)
    model[1].bias -= model(linear.images).mean(dim=0)
    logits = model(linear.images)
    labels = (logits > 0).long()
    labels[:5, 0], labels[5:7, 1] = -1, 1 - labels[5:7, 1]
    found = success_curve(Victim(model, multilabel=True, classes=["A", "B"]), linear.images, labels, PGD(), GRID)
    distances = logits.abs() / model[1].weight.abs().sum(dim=1)
    assert found.class_names == ("A absent", "A present", "B absent", "B present")
    np.testing.assert_array_equal(found.fell_at, first_budget_above(distances[labels == (logits > 0)]))


def test_only_cases_right_at_first_count_and_clean_accuracy_is_beside_them(linear):
    labels = torch.cat([1 - linear.labels[:6], linear.labels[6:]])
    robustness = evaluate(linear.model, linear.images, labels)
    table = compare({"plain": robustness})
    recalls = [(linear.labels[labels == label] == label).float().mean() for label in (0, 1)]
    assert robustness.worst_case.images.tolist() == list(range(6, 30))
    assert robustness.worst_case.budgets.tolist() == [0, *EPSILONS]
    assert robustness.clean_balanced_accuracy == pytest.approx(np.mean(recalls))
    assert table[["model", "attack", "cases", "clean accuracy"]].to_numpy().tolist() == [
        ["plain", name, 24, 0.8] for name in ("FGSM", "PGD", "worst case")
    ]


def test_rates_and_areas_by_hand():
    found = curve([1, 2, np.inf, 1], [0, 0, 0, 1])
    assert found.rates.tolist() == [0, 0.5, 0.75]
    assert found.area == found.case_areas.mean() == 0.4375
    assert found.class_areas == pytest.approx({"a": 1 / 3, "b": 0.75})
    assert found.class_averaged_area == pytest.approx(13 / 24)
    assert found.table().iloc[-1].tolist() == ["test", "b", 1, 2, 1]


def test_a_class_that_was_never_right_is_undefined():
    assert np.isnan([curve([1], [0]).class_averaged_area, curve([], []).area]).all()


def test_the_worst_case_is_taken_case_by_case():
    assert worst_case([curve([1, np.inf], [0, 1]), curve([np.inf, 2], [0, 1])]).rates.tolist() == [0, 0.5, 1]
    with pytest.raises(ValueError, match="same images"):
        worst_case([curve([1], [0]), curve([1, 2], [0, 1])])


def test_fgsm_takes_one_gradient_and_leaves_the_fallen_alone(linear):
    differentiated, decided = [], []

    def loss(logits, *others):
        differentiated.append(len(logits))
        return log_odds_of_error(logits, *others)

    def decide(logits):
        decided.append(len(logits))
        return logits > 0

    victim = Victim(linear.model, decide=decide, losses={"counted": loss})
    found = success_curve(victim, linear.images, linear.labels, FGSM(), GRID)
    assert differentiated == [30]
    assert sum(decided) == 60 + np.greater_equal.outer(found.fell_at, GRID).sum()
