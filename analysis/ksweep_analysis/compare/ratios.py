"""Speed ratios of two sides, with their uncertainty. Above 1, the other side is faster."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..statistics import Floats, Variance, robust_scale
from .noise import Timings

DEFAULT_DRIFT = 0.01
# What a case without repeats is taken to vary by from run to run, at least and at most.
UNREPEATED_NOISE = (0.01, 0.05)


@dataclass(frozen=True)
class Ratio:
    log: Floats | float
    variance: Variance

    def columns(self) -> dict[str, Floats | float]:
        """The ratio and its 95% interval."""
        margin = self.variance.margin(0.025)
        return {
            "ratio": np.exp(self.log),
            "ratio_low": np.exp(self.log - margin),
            "ratio_high": np.exp(self.log + margin),
        }


class Pair:
    """The cases that two sides both measured. Arrays have a line a side and a column a case."""

    def __init__(self, base: Timings, other: Timings, drift: float) -> None:
        self.cases = base.cases.intersection(other.cases).sort_values()
        self._timings = (base, other)
        tables = [
            np.array([side.log_s, side.variance, side.freedom, side.passes]).take(
                side.cases.get_indexer(self.cases), axis=1
            )
            for side in self._timings
        ]
        self._log_s, self._variance, self._freedom, passes = np.stack(tables, axis=1)
        self._log_ratio = self._log_s[0] - self._log_s[1]
        self._unrepeated = passes == 1
        self.unrepeated_count = int(self._unrepeated.any(axis=0).sum())
        self.unrepeated_noise = self._unrepeated_noise()
        # What shifts a whole launch cancels where both sides come from the same one.
        self._drift = 0.0 if base.places == other.places else drift

    def _unrepeated_noise(self) -> Variance:
        """Run-to-run noise, judged by how the ratio jumps between neighbouring cases.

        Real differences between neighbours count as noise too, which errs on the wide side.
        The worst case is left out, or among few it would be its own excuse.
        """
        if not self.unrepeated_count:
            return Variance(0.0)
        lacking = self._unrepeated.any(axis=0)
        least, most = UNREPEATED_NOISE
        logs = self._log_ratio[lacking]
        steps = np.diff(np.delete(logs, logs.argmin())) / np.sqrt(2)
        known = np.median(self._variance.sum(axis=0)[lacking])
        sides = self._unrepeated.sum() / self.unrepeated_count
        variance = (robust_scale(steps, least) ** 2 - known) / sides
        return Variance(float(np.clip(variance, least**2, most**2)), 4 + len(steps) / 2)

    def shared_variance(self, cases: pd.Index) -> Variance:
        """Of the error that the ratios of `cases` have in common."""
        base, other = (timings.shared_variance(cases) for timings in self._timings)
        return base + other + Variance(2 * self._drift**2)

    def per_case(self, shared: bool = True) -> Ratio:
        """With each case's own error, and unless told otherwise the one that they share."""
        base, other = map(Variance, self._variance, self._freedom)
        noise = self.unrepeated_noise
        total = base + other + Variance(noise.value * self._unrepeated.sum(axis=0), noise.freedom)
        return Ratio(self._log_ratio, total + self.shared_variance(self.cases) if shared else total)

    def geometric_mean(self, cases: pd.Index) -> Ratio:
        log = self._log_ratio[self.cases.get_indexer(cases)].mean()
        return Ratio(float(log), self._of_sum(cases, np.full((2, len(cases)), 1 / len(cases))))

    def total_time(self, calls: "pd.Series[float]") -> Ratio:
        """Of a workload that makes this many calls of each case."""
        spent_s = calls.to_numpy() * np.exp(self._log_s[:, self.cases.get_indexer(calls.index)])
        totals_s = spent_s.sum(axis=1)
        variance = self._of_sum(calls.index, spent_s / totals_s[:, None])
        return Ratio(float(np.log(totals_s[0] / totals_s[1])), variance)

    def _of_sum(self, cases: pd.Index, shares: Floats) -> Variance:
        """The variance of a sum in which the log times of `cases` have these shares."""
        at, noise = self.cases.get_indexer(cases), self.unrepeated_noise
        own = (shares**2 * self._variance[:, at]).sum(axis=1)
        base, other = map(Variance, own, self._freedom[:, at].min(axis=1))
        unrepeated = Variance(
            noise.value * (shares**2)[self._unrepeated[:, at]].sum(), noise.freedom
        )
        return base + other + unrepeated + self.shared_variance(cases)
