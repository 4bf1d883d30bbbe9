"""Speed ratios of two sides, with their uncertainty. Above 1, the other side is faster."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from .estimators import Floats, Variance, robust_scale
from .noise import Timings

DEFAULT_DRIFT = 0.01
# What a case without repeats is taken to vary by from run to run, at least and at most.
UNREPEATED_NOISE = (0.01, 0.05)


class Estimate(NamedTuple):
    """A figure above 0, and its range."""

    value: float
    low: float
    high: float

    def inverse(self) -> "Estimate":
        return Estimate(1 / self.value, 1 / self.high, 1 / self.low)

    def times(self, other: "Estimate") -> "Estimate":
        return Estimate(*(a * b for a, b in zip(self, other, strict=True)))

    def columns(self, name: str) -> dict[str, float]:
        return {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}


@dataclass(frozen=True)
class Ratio:
    """`least` and `most` set one side's slowest observations against the other's fastest."""

    log: Floats | float
    variance: Variance
    least: Floats | float
    most: Floats | float
    beyond: Variance  # of how far outside those the truth may lie

    def bounds(self, chance: float, allowance: float = 0) -> tuple[Floats, Floats]:
        """The logs that the truth is under, and over, with this chance each.

        Few or wild observations make the variance's margin any size. What was seen limits it.
        """
        margin, slack = self.variance.margin(chance) + allowance, self.beyond.margin(chance)
        low = np.maximum(self.log - margin, self.least - slack)
        return low, np.minimum(self.log + margin, self.most + slack)

    def columns(self) -> dict[str, Floats]:
        """The ratio and its 95% interval."""
        names, logs = ("ratio", "ratio_low", "ratio_high"), (self.log, *self.bounds(0.025))
        return {name: np.exp(log) for name, log in zip(names, logs, strict=True)}

    def estimate(self) -> Estimate:
        """The same, of a single ratio."""
        return Estimate(*map(float, self.columns().values()))


class Pair:
    """The cases that two sides both measured. Arrays have a line a side and a column a case."""

    def __init__(
        self,
        base: Timings,
        other: Timings,
        drift: float,
        noise: tuple[float, float] = UNREPEATED_NOISE,
    ) -> None:
        self.cases = base.cases.intersection(other.cases).sort_values()
        self._timings = (base, other)
        self._log_s, self._variance, self._freedom, passes, self._fastest, self._slowest = (
            np.array([getattr(t, name)[t.cases.get_indexer(self.cases)] for t in self._timings])
            for name in ("log_s", "variance", "freedom", "passes", "fastest", "slowest")
        )
        self._log_ratio = self._log_s[0] - self._log_s[1]
        self._unrepeated = passes == 1
        self.unrepeated_count = int(self._unrepeated.any(axis=0).sum())
        self.unrepeated_noise = self._unrepeated_noise(*noise)
        # What shifts a whole launch cancels where both sides come from the same one.
        self.drift_variance = 0.0 if base.places == other.places else 2 * drift**2
        self._beyond = (UNREPEATED_NOISE[1] ** 2 / passes).sum(axis=0) + self.drift_variance

    def _unrepeated_noise(self, least: float, most: float) -> Variance:
        """Run-to-run noise, judged by how the ratio jumps between neighbouring cases.

        Real differences between neighbours count as noise too, which errs on the wide side.
        The worst case is left out, or among few it would be its own excuse.
        """
        if not self.unrepeated_count:
            return Variance(0.0)
        lacking = self._unrepeated.any(axis=0)
        logs = self._log_ratio[lacking]
        steps = np.diff(np.delete(logs, logs.argmin())) / np.sqrt(2)
        known = np.median(self._variance.sum(axis=0)[lacking])
        sides = self._unrepeated.sum() / self.unrepeated_count
        variance = (robust_scale(steps, least) ** 2 - known) / sides
        return Variance(float(np.clip(variance, least**2, most**2)), 4 + len(steps) / 2)

    def shared_variance(self, cases: pd.Index) -> Variance:
        """Of the error that the ratios of `cases` have in common."""
        base, other = (timings.shared_variance(cases) for timings in self._timings)
        return base + other + Variance(self.drift_variance)

    def per_case(self, shared: bool = True) -> Ratio:
        """With each case's own error, and unless told otherwise the one that they share."""
        base, other = map(Variance, self._variance, self._freedom)
        noise = self.unrepeated_noise
        total = base + other + Variance(noise.value * self._unrepeated.sum(axis=0), noise.freedom)
        total = total + self.shared_variance(self.cases) if shared else total
        return self._ratio(lambda logs: logs, total, self._beyond)

    def geometric_mean(self, cases: pd.Index) -> Ratio:
        at = self.cases.get_indexer(cases)
        variance = self._of_sum(cases, np.full((2, len(cases)), 1 / len(cases)))
        return self._ratio(lambda logs: logs[:, at].mean(axis=1), variance, self._beyond[at].mean())

    def total_time(self, calls: "pd.Series[float]") -> Ratio:
        """Of a workload that makes this many calls of each case."""
        at, counts = self.cases.get_indexer(calls.index), calls.to_numpy()
        spent_s = counts * np.exp(self._log_s[:, at])
        variance = self._of_sum(calls.index, spent_s / spent_s.sum(axis=1, keepdims=True))
        return self._ratio(
            lambda logs: np.log(np.exp(logs[:, at]) @ counts), variance, self._beyond[at].mean()
        )

    def _ratio(
        self, combine: Callable[[Floats], Floats], variance: Variance, beyond: Floats | float
    ) -> Ratio:
        """`combine` makes each side's figure of its cases' log times."""
        log_s, fastest, slowest = map(combine, (self._log_s, self._fastest, self._slowest))
        least, most = fastest[0] - slowest[1], slowest[0] - fastest[1]
        return Ratio(log_s[0] - log_s[1], variance, least, most, Variance(beyond))

    def _of_sum(self, cases: pd.Index, shares: Floats) -> Variance:
        """The variance of a sum in which the log times of `cases` have these shares."""
        at, noise = self.cases.get_indexer(cases), self.unrepeated_noise
        own = (shares**2 * self._variance[:, at]).sum(axis=1)
        base, other = map(Variance, own, self._freedom[:, at].min(axis=1))
        unrepeated = Variance(
            noise.value * (shares**2)[self._unrepeated[:, at]].sum(), noise.freedom
        )
        return base + other + unrepeated + self.shared_variance(cases)
