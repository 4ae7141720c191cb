import tomllib
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from readerstudy.assignment import assign
from readerstudy.design import Design
from readerstudy.templates import Template, fill


def planned(template, methods, count, per_patient=1, **changes):
    numbers = np.arange(count)
    cases = pd.DataFrame({"class": np.where(numbers % 2, "yes", "no"), "patient": numbers // per_patient, "phase": ""})
    design = Design.model_validate(tomllib.loads(fill(template, **changes)))
    plan = assign(SimpleNamespace(folder=Path(), design=design, cases=cases, methods=tuple("ABCDEFGHI"[:methods])))
    rows = ({"reader": reader, **reading._asdict()} for reader, readings in plan.items() for reading in readings)
    return pd.DataFrame(rows).join(cases[["class", "patient"]], on="case")


def test_the_prostate_template_is_the_papers_design():
    reading = planned(Template.PROSTATE, 5, 300).query("phase == 'Reading'")
    counts = reading.groupby(["reader", "method"]).size().unstack()
    assert counts.drop_duplicates().to_numpy().tolist() == [[4, 4, 4, 4, 4, 5]]
    assert reading["case"].nunique() == len(reading) == 250
    assert len({tuple(methods) for _, methods in reading.groupby("reader")["method"]}) == 10


def test_the_clinicxai_template_is_the_papers_design():
    rating = planned(Template.CLINICXAI, 6, 200, readers=1, cases={"YES": 40, "no": 20}).query("phase == 'Rating'")
    assert rating.groupby("class")["case"].nunique().to_dict() == {"no": 20, "yes": 40}
    assert len(rating.drop_duplicates(["case", "method"])) == len(rating) == 360


@pytest.mark.parametrize("seed", range(6))
def test_spread_cases_are_balanced_and_never_met_twice(seed):
    methods, per_method, control, readers = np.random.default_rng(seed).integers(1, 6, 4).tolist()
    plan = planned(Template.PROSTATE, methods, 40, per_method=per_method, control=control, readers=readers, seed=seed)
    reading = plan.query("phase == 'Reading'")
    assert not reading.duplicated(["reader", "case"]).any()
    for within in (["reader", "method"], ["method"]):
        classes = reading.groupby([*within, "class"]).size().unstack(fill_value=0).reindex(columns=["no", "yes"])
        assert classes.fillna(0).diff(axis=1)["yes"].abs().max() <= 1
    assert reading.groupby(["class", "case"]).size().groupby("class").agg(np.ptp).max() <= 1


def test_crossed_cases_come_once_a_round_with_the_arms_in_even_shares():
    reading = planned(Template.MRMC, 2, 16, readers=4).query("phase == 'Reading'")
    reading = reading.assign(round=reading.groupby("reader").cumcount() // 12)
    assert set(reading.groupby(["reader", "round"])["case"].nunique()) == {12}
    assert set(reading.groupby(["reader", "round", "method", "class"]).size()) == {2}
    assert len(reading.drop_duplicates(["reader", "case", "method"])) == 4 * 12 * 3


def test_no_patient_whose_truth_was_shown_is_read_later():
    plan = planned(Template.PROSTATE, 2, 60, per_patient=4)
    assert plan.groupby("patient")["phase"].nunique().max() == 1


def test_the_seed_alone_decides():
    first, again, other = (planned(Template.PROSTATE, 2, 30, seed=seed) for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)
