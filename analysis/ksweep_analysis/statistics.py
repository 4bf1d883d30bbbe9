"""Estimators that comparisons and fleet checks share. All work on the logarithm of time."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import special

Floats = NDArray[np.floating[Any]]

MAD_TO_SIGMA = 1.4826
MEDIAN_TO_MEAN_ERROR = 1.2533
CLIP_SIGMAS = 4.0
# Keeps logarithms and quotients finite where every measurement is the same.
TINY_VARIANCE = 1e-12


@dataclass(frozen=True)
class Variance:
    """An estimated variance, or an array of them, with its degrees of freedom."""

    value: Floats | float
    freedom: Floats | float = np.inf

    def __add__(self, other: "Variance") -> "Variance":
        """Of the sum of independent errors, after Welch and Satterthwaite."""
        total = self.value + other.value
        spread = self.value**2 / self.freedom + other.value**2 / other.freedom
        return Variance(total, (total**2 + TINY_VARIANCE**2) / (spread + TINY_VARIANCE**3))

    def margin(self, chance: float) -> Floats:
        """The error that is exceeded, in one given direction, with this chance."""
        return np.asarray(-special.stdtrit(self.freedom, chance) * np.sqrt(self.value))


def sampling_variance(rows: pd.DataFrame) -> Floats:
    """Of each row's log median, from its own samples alone; 0 where there is only one."""
    low, high, stddev, median, count = (
        rows[name].to_numpy()
        for name in ("ci_low_s", "ci_high_s", "stddev_s", "median_s", "sample_count")
    )
    with np.errstate(all="ignore"):
        by_interval = np.log(high / low) / (2 * 1.96)
        by_spread = MEDIAN_TO_MEAN_ERROR * stddev / median / np.sqrt(count)
    error = np.where(np.isfinite(by_interval), by_interval, by_spread)
    return np.where(np.isfinite(error), error**2, 0.0)


def robust_scale(deviations: ArrayLike, floor: float) -> float:
    """The standard deviation about zero, at least `floor`, once wild values are left out."""
    sizes = np.abs(np.asarray(deviations, dtype=float))
    sizes = sizes[np.isfinite(sizes)]
    if sizes.size == 0:
        return floor
    scale = max(MAD_TO_SIGMA * float(np.quantile(sizes, 0.5, method="lower")), floor)
    for _ in range(2):
        scale = max(float(np.sqrt(np.mean(sizes[sizes <= CLIP_SIGMAS * scale] ** 2))), floor)
    return scale


def moderated(variances: Floats, freedom: Floats) -> Variance:
    """Steadies variances from a few repeats each by what all of them have in common.

    This is Smyth's empirical Bayes estimate: the more alike the cases' noise, the more freedom
    each borrows. Here it never lowers a variance, so that one wild repeat widens its interval.
    """
    if len(variances) < 4:
        return Variance(variances, freedom)
    logs = np.log(variances + TINY_VARIANCE) - special.digamma(freedom / 2) + np.log(freedom / 2)
    excess = np.var(logs, ddof=1) - np.mean(special.polygamma(1, freedom / 2))
    candidates = np.geomspace(0.1, min(freedom.sum() / 2, 50), 200)
    borrowed = candidates[np.argmin(np.abs(special.polygamma(1, candidates / 2) - excess))]
    typical = np.exp(np.mean(logs) + special.digamma(borrowed / 2) - np.log(borrowed / 2))
    blend = (borrowed * typical + freedom * variances) / (borrowed + freedom)
    return Variance(np.maximum(blend, variances), freedom + borrowed)
