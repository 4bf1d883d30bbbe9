"""Which units (devices, or pairs of them) of one fleet are slow, and in which cases."""

from collections.abc import Callable, Iterator, Sequence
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
# Sound devices spread less than this, so a fleet cannot excuse its slow ones by being uneven.
MAX_SPREAD = 0.03
TIER_SPREADS = 5.0  # between a fast tier and the rest
# Sound chips differ this much more in a case at the power cap or on the bus.
ROOM = 2.0
LUCK = 3.0  # no chip beats all its peers by so many thresholds


@dataclass(frozen=True)
class Lag:
    unit: str
    scope: str  # all, op or case
    cases: list[int]
    excess: float  # time over the fleet's, less 1
    sure: bool  # or else noise may explain it


class Fleet:
    """Log times over each case's normal one, as a table of units by cases.

    `rows` are ok, and have `unit`, `case` and `varies`, which gives a case more room. What is
    normal is the median, or else that of a tier of faster units: most of a fleet may be slow.
    `is_by_design` says whether such a tier is no sign of a fault. Each of `faults` is a set of
    units that one fault would slow together, of which the slowest is not normal either.
    In a `noisy` fleet, such as a network, a lag within the noise is no cause for doubt.
    """

    def __init__(
        self,
        rows: pd.DataFrame,
        threshold: float,
        faults: Sequence[set[str]] = (),
        is_by_design: Callable[[set[str]], bool] = lambda _: False,
        noisy: bool = False,
    ) -> None:
        self._limit, self._is_by_design, self._noisy = np.log1p(threshold), is_by_design, noisy
        self._room = rows.groupby("case")["varies"].any().map({True: ROOM, False: 1.0})
        self._ops = rows.groupby("case")["op"].first()
        self.has_tiers = False
        self._doubts: list[Lag] = []
        rows = rows[["unit", "case"]].assign(
            log_s=np.log(rows["time_s"]),
            sampling=sampling_variance(rows),
            fastest=fastest_logs(rows),
        )
        by_cell = rows.groupby(["unit", "case"])
        times = by_cell["log_s"].median().unstack()
        self._normal = self._normal_cells(times, faults)
        typical = times.where(self._normal).median().fillna(times.median())
        self._lags = times - typical
        self._best_lags = by_cell["log_s"].min().unstack() - typical
        self._fastest_lags = by_cell["fastest"].min().unstack() - typical
        self._sampling = (by_cell["sampling"].median() / by_cell.size()).unstack()
        self._has_speed = len(self._ops) >= MIN_CASES_FOR_SPEED
        self._residuals = self._lags.sub(_middle_mean(self._lags) * self._has_speed, axis="index")
        self._noise = self._pooled_noise(by_cell["log_s"].sem())

    def _normal_cells(self, times: pd.DataFrame, faults: Sequence[set[str]]) -> pd.DataFrame:
        lag = _middle_mean(times - times.median())
        suspects = max(faults, key=lambda units: lag[list(units)].mean(), default=set())
        cases = list(map(int, times.columns))
        typical = times.count(axis="columns") * 2 >= len(cases)  # few cases show no overall speed
        units = self._reference(lag[typical], "all", cases, self._limit)
        is_normal = times.index.isin(units or set(times.index) - suspects)
        normal = times.notna().mul(is_normal, axis="index")
        for case in cases if len(cases) > 1 else []:
            gap = 2 * self._limit * self._room[case]
            if fast := self._reference(times.loc[is_normal, case].dropna(), "case", [case], gap):
                normal[case] = times.index.isin(fast)
        return normal

    def _reference(self, logs: pd.Series, scope: str, cases: list[int], gap: float) -> set[str]:
        """One fast unit may be a lucky chip, or have had the bus to itself: it only casts doubt."""
        fast = self._fast_tier(logs, gap)
        lags = logs.drop(list(fast)) - logs.min()
        if len(fast) != 1 or (scope == "all" and lags.median() > LUCK * gap):
            return fast
        for unit, lag in lags[lags > gap].items():
            self._doubts.append(Lag(str(unit), scope, cases, float(np.expm1(lag)), False))
        return set()

    def _fast_tier(self, logs: pd.Series, gap: float) -> set[str]:
        """The fastest units, if most others are slower by `gap` and far more than they spread."""
        logs = logs.sort_values()
        values, size = logs.to_numpy(), len(logs)
        if size < MIN_UNITS or values[size // 2] - values[0] <= gap:
            return set()
        # The widest steps under the median are tried.
        for last in np.argsort(-np.diff(values[: size // 2 + 1]))[:4]:
            fast, rest = values[: last + 1], values[last + 1 :]
            deviations = np.sort(np.abs([*(fast - np.median(fast)), *(rest - np.median(rest))]))
            spread, step = robust_scale(deviations[2:], NOISE_FLOOR), rest[0] - fast[-1]
            apart = np.median(rest) - np.median(fast) > max(gap, TIER_SPREADS * spread)
            if (apart and step > spread) or step > gap + GROSS:
                if self._is_by_design(tier := set(logs.index[: last + 1])):
                    self.has_tiers = True
                    return set()
                faster = self._fast_tier(logs.iloc[: last + 1], gap)
                return faster if len(faster) > 1 else tier
        return set()

    def _pooled_noise(self, repeat_errors: "pd.Series[float]") -> Variance:
        """Of one unit's time in one case, pooled over the fleet; no less than repeats show."""
        sizes = np.sort(self._residuals.where(self._normal).abs().to_numpy(), axis=None)
        sizes, units = sizes[np.isfinite(sizes)], self._normal.any(axis="columns").sum()
        # Each median that was subtracted makes one residual about zero.
        sizes = sizes[len(self._ops) + self._has_speed * (units - 1) :]
        scale = robust_scale(sizes, floor=robust_scale(repeat_errors, NOISE_FLOOR))
        return Variance(scale**2, 6 + len(sizes) / 2)

    @property
    def least_lag(self) -> float:
        """That stands out of the noise in a single case."""
        return float(np.expm1(min(float(self._noise.margin(FALSE_ALARM / self._lags.size)), GROSS)))

    def lags(self) -> Iterator[Lag]:
        """Each lag once, at the widest scope that shows it; then a doubtful one per unit."""
        cases, units = self._ops.index, len(self._lags)
        ops = [group for group in split_by_value(self._ops).values() if len(group) > 1]
        scopes = {"all": [cases], "op": ops, "case": [cases[[i]] for i in range(len(cases))]}
        # How much of each unit's lag in each case has been reported.
        reported = self._lags * 0
        doubtful: dict[str, Lag] = {}
        for scope, groups in scopes.items():
            for group in groups:
                lag = _middle_mean(self._lags[group])
                limit = self._limit * (1 if scope == "all" else self._room[group].min())
                over = lag - reported[group].mean(axis="columns") > limit
                if not over.any():
                    continue
                sure, unlikely = self._beyond_noise(scope, group, FALSE_ALARM / units / len(groups))
                sure &= over & (_middle_mean(self._best_lags[group]) > limit / 2)
                over &= unlikely | (lag > GROSS) | (scope == "all" and not self._noisy)
                reported.loc[sure, group] = np.repeat(lag[sure].to_numpy()[:, None], len(group), 1)
                measured = self._lags[group].notna()
                for unit in lag.index[sure | (over & ~lag.index.isin(doubtful))]:
                    own = list(group[measured.loc[unit]])
                    found = Lag(unit, scope, own, float(np.expm1(lag[unit])), bool(sure[unit]))
                    yield from [found] * found.sure
                    doubtful.setdefault(unit, found)
        for found in self._doubts:
            doubtful.setdefault(found.unit, found)
        yield from (lag for lag in doubtful.values() if not lag.sure)

    def _beyond_noise(self, scope: str, cases: pd.Index, chance: float) -> tuple[pd.Series, ...]:
        """The units whose lag noise does not explain, and those whose lag it hardly does."""
        count = self._lags[cases].count(axis="columns").to_numpy().clip(1)
        own = np.fmax(self._sampling[cases].median(axis="columns").to_numpy(), self._noise.value)
        variance = own / count * np.where(count > 2, MEDIAN_TO_MEAN_ERROR, 1)
        table = (self._lags if scope == "all" else self._residuals)[cases]
        lag, normal = _middle_mean(table), _middle_mean(table.where(self._normal[cases])).dropna()
        spread = robust_scale(np.sort((normal - normal.median()).abs())[1:], NOISE_FLOOR)
        far = max(self._limit + GROSS, 2 * SPREADS * min(spread, 2 * MAX_SPREAD))
        gross = _middle_mean(self._fastest_lags[cases]) > far
        if scope == "all":
            sure = lag.gt(Variance(variance, self._noise.freedom).margin(chance))
            if len(normal) >= MIN_UNITS_FOR_SPREAD:
                sure &= lag > SPREADS * min(spread, MAX_SPREAD)
        else:
            # Some cases are noisier than the rest on every unit.
            variance = np.maximum(variance, spread**2) * (1 + 1 / max(len(normal), 1))
            freedom = min(self._noise.freedom, 12 + len(normal))
            sure = lag.gt(Variance(variance, freedom).margin(chance))
        unlikely = sure | lag.gt(Variance(variance).margin(chance))
        return gross | sure, unlikely


def _middle_mean(table: pd.DataFrame) -> "pd.Series[float]":
    """Per row, the mean without the highest and lowest quarter; of three values, the middle."""
    values = np.sort(table.to_numpy(), axis=1)
    count = np.isfinite(values).sum(axis=1, keepdims=True)
    place, cut = np.arange(values.shape[1]), (count + 1) // 4
    kept = np.where((place >= cut) & (place < count - cut), values, 0).sum(axis=1)
    return pd.Series(kept, index=table.index).div((count - 2 * cut).ravel())
