"""Intervals that allow for two kinds of likeness: among one reader's answers, and among those on one patient.

The variance is the jackknife's over readers, plus what the jackknife over patients adds to the one over single
reader-patient cells (two-way clustering), and never less than the one over patients. The degrees of freedom are those
of Hillis (2007) for the same split. With one reader, an interval speaks of that reader alone.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtr, stdtrit

from radcore.bootstrap import Estimate, Floats, ratio

Statistic = Callable[[Floats], Floats]
"""From sums of terms (... x terms) to a value for each."""
_NEGLIGIBLE = 1e-20


def critical_t(freedom: float) -> float:
    """For a 95% interval."""
    return float(stdtrit(freedom, 0.975))


@dataclass(frozen=True)
class Spread:
    """A figure, its variance and its degrees of freedom. Where nothing varies, the data give no interval or test."""

    value: float
    variance: float
    freedom: float

    def interval(self, lowest: float = -np.inf, highest: float = np.inf) -> Estimate:
        half = critical_t(self.freedom) * self._error
        low, high = np.clip([self.value - half, self.value + half], lowest, highest)
        return Estimate(self.value, float(low), float(high))

    @property
    def p(self) -> float:
        """Two-sided, against a true value of 0."""
        return float(2 * stdtr(self.freedom, -abs(self.value) / self._error))

    @property
    def _error(self) -> float:
        return self.variance**0.5 if self.variance > _NEGLIGIBLE else np.nan


@dataclass(frozen=True)
class Clusters:
    """Each reading's reader and patient, as numbers."""

    readers: NDArray[np.intp]
    patients: NDArray[np.intp]

    @classmethod
    def of(cls, readers: ArrayLike, patients: ArrayLike) -> "Clusters":
        return cls(pd.factorize(np.asarray(readers))[0], pd.factorize(np.asarray(patients))[0])

    def jackknife(self, terms: Floats, statistic: Statistic) -> Spread:
        """`terms` has a row per reading. A row of zeros takes no part."""
        used = terms.any(axis=1)
        terms, readers, patients = terms[used], self.readers[used], self.patients[used]
        value = float(statistic(terms.sum(axis=0)))
        if not len(terms):
            return Spread(value, np.nan, np.nan)
        by_patient, patient_count = _variance(terms, statistic, patients)
        if len(np.unique(readers)) == 1:
            return Spread(value, by_patient, patient_count - 1)
        by_reader, reader_count = _variance(terms, statistic, readers)
        by_cell, _ = _variance(terms, statistic, readers * (patients.max() + 1) + patients)
        variance = float(np.max([by_reader, by_reader + by_patient - by_cell, by_patient]))
        freedom = (reader_count - 1) * (variance / max(by_reader, _NEGLIGIBLE)) ** 2
        return Spread(value, variance, min(freedom, patient_count - 1))

    def mean(self, values: Floats) -> Spread:
        """Of the values that are not NaN."""
        return self.jackknife(_sum_and_count(values), _quotient)

    def difference(self, first: Floats, second: Floats, link: Statistic = np.asarray) -> Spread:
        """`link` of the mean of `first`, less that of `second`."""
        terms = np.hstack([_sum_and_count(first), _sum_and_count(second)])
        return self.jackknife(terms, lambda sums: link(_quotient(sums)) - link(_quotient(sums[..., 2:])))

    def proportion(self, hits: Floats) -> Estimate:
        """Wilson's interval, for as many independent readings as these are worth. It stays wide at 0 and 1."""
        spread, counted = self.mean(hits), ~np.isnan(hits)
        share = spread.value
        if not spread.variance >= 0:
            return Estimate(share, np.nan, np.nan)
        if 0 < share < 1:
            worth = min(float(counted.sum()), share * (1 - share) / max(spread.variance, _NEGLIGIBLE))
            freedom = spread.freedom if spread.freedom > 0 else counted.sum() - 1
        else:
            worth = len(np.unique(self.patients[counted]))
            freedom = worth - 1
        pull = critical_t(freedom) ** 2 / worth
        centre, half = share + pull / 2, np.sqrt(pull * share * (1 - share) + pull**2 / 4)
        low, high = np.clip([(centre - half) / (1 + pull), (centre + half) / (1 + pull)], [0, share], [share, 1])
        return Estimate(share, float(low), float(high))


def holm(p: ArrayLike) -> Floats:
    """Holm's adjustment for testing all of these. An undefined one stays so, and does not count."""
    ordered = pd.Series(np.asarray(p, float)).sort_values()
    factors = ordered.count() - np.arange(len(ordered))
    return (ordered * factors).cummax().clip(upper=1).sort_index().to_numpy()


def _variance(terms: Floats, statistic: Statistic, groups: NDArray[np.intp]) -> tuple[float, int]:
    """From leaving out one group at a time; and the number of groups."""
    names, codes = np.unique(groups, return_inverse=True)
    sums = np.column_stack([np.bincount(codes, column) for column in terms.T])
    return float((len(names) - 1) * statistic(sums.sum(axis=0) - sums).var()), len(names)


def _sum_and_count(values: Floats) -> Floats:
    return np.column_stack([np.nan_to_num(values), ~np.isnan(values)])


def _quotient(sums: Floats) -> Floats:
    return ratio(sums[..., 0], sums[..., 1])
