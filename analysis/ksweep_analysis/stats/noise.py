"""How well one side's times are known. docs/analysis.md gives the model."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .estimators import TINY_VARIANCE, Floats, Variance, fastest_logs, moderated, sampling_variance

# A pass with fewer cases cannot tell its own shift from their noise.
MIN_CASES_FOR_SHIFT = 8
# A repeat counts as at most this much slower than the middle one: the rest is a stall.
STALL = 1.25
# What is read of a row, beside its `case`.
TIMING_COLUMNS = [
    *("status", "source", "run", "uuid", "members", "member_count", "mode", "repeat"),
    *("time_s", "ci_low_s", "min_s", "sample_count"),
]

Codes = NDArray[np.intp]


class Timings:
    """One side's ok rows, reduced to arrays with an element for each of `cases`.

    The independent observations of a case are its `passes`: one per device where it was
    replicated, else one per repeat. `log_s` is their mean. `variance` and `freedom` are of the
    error that is the case's own; with one pass, that is sample noise alone. `fastest` and
    `slowest` span all that was seen.
    """

    def __init__(self, rows: pd.DataFrame) -> None:
        rows = rows.loc[rows["status"] == "ok", [*TIMING_COLUMNS, "case"]]
        places = rows[["source", "run", "uuid"]].drop_duplicates()
        self.places = set(places.itertuples(index=False, name=None))
        case, self.cases = pd.factorize(rows["case"], sort=True)
        passed = _passes(rows, case)
        number = pd.factorize(passed)[0]
        # A cell is one case in one pass.
        _, first, cell = np.unique(
            case * len(rows) + number, return_index=True, return_inverse=True
        )
        self._case, self._pass = case[first], number[first]
        measured = pd.Series(np.log(rows["time_s"].to_numpy()))
        repeats = measured.groupby([case, passed.clip(max=0)])
        tamed = measured.clip(upper=repeats.transform("quantile", 0.5, "lower") + np.log(STALL))
        self.stall_count = int((tamed < measured).sum())
        self.fastest = pd.Series(fastest_logs(rows)).groupby(case).min().to_numpy()
        self.slowest = tamed.groupby(case).max().to_numpy()
        log_s = _means(cell, tamed.to_numpy())
        sampling = _means(cell, sampling_variance(rows, tamed.to_numpy())) / np.bincount(cell)

        self.passes = np.bincount(self._case)
        self.log_s = _means(self._case, log_s)
        self._residual = log_s - self.log_s[self._case]
        scatter, repeated = self._scatter(), self.passes > 1
        variance, self.freedom = _means(self._case, sampling), np.full(len(self.cases), np.inf)
        variance[repeated] = np.maximum(variance[repeated], scatter.value)
        self.freedom[repeated] = scatter.freedom
        self.variance = variance / self.passes + TINY_VARIANCE

    def _scatter(self) -> Variance:
        """Of one pass of each repeated case, less the shift of that whole pass."""
        repeated = self.passes[self._case] > 1
        passed, own = self._pass[repeated], self._residual[repeated]
        size = np.bincount(passed)[passed]
        shifted = (own - _means(passed, own)[passed]) * np.sqrt(size / np.maximum(size - 1, 1))
        own = np.where(size >= MIN_CASES_FOR_SHIFT, shifted, own)
        squares = np.bincount(self._case[repeated], own**2, minlength=len(self.cases))
        freedom = self.passes[self.passes > 1] - 1.0
        return moderated(squares[self.passes > 1] / freedom, freedom)

    def shared_variance(self, cases: pd.Index) -> Variance:
        """Of the error that `cases` have in common, since whole passes run fast or slow."""
        members = self.cases.isin(cases) & (self.passes > 1)
        if not members.any():
            return Variance(0.0)
        passed, residual = self._pass[members[self._case]], self._residual[members[self._case]]
        freedom = float(self.passes[members].mean()) - 1
        measured = np.mean(_means(passed, residual)[passed] ** 2) / freedom
        explained = self.variance[members].mean() / members.sum()
        return Variance(max(float(measured - explained), 0.0), freedom)


def _means(groups: Codes, values: Floats) -> Floats:
    return np.bincount(groups, values) / np.maximum(np.bincount(groups), 1)


def _passes(rows: pd.DataFrame, case: Codes) -> Codes:
    """Each row's repeat; or, where its case was replicated, a number under 0 for its device."""
    device = pd.factorize(rows["uuid"] + rows["members"])[0]
    several = np.bincount(case, device != _means(case, device * 1.0)[case])[case] > 0
    replicated = several & ((rows["mode"] == "replicate") | (rows["member_count"] > 0)).to_numpy()
    return np.where(replicated, -1 - device, rows["repeat"])
