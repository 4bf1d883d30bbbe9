"""Which units (devices, or pairs of them) of one fleet are slow, and in which cases."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..results.schema import split_by_value
from .estimators import (
    MEDIAN_TO_MEAN_ERROR,
    Variance,
    fastest_logs,
    robust_scale,
    sampling_variance,
)

MIN_UNITS = 3
# The chance that noise alone names any unit at each scope: all cases, an op, a case.
FALSE_ALARM = 0.003
NOISE_FLOOR = 0.005
# A fleet of this size has a spread of its own, which a slow unit must stand out of.
MIN_UNITS_FOR_SPREAD = 8
SPREADS = 3.0
# With fewer cases, a unit's own speed cannot be told from their noise.
MIN_CASES_FOR_SPEED = 4
# A unit that at its very best is this far over the threshold is slow, whatever its own noise.
GROSS = 0.2


@dataclass(frozen=True)
class Lag:
    unit: str
    scope: str  # all, op or case
    cases: list[int]
    excess: float  # time over the fleet's, less 1
    sure: bool  # or else noise may explain it


class Fleet:
    """Log times over each case's median, as a table of units by cases.

    `rows` are ok, and have `unit` and `case`. Each of `fates` is a set of units that one fault
    would slow together. The slowest set is left out of what counts as normal, since it may be
    most of a small fleet.
    """

    def __init__(self, rows: pd.DataFrame, fates: Sequence[set[str]] = ()) -> None:
        rows = rows[["unit", "case", "op"]].assign(
            log_s=np.log(rows["time_s"]),
            sampling=sampling_variance(rows),
            fastest=fastest_logs(rows),
        )
        by_cell = rows.groupby(["unit", "case"])
        times = by_cell["log_s"].median().unstack()
        lag = (times - times.median()).median(axis="columns")
        suspects = max(fates, key=lambda units: lag[list(units)].mean(), default=set())
        self.normal = times.index.difference(list(suspects))
        typical = times.loc[self.normal].median().fillna(times.median())
        self.lags = times - typical
        self.best_lags = by_cell["log_s"].min().unstack() - typical
        self.fastest_lags = by_cell["fastest"].min().unstack() - typical
        self.sampling = (by_cell["sampling"].median() / by_cell.size()).unstack()
        self.ops = rows.groupby("case")["op"].first()
        self.speed = _middle_mean(self.lags)
        self.has_speed = len(self.ops) >= MIN_CASES_FOR_SPEED
        self.residuals = self.lags.sub(self.speed * self.has_speed, axis="index")
        self.noise = self._noise(by_cell["log_s"].sem())

    def _noise(self, repeat_errors: "pd.Series[float]") -> Variance:
        """Of one unit's time in one case, pooled over the fleet; no less than repeats show."""
        sizes = np.sort(self.residuals.loc[self.normal].abs().to_numpy(), axis=None)
        sizes = sizes[np.isfinite(sizes)]
        # Each median that was subtracted makes one residual about zero.
        sizes = sizes[len(self.ops) + self.has_speed * (len(self.normal) - 1) :]
        scale = robust_scale(sizes, floor=robust_scale(repeat_errors, NOISE_FLOOR))
        return Variance(scale**2, 6 + len(sizes) / 2)

    def find(self, threshold: float) -> Iterator[Lag]:
        """Each lag once, at the widest scope that shows it; then a doubtful one per unit."""
        limit = np.log1p(threshold)
        cases, units = self.ops.index, len(self.lags)
        ops = [group for group in split_by_value(self.ops).values() if len(group) > 1]
        scopes = {"all": [cases], "op": ops, "case": [cases[[i]] for i in range(len(cases))]}
        # How much of each unit's lag in each case has been reported.
        reported = self.lags * 0
        doubtful: dict[str, Lag] = {}
        for scope, groups in scopes.items():
            for group in groups:
                lag = _middle_mean(self.lags[group])
                over = lag - reported[group].mean(axis="columns") > limit
                if not over.any():
                    continue
                sure = over & (_middle_mean(self.best_lags[group]) > limit / 2)
                sure &= self._beyond_noise(scope, group, FALSE_ALARM / units / len(groups), limit)
                reported.loc[sure, group] = np.repeat(lag[sure].to_numpy()[:, None], len(group), 1)
                for unit in lag.index[sure | (over & ~lag.index.isin(doubtful))]:
                    measured = list(group[self.lags.loc[unit].loc[group].notna()])
                    found = Lag(unit, scope, measured, float(np.expm1(lag[unit])), bool(sure[unit]))
                    yield from [found] * found.sure
                    doubtful.setdefault(unit, found)
        yield from (lag for lag in doubtful.values() if not lag.sure)

    def _beyond_noise(self, scope: str, cases: pd.Index, chance: float, limit: float) -> pd.Series:
        count = self.lags[cases].count(axis="columns").to_numpy().clip(1)
        own = np.maximum(self.sampling[cases].median(axis="columns").to_numpy(), self.noise.value)
        variance = own / count * np.where(count > 2, MEDIAN_TO_MEAN_ERROR, 1)
        lag = _middle_mean((self.lags if scope == "all" else self.residuals)[cases])
        normal = lag[self.normal].dropna()
        spread = robust_scale(np.sort((normal - normal.median()).abs())[1:], NOISE_FLOOR)
        gross = _middle_mean(self.fastest_lags[cases]) > max(limit + GROSS, 2 * SPREADS * spread)
        if scope == "all":
            beyond = lag.gt(Variance(variance, self.noise.freedom).margin(chance))
            return gross | beyond & (
                (lag > SPREADS * spread) | (len(normal) < MIN_UNITS_FOR_SPREAD)
            )
        # Some cases are noisier than the rest on every unit.
        variance = np.maximum(variance, spread**2) * (1 + 1 / max(len(normal), 1))
        freedom = min(self.noise.freedom, 12 + len(normal))
        return gross | lag.gt(Variance(variance, freedom).margin(chance))


def _middle_mean(table: pd.DataFrame) -> "pd.Series[float]":
    """Per row, the mean without the highest and lowest quarter; of three values, the middle."""
    values = np.sort(table.to_numpy(), axis=1)
    count = np.isfinite(values).sum(axis=1, keepdims=True)
    place, cut = np.arange(values.shape[1]), (count + 1) // 4
    kept = np.where((place >= cut) & (place < count - cut), values, 0).sum(axis=1)
    return pd.Series(kept, index=table.index).div((count - 2 * cut).ravel())
