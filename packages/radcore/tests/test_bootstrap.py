import math

import numpy as np
import pytest

from radcore.bootstrap import bootstrap, ratio


def mean_of(values):
    return lambda weights: {"mean": ratio(weights @ values, weights.sum(axis=1))}


def test_interval_matches_the_standard_error_of_cluster_means():
    per_patient = np.random.default_rng(0).normal(size=400)
    values, patients = np.repeat(per_patient, 9), np.repeat(np.arange(400), 9)
    estimate = bootstrap(mean_of(values), patients, resamples=2000)["mean"]
    assert estimate.value == pytest.approx(per_patient.mean())
    assert estimate.high - estimate.low == pytest.approx(2 * 1.96 * per_patient.std() / 20, rel=0.08)


def test_undefined_resamples_are_counted():
    estimate = bootstrap(lambda weights: {"share": ratio(weights[:, 0], weights[:, 0])}, range(50))["share"]
    assert (estimate.value, estimate.low, estimate.high) == (1, 1, 1)
    assert estimate.undefined_resamples == pytest.approx(1000 / math.e, rel=0.15)
