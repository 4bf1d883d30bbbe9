"""The speed of a whole step, and its range. docs/decision.md gives the model."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..stats.estimators import Floats
from ..stats.limits import limits_of
from ..stats.noise import Timings
from ..stats.ratios import UNREPEATED_NOISE, Estimate, Pair
from .mixes import GAP, IDLE_TIME, Mix

KINDS = ("case", "gap", "idle", "communication")  # of a step's parts
MEMORY_BYTES = 1 << 29  # a copy that moves less may stay in a cache
UNKNOWN = 2.0  # by which sides may differ in what nothing was measured of
# How much of the work in a step may have another limit than its case, and so be no faster, or have
# the memory's ratio or the arithmetic's. `MISFIT` is for time that the case misses.
REPLAY, STAND_IN, MISFIT = 0.1, 0.3, 1.0
BURST_NOISE, BURST_DRIFT = 0.004, 0.4  # of a GPU at its fixed clock; the latter is of --drift
PACE = 0.05  # how much a factor common to all cases counts against a side being the traced one
OTHER_HOST = 0.2  # by which a host may be faster at feeding its device
PROFILER = 1 / 3  # of a traced step may be the profiler's own cost


class Step:
    """`timings` are of each side, and `cases` has a row of each case.

    `sides` are those that have a score: a time for each of the step's cases that any side has.
    The `anchor` is the one that is most like the traced machine, and `fit` is its.
    """

    def __init__(
        self, mix: Mix, timings: Sequence[Timings], cases: pd.DataFrame, drift: float
    ) -> None:
        self._timings, self._cases = timings, cases
        self.parts = parts = mix.parts.assign(kind=_kinds(mix.parts, timings))
        self._run = run = parts[parts["kind"] == "case"]
        self.cases = pd.Index(run["case"].unique()).sort_values()
        self.time_s = {
            side: pd.Series(np.exp(own.log_s), own.cases)[run["case"]].set_axis(run.index)
            for side, own in enumerate(timings)
            if self.cases.isin(own.cases).all() and run["share"].fillna(run["calls"]).sum() > 0
        }
        self.sides = list(self.time_s) if 0 in self.time_s else []
        self._traced = bool(run["traced_s"].notna().all())
        self._noise = (drift, UNREPEATED_NOISE)
        if self._traced and self.sides:
            self._noise = _noise(run, cases, drift)
        fits = {side: self._fit(side) for side in self.sides}
        self.anchor = min(fits, key=lambda side: _distance(fits[side], side), default=0)
        self.fit = fits.get(self.anchor, pd.DataFrame())
        self._weights: dict[int, pd.Series[float]] = {}
        self._projections: dict[tuple[int, int], Projection] = {}
        self._doubted = self._with_doubts()

    def share_of(self, *kinds: str) -> float:
        """Of the step's time, as the workload gives it; NaN if it does not."""
        shares = self.parts["share"].where(self.parts["kind"].isin(kinds), self.parts["share"] * 0)
        return round(float(shares.sum(min_count=1)), 9)

    def _fit(self, side: int) -> pd.DataFrame:
        """Each case's `share`, and the `factor` by which it takes longer than in the trace."""
        run = self._run.assign(time_s=self._run["calls"] * self.time_s[side])
        run["traced_s"] += run["overlapped_s"]
        sums = run.groupby("case")[["share", "time_s", "traced_s"]].sum()
        sums = sums[(sums["time_s"] > 0) & (sums["traced_s"] > 0)]
        return sums.assign(factor=sums["time_s"] / sums["traced_s"])

    def _with_doubts(self) -> pd.DataFrame:
        parts = self.parts.assign(doubt=0.0, misfit=0.0, pace=1.0)
        if self._traced and self.sides:
            typical = _typical(self.fit)
            matched = np.exp(-np.abs(np.log(parts["case"].map(self.fit["factor"] / typical))))
            parts = parts.assign(doubt=REPLAY, misfit=MISFIT * (1 - matched.fillna(1)))
            parts["pace"] = np.fmin(typical, 1)
        parts["doubt"] += STAND_IN * parts["stand_in"]
        return parts

    def weights(self, side: int) -> "pd.Series[float]":
        """Each part's share of the step on this side."""
        if side not in self._weights:
            spent = self.parts["share"]
            if spent.isna().all():
                spent = (self._run["calls"] * self.time_s[side]).reindex(spent.index, fill_value=0)
            elif side != self.anchor:
                spent = spent / self.between(self.anchor, side).ratios
            self._weights[side] = spent / float(spent.sum())
        return self._weights[side]

    def shares(self, side: int) -> "pd.Series[float]":
        """The same by case, with IDLE_TIME, and with the rest as GAP."""
        kind = self.parts["kind"]
        case = self.parts["case"].where(kind == "case", GAP).mask(kind == "idle", IDLE_TIME)
        return self.weights(side).groupby(case).sum()

    def calls(self, side: int) -> "pd.Series[float]":
        """Of each case, in the proportions that give it its weight on this side."""
        calls = self.weights(side)[self._run.index] / self.time_s[side]
        return calls.groupby(self._run["case"]).sum()

    def between(self, base: int, other: int) -> "Projection":
        if (base, other) not in self._projections:
            pair = Pair(self._timings[base], self._timings[other], *self._noise)
            parts = self._doubted.assign(weight=self.weights(base))
            cases = self._cases.loc[pair.cases]
            self._projections[base, other] = Projection(parts, pair, cases, self.calls(base))
        return self._projections[base, other]

    def speed(self, base: int, other: int) -> Estimate:
        """Of `other` over `base`. What was not measured is known only on the anchor."""
        if other == self.anchor and other != base:
            return self.between(other, base).estimate().inverse()
        return self.between(base, other).estimate()


class Projection:
    """Carries a step from one side, on which its `parts` have their `weight`, to another."""

    def __init__(
        self, parts: pd.DataFrame, pair: Pair, cases: pd.DataFrame, calls: "pd.Series[float]"
    ) -> None:
        self._parts, self._weight = parts, parts["weight"].to_numpy()
        self._is = {kind: (parts["kind"] == kind).to_numpy() for kind in KINDS}
        self._on_device = (self._is["case"] | self._is["gap"]) & (parts["limited_by"] != "network")
        self._measured = pair.total_time(calls)
        self._seen = seen = pd.Series(np.exp(pair.per_case().log), pair.cases)
        limits = limits_of(cases)
        sizes = cases["byte_count"][(cases["op"] == "copy") & (limits == "memory")]
        self.memory = seen[sizes.index[(sizes == sizes.max()) & (sizes >= MEMORY_BYTES)]].mean()
        spent = parts.groupby("case")["weight"].sum().reindex(seen.index, fill_value=0)
        products = seen[limits == "arithmetic"]
        weights = spent[products.index] + 1e-9  # those outside the step count if it has none
        self._arithmetic = weights.sum() / (weights / products).sum() if len(products) else np.nan
        self._links = seen[limits == "network"]
        self.known = {"gap": self.memory * self._arithmetic > 0, "communication": any(self._links)}
        usual = float(np.exp(self._measured.log))
        memory, arithmetic = np.nan_to_num([self.memory, self._arithmetic], nan=usual)
        gaps = parts["limited_by"].map({"memory": memory, "arithmetic": arithmetic})
        gaps = gaps.astype(float).fillna(np.sqrt(memory * arithmetic)).where(self._is["gap"], 1)
        self.ratios = parts["case"].map(seen).where(self._is["case"], gaps).to_numpy()

    def kernel_ratio(self) -> float:
        """Of the time in which the device works."""
        weight = self._weight * self._on_device
        return float(weight.sum() / (weight / self.ratios).sum()) if weight.any() else np.nan

    def estimate(self) -> Estimate:
        """Errors that are independent add as squares. What was not measured adds in full."""
        log = self._log(self.ratios)
        noisy = [np.exp(end - self._measured.log) for end in self._measured.bounds(0.025)]
        timed = self._is["case"] | self._is["gap"]
        errors = np.array(
            [self._log(self.ratios * np.where(timed, factor, 1)) - log for factor in noisy]
            + [*self._margins(-1), *self._margins(1)]
            + [end - log for end in self._with_other_waiting(np.exp(-log))]
        )
        low, high = self._unmeasured()
        low -= np.linalg.norm(errors.clip(max=0))
        high += np.linalg.norm(errors.clip(min=0))
        return Estimate(*map(float, np.exp([log, low, high])))

    def _log(self, ratios: Floats) -> float:
        """Of the step's speed, where its parts have these."""

        def time(ratios: Floats | float) -> float:
            spent = self._weight / ratios
            hidden = (self._parts["overlapped"] / ratios).sum()
            return float(spent.sum() + max(hidden - spent[self._on_device].sum(), 0))

        return float(np.log(time(1) / time(ratios)))

    def _margins(self, sign: int) -> Floats:
        """Down or up: for cases that are not quite the step's work, and for another host."""
        spent = self._weight / self.ratios
        influence = (self._weight + spent / spent.sum()) / 2
        limits = [self.memory, self._arithmetic] if self.known["gap"] else self._seen
        furthest = max(sign * np.log([1, *limits]))
        reach = influence * (furthest - sign * np.log(self.ratios)).clip(min=0)
        run = self._parts.assign(influence=influence, reach=reach)[self._is["case"]]
        # The rows of one case err together.
        own = [run["reach"] * run["misfit"], run["influence"] * run["merge_error"]]
        idle = influence[self._is["idle"]].sum()
        margins = [
            *(np.linalg.norm(errors.groupby(run["case"]).sum()) for errors in own),
            *(run["reach"] * run["doubt"]).groupby(run["stand_in"]).sum(),
            OTHER_HOST * idle * min(2 * idle, 1),  # short pauses are the device's own
        ]
        return sign * np.array(margins)

    def _with_other_waiting(self, time: float) -> Floats:
        """A step that waits hides some of its kernels' gain. A traced one may really wait less,
        and it waits more where the kernels have a faster `pace` than they had in the trace."""
        idle = self._weight * self._is["idle"]
        spurious = min(idle[self._parts["stand_in"]].sum(), PROFILER)
        paced = self._weight * np.where(self._on_device, self._parts["pace"], 1)
        shift = np.average(1 / self.ratios, weights=paced) - self._weight @ (1 / self.ratios)
        times = time + idle.sum() * (1 - time), (time - spurious) / (1 - spurious), time + shift
        return np.array([-np.log(own) for own in times])

    def _unmeasured(self) -> tuple[float, float]:
        """The least and the most log speed, whatever limits the gaps and the communication."""
        gaps = _reach(self._seen, self.known["gap"])
        network = _reach(self._links, self.known["communication"])
        if self._parts["share"].isna().all() and not self._is["case"].all():  # of any length
            return np.log(gaps[0]), np.log(gaps[1])
        kinds = [self._is["gap"], self._is["communication"]]
        low, high = (np.select(kinds, [gaps[end], network[end]], self.ratios) for end in (0, 1))
        return self._log(low), self._log(high)


def _noise(
    run: pd.DataFrame, cases: pd.DataFrame, drift: float
) -> tuple[float, tuple[float, float]]:
    """The drift of a traced step, and the least and most noise of a case without repeats.

    A GPU that times itself is steadier than a host, and in bursts it keeps its clock. But large
    products draw so much power that they differ from chip to chip even then.
    """
    cases, weights = cases.loc[run["case"]], run["share"].to_numpy()
    on_gpu = ((cases["timer"] == "device") & (cases["backend"] != "cpu")).to_numpy()
    burst = on_gpu & (cases["load"] == "burst").to_numpy()
    drifts = np.where(burst & (limits_of(cases) != "arithmetic"), BURST_DRIFT * drift, drift)
    kinds = [burst[:, None], on_gpu[:, None]]
    noises = np.select(kinds, [BURST_NOISE, UNREPEATED_NOISE[0]], UNREPEATED_NOISE)
    least, most = np.average(noises, 0, weights)
    return float(np.average(drifts, 0, weights)), (least, most)


def _distance(fit: pd.DataFrame, side: int) -> float:
    """From the traced machine, on which the shares hold. In doubt that is the baseline.
    A side that is faster in all cases alike has the same shares, but for what was not run."""
    if fit.empty:
        return 0
    pace = _typical(fit)
    spread = float(fit["share"].dot(np.abs(np.log(fit["factor"] / pace))))
    offset = abs(np.log(pace)) * (PACE + 1 - float(fit["share"].sum()))
    return float(spread + offset) * (2 if side else 1)


def _typical(fit: pd.DataFrame) -> float:
    """The median of the factors, by their shares."""
    fit = fit.sort_values("factor")
    return float(fit["factor"][fit["share"].cumsum() >= fit["share"].sum() / 2].min())


def _kinds(parts: pd.DataFrame, timings: Sequence[Timings]) -> Floats:
    """A case that no side has is a gap. A collective counts as a case only if all sides have it."""
    side_count = np.sum([parts["case"].isin(side.cases) for side in timings], axis=0)
    idle = (parts["case"] == GAP) & (parts["limited_by"] == "host")
    apart = (parts["limited_by"] == "network") & (side_count < len(timings))
    return np.select([idle, apart, side_count > 0], ["idle", "communication", "case"], "gap")


def _reach(ratios: "pd.Series[float]", known: bool) -> tuple[float, float]:
    """Sides that differ in what was measured may differ as much, either way, in what was not."""
    least, most = min([1, *ratios]), max([1, *ratios])
    apart = min(max(most, 1 / least), UNKNOWN) if known else UNKNOWN
    return min(least, 1 / apart), max(most, apart)
