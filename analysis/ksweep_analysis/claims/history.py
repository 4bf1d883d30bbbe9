"""What changed between launches that measured the same devices, and when."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..results.reader import Results
from ..results.schema import LAUNCH, LOST, group_numbers
from ..results.wording import case_texts, value_text
from ..stats.estimators import at_equal_work, robust_scale
from ..stats.noise import Timings
from ..stats.periods import SETUP, periods
from ..stats.ratios import Estimate, Pair

CHANCE = 0.05  # that noise alone is called a change, anywhere in a history
LEAST_CHANGE = 0.02
# How far a device's change must be from the usual one: at least, and in standard deviations.
LEAST_DEPARTURE, DEPARTURE_SCALES = {"op": 0.05, "case": 0.1}, 5
UPDATES = {"unit": "device", **SETUP}
CELL = ["slot", "case"]


@dataclass(frozen=True)
class Change:
    """In the speed of some `cells` of one op. Without a `ratio`, they have begun to fail."""

    cells: pd.DataFrame
    ratio: Estimate | None
    of_all_cases: bool = False
    of_all_devices: bool = False  # of its step


@dataclass(frozen=True)
class Step:
    """The `cells` of like devices whose setup changed alike, between the same two periods.

    Each has the columns of the earlier cell too, as `old_NAME`.
    """

    cells: pd.DataFrame
    changes: list[Change]


def shares_devices(results: Results) -> bool:
    """Whether a device ran a case again: in another file, or in another period of the only one.

    Each file that has a task of another must have such a case, or it is a rival. A CPU counts
    only where there is no GPU.
    """
    if len(results.runs) < 2:
        return False
    key = ["uuid", "model", "backend", *results.roles.task, *results.roles.variant]
    seen = results.rows.loc[results.rows["status"] == "ok", [*LAUNCH, *key]].drop_duplicates()
    if (on_gpu := seen["backend"] != "cpu").any():
        seen = seen[on_gpu]
    apart = "source"
    if len(results.paths) == 1:
        seen, apart = seen.join(periods(results), on=LAUNCH), "period"
    seen = seen.drop_duplicates([apart, *key])
    again = set(seen.loc[seen.duplicated(key, keep=False), "source"])
    in_common = seen.groupby(results.roles.task)["source"].transform("nunique") > 1
    return bool(again) and again >= set(seen.loc[in_common, "source"])


class History:
    """Each device is held to itself, case by case, so a fleet may gain and lose both.

    A device shares its `slot` with the one that it replaced. `cells` has a line for each period,
    slot and case. `steps` are from each period to the next that has the cell. `trends` are from its
    first to its last, with what the steps do not add up to.
    """

    def __init__(self, results: Results, drift: float) -> None:
        self._drift, self._rows = drift, _rows(results)
        own = self._rows.groupby(["period", *CELL])
        facts = ["time", "label", "name", "host", "in_group", "model", "op", "title", *UPDATES]
        columns = own[[*facts, "library"]].last(), own["log_s"].median(), own["failed"].any()
        cells = self.cells = pd.concat(columns, axis="columns").reset_index()
        numbers = cells.index.to_series().groupby([cells[name] for name in CELL])
        self.steps = list(self._steps(numbers.shift().dropna()))
        ends = (numbers.transform("max") == cells.index) & (numbers.cumcount() > 1)
        self.trends = list(self._untold(self._steps(numbers.transform("min")[ends])))
        self.unmatched = int((numbers.transform("size") == 1).groupby(cells["case"]).all().sum())

    def absences(self) -> Iterator[tuple[float, list[str]]]:
        """The time of each period that lacks devices which their model's last one had."""
        devices = self.cells[~self.cells["in_group"]].drop_duplicates(["period", "slot"])
        for _, own in devices.groupby("model"):
            before = own[:0]
            for _, present in own.groupby("period"):
                if len(gone := before[~before["slot"].isin(present["slot"])]):
                    yield present["time"].iloc[0], list(gone["name"])
                before = present

    def _steps(self, earlier: "pd.Series[int]") -> Iterator[Step]:
        """`earlier` has, for some cells, the number of the cell to hold each to."""
        before = self.cells.loc[earlier.astype(int)].set_axis(earlier.index)
        pairs = self.cells.loc[earlier.index].join(before.add_prefix("old_"))
        moves = (transitions(pairs, name).reindex(pairs.index, fill_value="") for name in UPDATES)
        cohorts = pairs.groupby(["period", "old_period", "model", "in_group", *moves])
        for _, own in sorted(cohorts, key=lambda one: (one[0][0], -len(one[1]))):
            yield Step(own, list(self._changes(own, CHANCE / cohorts.ngroups)))

    def _untold(self, trends: Iterator[Step]) -> Iterator[Step]:
        told = pd.Series(0.0, self.cells.index)
        for change in (change for step in self.steps for change in step.changes):
            told[change.cells.index] += np.log(change.ratio.value) if change.ratio else 0
        told = told.groupby([self.cells[name] for name in CELL]).transform("sum")

        def is_news(change: Change) -> bool:
            if change.ratio is None:
                return False
            steps = told[change.cells.index].mean()
            return not steps or abs(np.log(change.ratio.value) - steps) > LEAST_DEPARTURE["op"]

        for trend in trends:
            if changes := list(filter(is_news, trend.changes)):
                yield replace(trend, changes=changes)

    def _changes(self, pairs: pd.DataFrame, chance: float) -> Iterator[Change]:
        for _, own in pairs[pairs["failed"] & ~pairs["old_failed"]].groupby("op"):
            yield Change(own, None)
        pairs = pairs.assign(gain=pairs["old_log_s"] - pairs["log_s"]).dropna(subset="gain")
        if pairs.empty:
            return
        for scope in LEAST_DEPARTURE:
            for own in _departures(pairs, scope):
                pairs = pairs.drop(own.index)
                ratio = Estimate(float(np.exp(own["gain"].mean())), np.nan, np.nan)
                yield Change(own, ratio, of_all_cases=scope == "op")
        yield from self._of_all(pairs, chance)

    def _of_all(self, pairs: pd.DataFrame, chance: float) -> Iterator[Change]:
        """Of each op. Where only some of its cases have changed, of those."""
        old, new = (
            self._rows.merge(pairs[CELL].assign(period=pairs[period]))
            for period in ("old_period", "period")
        )
        pair = Pair(Timings(old), Timings(new), self._drift)
        each, cases = pair.per_case(), pairs.drop_duplicates("case").set_index("case")
        low, high = each.bounds(chance / 4 / len(pair.cases))
        cases = cases.loc[pair.cases].assign(gain=each.log, shown=(low > 0) | (high < 0))
        for _, own in cases.groupby("op"):
            whole = pair.geometric_mean(own.index)
            low, high = whole.bounds(chance / 4 / cases["op"].nunique())
            is_shown, shown = bool(low > 0 or high < 0), own[own["shown"]]
            parts = [part for _, part in shown.groupby(shown["gain"] > 0)]
            rest_is_still = abs(own.loc[~own["shown"], "gain"].median()) < LEAST_CHANGE
            if is_shown and len(parts) < 2 and not (parts and rest_is_still):
                parts = [own]
            for part in parts:
                ratio = pair.geometric_mean(part.index).estimate()
                if abs(np.log(ratio.value)) >= LEAST_CHANGE:
                    cells = pairs[pairs["case"].isin(part.index)]
                    yield Change(cells, ratio, len(part) == len(own), of_all_devices=True)


def transitions(cells: pd.DataFrame, column: str) -> "pd.Series[str]":
    """Of the cells of a step in which both values are known, and differ."""
    old, new = cells[f"old_{column}"], cells[column]
    differs = (old != new) & old.notna() & new.notna() & (old != "") & (new != "")
    old, new = (values[differs].map(value_text).astype(str) for values in (old, new))
    return old + " → " + new


def _rows(results: Results) -> pd.DataFrame:
    """Those that say something of their device, each with its setup and its period."""
    roles, rows = results.roles, at_equal_work(results.rows)
    rows = rows[~rows["reason"].isin(LOST) & (rows["device"] >= 0)]
    rows = results.with_setup(rows, list(SETUP)).join(periods(results), on=LAUNCH)
    case = group_numbers(rows, ["backend", "model", *roles.task, *roles.variant])
    cases = rows[~case.duplicated()].reset_index(drop=True)
    titles = case_texts(cases, [*roles.task[2:], *roles.variant], roles, brief=True)
    in_group, ok = rows["member_count"] > 0, rows["status"] == "ok"
    rows = rows.assign(
        case=case,
        title=case.map(titles),
        in_group=in_group,
        unit=rows["members"].where(in_group, rows["uuid"]),
        name=rows["members"].where(in_group, rows["device_name"]),
        library=rows["library"].where(ok),
        log_s=np.log(rows["time_s"].where(ok)),
        failed=~ok,
    )
    return rows.assign(slot=rows["unit"].map(_slots(rows)))


def _slots(rows: pd.DataFrame) -> dict[str, str]:
    """A new unit replaces the last one of its name, if that is never seen again."""
    seen = rows[["period", "name", "unit"]].drop_duplicates().sort_values("period")
    last = seen.groupby("unit")["period"].max()
    slots: dict[str, str] = {}
    holders: dict[str, str] = {}
    for period, name, unit in seen.to_numpy():
        if unit not in slots:
            old = holders.get(name)
            slots[unit] = slots[old] if old and last[old] < period else unit
        holders[name] = unit
    return slots


def _departures(pairs: pd.DataFrame, scope: str) -> Iterator[pd.DataFrame]:
    """The cells of devices that changed unlike the others, in an op or in a case."""
    for _, own in pairs.groupby(scope):
        gaps = own["gain"] - own.groupby("case")["gain"].transform("median")
        each = gaps.groupby(own["unit"]).mean().sort_values()
        while len(apart := _lesser_tier(each, LEAST_DEPARTURE[scope])):
            each = each.drop(apart)
            yield own[own["unit"].isin(apart)]


def _lesser_tier(values: "pd.Series[float]", least: float) -> pd.Index:
    """Parts sorted values at their widest gap, if the two sides are clearly apart."""
    if len(values) < 2:
        return values.index[:0]
    cut = int(np.diff(values).argmax()) + 1
    low, high = values.iloc[:cut], values.iloc[cut:]
    scale = robust_scale(pd.concat([low - low.median(), high - high.median()]), 0)
    if high.median() - low.median() <= max(least, DEPARTURE_SCALES * scale):
        return values.index[:0]
    return (low if len(low) <= len(high) else high).index
