"""Holds each device, link and launch of a side to the gate, so that no mean speaks for them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from ...results.schema import group_numbers
from ...results.wording import count, ratio_text
from ...stats.noise import Timings
from ...stats.ratios import Pair
from ..subjects import of_row
from ..verdict import Claim, State
from .gate import GREY_ZONE, Gate

# A device that the baseline lacks may take this much longer than the baseline's slowest.
OTHER_CHIP = 1.05
STATEMENT = "is no slower than the limit"


class DeviceGate:
    """`base` and `other` are the rows of two sides. A unit is a device or a collective's group."""

    def __init__(
        self, base: pd.DataFrame, other: pd.DataFrame, label: str, titles: "pd.Series[str]"
    ) -> None:
        self._titles = titles
        self._base, self._all = (
            rows.assign(unit=rows["members"].where(rows["member_count"] > 0, rows["uuid"]))
            for rows in (base[base["status"] == "ok"], other[other["uuid"] != ""])
        )
        ok = self._all[self._all["status"] == "ok"]
        self._other = ok[ok["case"].isin(self._base["case"].unique())]
        firsts = [rows.drop_duplicates("unit") for rows in (self._base, self._all)]
        self._subjects = {
            row["unit"]: replace(of_row(row), label=label)
            for row in pd.concat(firsts).to_dict("records")
        }

    def claims(self, gate: Gate, drift: float) -> Iterator[Claim]:
        yield from self._absent()
        if self._other["unit"].nunique() > 1:
            yield from self._speeds(["unit"], gate, drift)
        if self._other["run"].nunique() > 1:  # a later launch does not undo what one has shown
            by_launch = self._speeds(["unit", "run"], gate, drift)
            yield from (claim for claim in by_launch if claim.state is State.REFUTED)

    def _absent(self) -> Iterator[Claim]:
        """Each replicated device must have every case. So must each unit of the baseline, where
        both sides are one fleet, unless it was replaced."""
        base, other = self._base, self._other
        alone = "mode == 'replicate' and member_count < 0"
        units = self._all.query(alone)[["unit", "backend"]].drop_duplicates()
        required = units.merge(other.query(alone)[["case", "backend"]].drop_duplicates())
        present = self._all["uuid"].unique()
        if base["uuid"].isin(present).any():
            own = base.query(f"({alone}) or member_count > 0")
            if len(present) >= base["uuid"].nunique():
                own = own[own["uuid"].isin(present)]
            required = pd.concat(
                [required, own.loc[own["case"].isin(other["case"]), ["unit", "case"]]]
            )
        cells = [pd.MultiIndex.from_frame(rows[["unit", "case"]]) for rows in (required, other)]
        for unit, cases in cells[0].difference(cells[1]).to_frame(False).groupby("unit")["case"]:
            what = f"has no time for {count(len(cases), 'case')}: {self._titles[cases.iloc[0]]}"
            yield Claim("device", self._subjects[unit], STATEMENT, State.NOT_SHOWN, what)

    def _speeds(self, part: list[str], gate: Gate, drift: float) -> Iterator[Claim]:
        """A cell is one case of one part."""
        other = self._other.sort_values([*part, "case"], kind="stable")
        repeats = other.groupby([*part[1:], "case"])["repeat"].transform("nunique")
        other = other.assign(cell=group_numbers(other, [*part, "case"]), repeats=repeats)
        cells = other.drop_duplicates("cell").set_index("cell")[[*part, "case", "repeats"]]
        pair = Pair(
            Timings(self._reference(cells)), Timings(other.assign(case=other["cell"])), drift
        )
        ratios = pair.per_case()
        cells = cells.assign(log=ratios.log, verdict=gate.judge(ratios, len(cells)))
        # One repeat of several may have been disturbed.
        cells["sure"] = (other.groupby("cell").size() > 1) | (cells["repeats"] == 1)
        cells["slower"] = (cells["verdict"] == "regression") & cells["sure"]
        parts = cells.groupby(part)
        for _, own in parts:
            state, log, what = self._judge(own, pair, gate, len(parts))
            what += f", in launch {own['run'].iloc[0]}" if "run" in part else ""
            subject, ratio = self._subjects[own["unit"].iloc[0]], float(np.exp(log))
            evidence = f"ratio {ratio_text(ratio)} {what}"
            yield Claim("device", subject, STATEMENT, state, evidence, ratio=ratio)

    def _judge(
        self, cells: pd.DataFrame, pair: Pair, gate: Gate, part_count: int
    ) -> tuple[State, float, str]:
        """By its mean or by its worst case, with the logarithm of that ratio and its name."""
        logs, slower = cells["log"].to_numpy(), cells["slower"].to_numpy()
        whole = logs.mean(), f"over {count(len(logs), 'case')}"
        typical = np.median(logs) < gate.log_limit and (len(logs) > 2 or cells["sure"].all())
        if typical and gate.judge(pair.geometric_mean(cells.index), part_count) == "regression":
            return State.REFUTED, *whole
        worst = np.lexsort([logs, ~slower])[0]
        if slower[worst] or logs[worst] < gate.log_limit + np.log1p(-GREY_ZONE):
            state = State.REFUTED if slower[worst] else State.NOT_SHOWN
            return state, logs[worst], f"in {self._titles[cells['case'].iloc[worst]]}"
        return State.NOT_SHOWN if logs.mean() < gate.log_limit else State.SHOWN, *whole

    def _reference(self, cells: pd.DataFrame) -> pd.DataFrame:
        """For each cell, the baseline's rows of the same unit, or else of its slowest."""
        time_s = self._base.groupby(["unit", "case"])["time_s"].median()
        slowest = time_s.sort_values().reset_index().groupby("case")["unit"].last()
        same = pd.MultiIndex.from_frame(cells[["unit", "case"]]).isin(time_s.index)
        wanted = cells[["case"]].assign(
            unit=cells["unit"].where(same, cells["case"].map(slowest)),
            factor=np.where(same, 1, OTHER_CHIP),
        )
        rows = wanted.reset_index().merge(self._base)
        times = {name: rows[name] * rows["factor"] for name in ("time_s", "ci_low_s", "min_s")}
        return rows.assign(case=rows["cell"], **times)
