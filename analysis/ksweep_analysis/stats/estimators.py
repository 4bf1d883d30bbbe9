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


def sized_by_device(rows: pd.DataFrame) -> "pd.Series[bool]":
    """The rows whose work is a share of their device's memory, and so differs within a problem."""
    return (rows["op"] == "memory_test") & (rows["byte_count"] > 0)


def at_equal_work(rows: pd.DataFrame) -> pd.DataFrame:
    """With those rows' times scaled to their problem's largest size, so that they compare."""
    sizes = rows["byte_count"].where(sized_by_device(rows))
    if sizes.isna().all():
        return rows
    factor = (sizes.groupby(rows["problem_id"]).transform("max") / sizes).fillna(1)
    scaled = {n: rows[n] * factor for n in ("time_s", "ci_low_s", "ci_high_s", "min_s", "energy_j")}
    return rows.assign(**scaled, byte_count=(rows["byte_count"] * factor).round().astype(int))


def fastest_logs(rows: pd.DataFrame) -> Floats:
    """The least that each row's time may be: the end of its interval, or else its best sample."""
    low = rows["ci_low_s"].where(rows["ci_low_s"] > 0, rows["min_s"])
    return np.log(np.fmin(low.where(low > 0).to_numpy(), rows["time_s"].to_numpy()))


def sampling_variance(rows: pd.DataFrame, log_s: Floats | None = None) -> Floats:
    """Of each row's log time, from its own samples alone; 0 where there is only one.

    Only the fast side is looked at. A stall can move the slow side any distance.
    """
    log_s = np.log(rows["time_s"].to_numpy()) if log_s is None else log_s
    sigmas = np.sqrt(rows["sample_count"].to_numpy().clip(2) - 1).clip(max=1.96)
    return np.asarray(((log_s - fastest_logs(rows)).clip(0) / sigmas) ** 2)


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
