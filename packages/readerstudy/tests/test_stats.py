import numpy as np
import pandas as pd
import pytest
from scipy import stats

from readerstudy.stats.agreement import agreement
from readerstudy.stats.clustered import Clusters, holm
from readerstudy.stats.mrmc import obuchowski_rockette


def test_one_reader_on_separate_patients_has_the_t_interval():
    values = np.random.default_rng(0).normal(size=15)
    spread, test = Clusters.of(np.zeros(15), np.arange(15)).mean(values), stats.ttest_1samp(values, 0)
    assert (spread.interval().low, spread.interval().high) == pytest.approx(tuple(test.confidence_interval()))
    assert spread.p == pytest.approx(test.pvalue)


def test_readers_who_copy_one_another_add_nothing():
    values = np.random.default_rng(0).normal(size=15)
    one = Clusters.of(np.zeros(15), np.arange(15)).mean(values).interval()
    eight = Clusters.of(np.repeat(range(8), 15), np.tile(range(15), 8)).mean(np.tile(values, 8)).interval()
    assert (eight.low, eight.high) == pytest.approx((one.low, one.high))


def test_readers_who_ignore_the_case_count_once_each():
    habits = np.array([1.0, 2, 4, 5])
    found = Clusters.of(np.repeat(range(4), 30), np.tile(range(30), 4)).mean(np.repeat(habits, 30)).interval()
    assert (found.low, found.high) == pytest.approx(tuple(stats.ttest_1samp(habits, 0).confidence_interval()))


def test_intervals_cover_the_truth_where_readers_and_cases_both_vary():
    generator, readers, cases = np.random.default_rng(0), np.repeat(range(5), 30), np.tile(range(30), 5)
    clusters, covered = Clusters.of(readers, cases), []
    for _ in range(400):
        latent = generator.normal(0, 0.5, 5)[readers] + generator.normal(size=30)[cases] + generator.normal(size=150)
        mean, share = clusters.mean(latent).interval(), clusters.proportion((latent > -1.5).astype(float))
        covered.append([mean.low < 0 < mean.high, share.low < stats.norm.cdf(1) < share.high])
    assert np.mean(covered, axis=0) == pytest.approx([0.95, 0.95], abs=0.03)


def test_a_perfect_share_keeps_a_wide_interval_and_no_readings_give_nothing():
    clusters = Clusters.of(np.arange(200) % 4, np.arange(200))
    wilson = stats.binomtest(200, 200).proportion_ci(method="wilson")
    perfect = clusters.proportion(np.ones(200))
    assert (perfect.low, perfect.high) == pytest.approx(tuple(wilson), abs=5e-4)
    assert np.isnan([clusters.proportion(np.full(200, np.nan)).value, clusters.mean(np.ones(200)).interval().low]).all()


def test_holm():
    assert holm([0.04, np.nan, 0.01, 0.03]) == pytest.approx([0.06, np.nan, 0.03, 0.06], nan_ok=True)


def test_alpha_equals_krippendorffs_worked_example():
    """From "Computing Krippendorff's Alpha-Reliability": four observers, twelve units, some values missing."""
    rows = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]
    values = pd.Series([np.nan if mark == "." else float(mark) for row in rows for mark in row])
    units = pd.Series(np.tile(range(12), 4))
    found = agreement(values, units, units)
    assert (round(found.alpha.value, 3), found.items) == (0.815, 11)
    assert found.equal_pairs == pytest.approx(43 / 55)


def simulated(methods=3, readers=4, cases=24):
    generator, truth = np.random.default_rng(0), np.arange(cases) % 3 == 0
    own = generator.normal(size=(methods, 1, cases)) + generator.normal(size=(methods, readers, cases))
    return np.round(own + generator.normal(size=cases) + 2 * truth), truth


def test_mrmc_equals_the_textbooks_sums():
    scores, truth = simulated()
    wins = (np.sign(scores[..., truth, None] - scores[..., None, ~truth]) + 1) / 2
    aucs, flat = wins.mean(axis=(2, 3)), wins.reshape(12, 8, 16)
    covariance = np.cov(flat.mean(axis=2)) / 8 + np.cov(flat.mean(axis=1)) / 16
    method, reader = np.divmod(np.arange(12), 4)
    same, others = method[:, None] == method, reader[:, None] != reader
    interaction = ((aucs - aucs.mean(0) - aucs.mean(1)[:, None] + aucs.mean()) ** 2).sum() / 6
    error = interaction + 4 * max(covariance[same & others].mean() - covariance[~same & others].mean(), 0)
    found = obuchowski_rockette(scores, truth)
    assert error > interaction
    assert found.aucs == pytest.approx(aucs)
    assert found.f == pytest.approx(4 * aucs.mean(1).var(ddof=1) / error)
    assert found.denominator_freedom == pytest.approx(6 * (error / interaction) ** 2)


def test_a_patients_repeated_image_is_no_new_evidence():
    scores, truth = simulated(methods=2)
    once, twice = obuchowski_rockette(scores, truth), (np.tile(scores, 2), np.tile(truth, 2))
    assert obuchowski_rockette(*twice, patients=np.tile(range(24), 2)).p == pytest.approx(once.p)
    assert obuchowski_rockette(*twice).p != pytest.approx(once.p)
    assert once.differences[0, 1].p == pytest.approx(once.p)
