"""The methods, and the trials that compare them."""

from itertools import product
from typing import NamedTuple

from explsup import ExplanationLoss, Haics, Overlap, ResGaussian, ResLearnable
from explsup.res import PAPER_WEIGHT
from radxai.studies.rxd.settings import OtherBaseline, Settings

METHODS = {
    "baseline": "Baseline",
    "genesis": "Models Genesis",
    "haics": "HAICS",
    "rxd_l": "RXD-L",
    "rxd_g": "RXD-G",
    "overlap": "Overlap loss",
}
BASELINE, GENESIS, SWEPT, DEFAULT = "baseline", "genesis", "rxd_g", "overlap"


class Trial(NamedTuple):
    """One model. Trials of one `size` and `repeat` share their sample, starting weights and augmentations."""

    method: str
    size: int
    repeat: int
    slack: float

    @property
    def name(self) -> str:
        return f"{self.method}-{self.size}-alpha{self.slack}-{self.repeat}"


def other_baselines(settings: Settings) -> dict[str, OtherBaseline]:
    """By the name that each has as a method."""
    return {f"{BASELINE}_{name}": other for name, other in settings.other_baselines.items()}


def title(method: str) -> str:
    return METHODS.get(method) or method.capitalize().replace("_", ", ", 1).replace("_", " ")


def comparison(settings: Settings) -> list[Trial]:
    """Table 2: every method at every size, and the other baselines at the largest."""
    trials = []
    for size, method in product(sorted(set(settings.sizes)), METHODS):
        in_headline = size == settings.largest and method in {BASELINE, DEFAULT}
        repeats = settings.seeds if in_headline else settings.other_seeds
        trials += [Trial(method, size, repeat, settings.slack) for repeat in range(repeats)]
    others = product(other_baselines(settings), range(settings.seeds))
    return trials + [Trial(method, settings.largest, repeat, settings.slack) for method, repeat in others]


def sweep(settings: Settings) -> list[Trial]:
    """Figure 4: RXD-G at every size and slack."""
    sizes, slacks = sorted(set(settings.sizes)), sorted({settings.slack, *settings.swept_slacks})
    return [Trial(SWEPT, *rest) for rest in product(sizes, range(settings.other_seeds), slacks)]


def guidance(trial: Trial, settings: Settings, stride: int) -> tuple[ExplanationLoss | None, float]:
    """The trial's explanation loss and its weight, for a network with `stride` pixels to a cell of its map."""
    losses = {
        "haics": Haics(),
        "rxd_l": ResLearnable(stride + stride % 2, slack=trial.slack, literal=settings.literal),
        "rxd_g": ResGaussian(slack=trial.slack, literal=settings.literal),
        "overlap": Overlap(),
    }
    if trial.method not in losses:
        return None, 0
    as_printed = settings.literal and trial.method in {"rxd_l", "rxd_g"}
    return losses[trial.method], PAPER_WEIGHT if as_printed else getattr(settings.loss_weights, trial.method)
