"""What changed between files that measured the same devices, and when."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..results.errors import listing
from ..results.reader import Results
from ..results.schema import FAILED, group_numbers
from ..results.wording import case_texts, count, value_text
from ..stats.estimators import at_equal_work, robust_scale
from ..stats.noise import Timings
from ..stats.ratios import Estimate, Pair

CHANCE = 0.05  # that noise alone is called a change, anywhere in a history
LEAST_CHANGE = 0.02
# How far a device's change must be from the usual one: at least, and in standard deviations.
LEAST_DEPARTURE, DEPARTURE_SCALES = {"op": 0.05, "case": 0.1}, 5
SETUP = {
    "driver": "driver",
    "firmware": "firmware",
    "power_limit_w": "power limit",
    "ecc": "ECC",
    "link": "bus",
    "method": "ksweep's method",
}
CELL = ["unit", "case"]


@dataclass(frozen=True)
class Change:
    """In the speed of some cases of an op. Without a `ratio`, they have begun to fail."""

    what: str
    op: str
    ratio: Estimate | None
    who: str = ""  # where it is not all of the step's devices


@dataclass(frozen=True)
class Step:
    """Like devices whose `setup` changed alike, between an earlier file and a later one."""

    since: float
    time: float
    source: int
    model: str
    devices: list[str]
    setup: list[str]
    changes: list[Change]


def shares_devices(results: Results) -> bool:
    """Whether each file has a case that a device ran in another too. A CPU counts only where
    there is no GPU."""
    rows = results.rows[results.rows["status"] == "ok"]
    on_gpus = rows[rows["backend"] != "cpu"]
    key = ["uuid", "model", "backend", *results.roles.task, *results.roles.variant]
    seen = (on_gpus if len(on_gpus) else rows)[["source", *key]].drop_duplicates()
    again = seen[seen.duplicated(key, keep=False)]
    return again["source"].nunique() == len(results.paths)


class History:
    """Each device is held to itself, case by case, so a fleet may gain and lose both.

    `cells` has a line for each file, `unit` and `case`. `steps` are from each file to the next that
    has the device. `trends` are from its first to its last, with what no step has shown.
    """

    def __init__(self, results: Results, drift: float) -> None:
        self._drift, self._rows = drift, _rows(results)
        own = self._rows.groupby(["source", *CELL], sort=False)
        facts = own[["time", "name", "model", "op", "title", "library", *SETUP]].last()
        self.cells = facts.join(own["log_s"].median()).join(own["failed"].any()).reset_index()
        cells = self.cells = self.cells.sort_values(["time", "source"], ignore_index=True)
        numbers = cells.index.to_series().groupby([cells[name] for name in CELL])
        self.steps = list(self._steps(numbers.shift().dropna()))
        ends = (numbers.transform("max") == cells.index) & (numbers.cumcount() > 1)
        self.trends = list(self._steps(numbers.transform("min")[ends]))
        said = {(step.model, c.op, c.who) for step in self.steps for c in step.changes}
        for step in self.trends:
            step.changes[:] = [c for c in step.changes if (step.model, c.op, c.who) not in said]
        self.trends = [step for step in self.trends if step.changes]
        self.unmatched = int((numbers.transform("size") == 1).groupby(cells["case"]).all().sum())

    def _steps(self, earlier: "pd.Series[int]") -> Iterator[Step]:
        """`earlier` has, for some cells, the number of the cell to hold each to."""
        before = self.cells.loc[earlier.astype(int)].set_axis(earlier.index)
        pairs = self.cells.loc[earlier.index].join(before.add_prefix("old_"))
        pairs["setup"] = _setup_changes(pairs)
        cohorts = pairs.groupby(["time", "source", "model", "setup"])
        for _, own in cohorts:
            first = own.iloc[0]
            libraries = _transitions(own["old_library"], own["library"])
            yield Step(
                *(own["old_time"].max(), first["time"], first["source"], first["model"]),
                devices=list(own["name"].unique()),
                setup=[*filter(None, first["setup"].split("\n")), *libraries.unique()],
                changes=list(self._changes(own, CHANCE / cohorts.ngroups)),
            )

    def _changes(self, pairs: pd.DataFrame, chance: float) -> Iterator[Change]:
        for op, own in pairs[pairs["failed"] & ~pairs["old_failed"]].groupby("op"):
            yield Change(_cases_text(own), str(op), None, listing(own["name"].unique(), 3))
        pairs = pairs.assign(gain=pairs["old_log_s"] - pairs["log_s"]).dropna(subset="gain")
        if pairs.empty:
            return
        for scope in LEAST_DEPARTURE:
            for own in _departures(pairs, scope):
                op, pairs = own["op"].iloc[0], pairs.drop(own.index)
                ratio = Estimate(float(np.exp(own["gain"].mean())), np.nan, np.nan)
                what = op if scope == "op" else _cases_text(own)
                yield Change(what, op, ratio, listing(own["name"].unique(), 3))
        yield from self._of_all(pairs, chance)

    def _of_all(self, pairs: pd.DataFrame, chance: float) -> Iterator[Change]:
        """Of each op. Where only some of its cases have changed, of those."""
        old, new = (
            self._rows.merge(pairs[[source, *CELL]].rename(columns={source: "source"}))
            for source in ("old_source", "source")
        )
        pair = Pair(Timings(old), Timings(new), self._drift)
        each, cases = pair.per_case(), pairs.drop_duplicates("case").set_index("case")
        low, high = each.bounds(chance / 4 / len(pair.cases))
        cases = cases.loc[pair.cases].assign(gain=each.log, shown=(low > 0) | (high < 0))
        for op, own in cases.groupby("op"):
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
                    what = str(op) if len(part) == len(own) else _cases_text(part)
                    yield Change(what, str(op), ratio)


def _rows(results: Results) -> pd.DataFrame:
    """Those that are ok or failed, each with its device's setup and its file's `time`."""
    roles, rows = results.roles, at_equal_work(results.rows)
    rows = rows[rows["status"].isin(["ok", *FAILED]) & (rows["device"] >= 0)]
    case = group_numbers(rows, ["backend", "model", *roles.task, *roles.variant])
    cases = rows[~case.duplicated()].reset_index(drop=True)
    titles = case_texts(cases, [*roles.task[2:], *roles.variant], roles, brief=True)
    devices = results.devices.set_index(["source", "device"])[[*SETUP][:-1]]
    runs = results.runs.set_index(["source", "run"])
    in_group = rows["member_count"] > 0
    rows = rows.join(devices, on=["source", "device"]).join(runs["method"], on=["source", "run"])
    return rows.assign(
        case=case,
        title=case.map(titles),
        unit=rows["members"].where(in_group, rows["uuid"]),
        name=rows["members"].where(in_group, rows["device_name"]),
        time=rows["source"].map(runs["started"].groupby("source").min()).fillna(0),
        log_s=np.log(rows["time_s"].where(rows["status"] == "ok")),
        failed=rows["status"] != "ok",
    )


def _transitions(old: pd.Series, new: pd.Series) -> "pd.Series[str]":
    """Where both are known, and differ."""
    differs = (old != new) & old.notna() & new.notna() & (old != "") & (new != "")
    return (
        old[differs].map(value_text).astype(str) + " → " + new[differs].map(value_text).astype(str)
    )


def _setup_changes(pairs: pd.DataFrame) -> "pd.Series[str]":
    """A line for each."""
    texts = pd.Series("", pairs.index, dtype=str)
    for column, name in SETUP.items():
        moved = _transitions(pairs[f"old_{column}"], pairs[column])
        texts += (f"{name} " + moved + "\n").reindex(pairs.index, fill_value="")
    return texts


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


def _cases_text(cells: pd.DataFrame) -> str:
    titles = cells["title"].unique()
    return titles[0] if len(titles) == 1 else f"{count(len(titles), 'case')}: {listing(titles, 2)}"
