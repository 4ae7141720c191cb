"""The model under everyday corruptions, and under attack."""

from dataclasses import asdict

import numpy as np
import pandas as pd

from advrobust import FGSM, PGD, corruption_table, evaluate
from radxai.audit.evidence import Evidence
from radxai.audit.verdicts import Outcome, Tested, Verdict, judged
from radxai.page import Findings, Section, Table, number
from radxai.page.charts import draw_lines, panels

_TOLERATED_DROP = 0.1


def corruptions(evidence: Evidence) -> Tested:
    """Balanced accuracy at each severity."""
    settings, cases = evidence.settings, evidence.sample(evidence.settings.cases_per_class)
    table = corruption_table(
        evidence.subject.victim, evidence.pixels(cases), evidence.labels[cases], batch_size=16, seed=settings.seed
    )
    rows = table.set_axis(["line", "x", "accuracy", "value"], axis=1)
    clean, corrupted = rows["value"][0], rows[1:]
    starts = corrupted.drop_duplicates("line").assign(x=0, value=clean)
    figure, (axes,) = panels(1)
    draw_lines(axes, pd.concat([starts, corrupted]), ("Severity", "Balanced accuracy"))
    worst = corrupted[corrupted["x"] == 1].sort_values("value").iloc[0]
    reason = (
        f"At the mildest severity, {worst['line']} does most harm: balanced accuracy goes from {number(clean)} to "
        f"{number(worst['value'])}. A drop of over {_TOLERATED_DROP} is a concern."
    )
    caption = f"The same {len(cases)} images, degraded as acquisition and transfer might."
    section = Section("Corruptions", tables=[Table("corruptions", table)], figures={"corruptions": (figure, caption)})
    headline = {"severe_balanced_accuracy": corrupted.loc[corrupted["x"] == 3, "value"].mean()}
    return Tested(
        [judged("Corruptions", clean - worst["value"] > _TOLERATED_DROP, reason)], [Findings(section, headline)]
    )


def attacks(evidence: Evidence) -> Tested:
    """FGSM and PGD, with the checks for false robustness."""
    settings, test = evidence.settings, "Attacks"
    cases = evidence.sample(settings.attacked_per_class, evidence.decisions == evidence.labels)
    if len(np.unique(evidence.labels[cases])) < 2:
        return Tested([Verdict(test, Outcome.UNTESTED, "The model is right in fewer than two classes.")])
    result = evaluate(
        evidence.subject.victim,
        evidence.pixels(cases),
        evidence.labels[cases],
        [FGSM(), PGD(settings.pgd_steps)],
        np.linspace(0, settings.grey_levels / 255, 11)[1:].tolist(),
        check_cases=4,
        check_queries=settings.check_queries,
        batch_size=16,
        seed=settings.seed,
    )
    lines = [
        pd.DataFrame({"line": name, "x": 255 * curve.budgets, "value": curve.class_rates.mean(axis=0)})
        for name, curve in result.curves.items()
    ]
    figure, (axes,) = panels(1)
    draw_lines(axes, pd.concat(lines), ("Largest change (grey levels of 255)", "Attack success"))
    axes.set_ylim(-0.02, 1.02)
    overturned, failed = (
        result.worst_case.class_rates[:, -1].mean(),
        [check.name for check in result.checks if check.passed is False],
    )
    reason = (
        f"Changes of up to {settings.grey_levels:g} grey levels of 255 overturn {overturned:.0%} of right answers. "
    )
    reason += (
        f"The true share may be higher, given these signs: {', '.join(failed)}."
        if failed
        else "Over half is a concern."
    )
    tables = [
        Table("attack_success", pd.concat(curve.table() for curve in result.curves.values())),
        Table("false_robustness_checks", pd.DataFrame(map(asdict, result.checks))),
    ]
    text = "An attacker who knows the model alters an image invisibly. Most models not trained against this fail."
    caption = f"The share of {len(cases)} rightly classified images that is overturned, averaged over the classes."
    section = Section(test, [text], tables, {"attacks": (figure, caption)})
    headline = {"pgd_asr_auc": result.curves["PGD"].class_averaged_area}
    return Tested([judged(test, overturned > 0.5 or bool(failed), reason)], [Findings(section, headline)])
