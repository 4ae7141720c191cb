"""Every trial's outcome, gathered for the tables and figures."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd
from torch import Tensor

from radcore.gradcam import class_scores
from raddata.splits import Positions
from radxai.lesions import Problem
from radxai.studies.rxd import plan
from radxai.studies.rxd.data import outlined
from radxai.studies.rxd.plan import Trial
from radxai.studies.rxd.settings import Settings
from radxai.studies.rxd.trials import Measured, Trials
from xaieval.classification import mean_auc
from xaieval.localisation import centre_maps, iou
from xaieval.summaries import THRESHOLDS

HALF = THRESHOLDS.index(0.5)
BLOB = "A centred blob"


@dataclass(frozen=True)
class Evidence:
    """`validated` and `tested` have a row per trial: its fields, `auc`, `iou`, `undefined` and `iou_with_undefined`."""

    settings: Settings
    problem: Problem
    cases: Positions
    """The test cases, in the order of each `Measured`."""
    tests: dict[Trial, Measured]
    validated: pd.DataFrame
    tested: pd.DataFrame

    @cached_property
    def nodules(self) -> Positions:
        return outlined(self.problem, self.cases)

    @cached_property
    def blob_ious(self) -> Tensor:
        """What a map that ignores the image scores, at each threshold."""
        masks = self.problem.lesions[self.nodules]
        return iou(centre_maps(masks), masks, THRESHOLDS)

    @property
    def chosen(self) -> Trial:
        """The default loss's trial with the best validation AUC, at the largest size."""
        rows = self.validated[
            (self.validated["method"] == plan.DEFAULT) & (self.validated["size"] == self.settings.largest)
        ]
        return self.trials(plan.DEFAULT, self.settings.largest)[int(rows["auc"].argmax())]

    def trials(self, method: str, size: int) -> list[Trial]:
        return [trial for trial in self.tests if (trial.method, trial.size) == (method, size)]

    def predictions(self) -> pd.DataFrame:
        """A row per test image and trial of the largest size. It names patients."""
        cases = self.problem.cases.iloc[self.cases][["id", "label"]].assign(patient=self.problem.patients[self.cases])
        return pd.concat(
            cases.assign(
                method=trial.method,
                repeat=trial.repeat,
                logit=measured.logits[:, 0].numpy(),
                iou=pd.Series(measured.ious[:, HALF].numpy(), self.nodules),
            )
            for trial, measured in self.tests.items()
            if trial.size == self.settings.largest
        )


def gather(trials: Trials) -> Evidence:
    """Run Table 2's trials, then those that only the sweep needs."""
    settings, labels = trials.settings, trials.problem.labels
    planned = dict.fromkeys(plan.comparison(settings) + plan.sweep(settings))
    outcomes = {trial: trials.outcome(trial) for trial in trials.run.share(planned)}

    def table(part: str) -> pd.DataFrame:
        return pd.DataFrame(
            trial._asdict()
            | {"auc": mean_auc(labels[trials.cases(trial, part)], class_scores(outcome[part].logits))}
            | _overlap(outcome[part].ious[:, HALF])
            for trial, outcome in outcomes.items()
            if part in outcome
        )

    tests = {trial: outcome["test"] for trial, outcome in outcomes.items() if "test" in outcome}
    cases = trials.cases(next(iter(tests)), "test")
    return Evidence(settings, trials.problem, cases, tests, table("validation"), table("test"))


def _overlap(ious: Tensor) -> dict[str, float]:
    """A map without a positive pixel has no IoU. The last figure shows what leaving such maps out is worth."""
    return {
        "iou": float(ious.nanmean()),
        "undefined": float(ious.isnan().sum()),
        "iou_with_undefined": float(ious.nan_to_num().mean()),
    }
