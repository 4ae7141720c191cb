"""Figures 6 to 9: single patients' nodules with each method's map."""

import pandas as pd

from radxai.page import Section, Table
from radxai.studies.rxd.evidence import Evidence
from radxai.studies.rxd.plan import METHODS
from xaieval.pictures import Style, gallery


def galleries(evidence: Evidence) -> list[Section]:
    """The same nodules for every size, with the first seed's models."""
    problem, cases = evidence.problem, evidence.nodules[: evidence.settings.examples]
    names = [f"Case {number + 1}" for number in range(len(cases))]
    listed = pd.DataFrame({"Case": names, "Image": problem.cases["id"].iloc[cases].to_numpy()})
    introduction = "Test nodules drawn at random, whatever the models answered. Each map is scaled to its own peak."
    figures = {}
    for size in sorted(set(evidence.settings.sizes), reverse=True):
        maps = {title: evidence.tests[evidence.trials(method, size)[0]].maps for method, title in METHODS.items()}
        figure = gallery(
            problem.images[cases], maps, problem.lesions[cases], case_names=names, style=Style(smoothing=0)
        )
        figures[f"gallery_{size}"] = (figure, f"Trained on {size} samples. The readers' consensus is outlined.")
    return [
        Section("Where the models look (Figures 6 to 9)", [introduction], [Table("cases", listed, listed)], figures)
    ]
