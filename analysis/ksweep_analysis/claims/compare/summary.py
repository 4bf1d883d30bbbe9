"""The means of a comparison, and the ranking that follows from them."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from ...results.errors import listing
from ...results.wording import count, digits, ratio_text
from ...stats.ratios import Estimate, Pair
from ...workload.mixes import Mix, weighed
from ...workload.step import UNKNOWN, Step
from .costs import Life, device_power
from .gate import Gate, Mean, means
from .ranking import RANKING_COLUMNS, Market, Score, award
from .tables import Tables, op_groups

SUMMARY_COLUMNS = [
    *("scope", "label", "op", "cases", "ratio", "ratio_low", "ratio_high", "baseline_s", "time_s"),
    *("per_watt_ratio", "per_node_ratio", "per_price_ratio", "extrapolated", "verdict", "workload"),
    *(f"per_{name}_ratio_{end}" for name in ("watt", "node", "price") for end in ("low", "high")),
    *("covered_share", "memory_ratio", "step_ratio_low", "step_ratio_high", "step_ratio"),
    *("kernel_ratio", "stand_in_share", "gap_share", "idle_share", "communication_share"),
]
HOST_BOUND = 0.2  # of a step's time
MATTERS, OFF = 0.01, 1.5  # a case's share, and the factor by which it may miss its traced time


class Summary:
    """`shares` are those of the workloads in the award, if there is one."""

    def __init__(
        self,
        tables: Tables,
        mixes: Mapping[str, Mix],
        shares: Mapping[str, float],
        life: Life | None,
        gate: Gate | None,
    ) -> None:
        self._tables, self._labels, self._gate = tables, tables.sides["label"], gate
        self._market = Market(tables.sides, life)
        self.steps = {
            name: Step(mix, tables.timings, tables.examples, tables.drift)
            for name, mix in mixes.items()
        }
        self._scores = {name: self._of_step(name, step) for name, step in self.steps.items()}
        whole = [award([(self._scores[n], share) for n, share in shares.items()])] if shares else []
        lines = [line for side in tables.pairs for line in self._lines(side, whole)]
        self.table = pd.DataFrame(lines, columns=SUMMARY_COLUMNS).astype({"workload": object})
        ranked = [*whole, *self._scores.values()] or [self._of_cases(tables.common)]
        lines = [line for own in ranked if len(own.sides) > 1 for line in self._market.rank(own)]
        self.ranking = pd.DataFrame(lines, columns=RANKING_COLUMNS).astype({"workload": object})

    def _of_step(self, name: str, step: Step) -> Score:
        def power_w(side: int) -> Estimate:
            return self._power_w(side, step.shares(side))

        scaled = self._tables.identity.loc[step.cases, "member_count"].isna().any()
        return Score("mix", name, step.sides, cache(step.speed), cache(power_w), float(scaled))

    def _of_cases(self, cases: pd.Index) -> Score:
        tables = self._tables

        def speed(base: int, other: int) -> Estimate:
            timings = tables.timings[base], tables.timings[other]
            pair = Pair(*timings, tables.drift) if base else tables.pairs[other]
            return pair.geometric_mean(cases).estimate()

        def power_w(side: int) -> Estimate:
            return self._power_w(side, pd.Series(1 / len(cases), cases))

        sides = list(tables.sides.index) if len(cases) else []
        scaled = tables.identity.loc[cases, "member_count"].isna().mean()
        return Score("overall", None, sides, cache(speed), cache(power_w), scaled)

    def _power_w(self, side: int, shares: "pd.Series[float]") -> Estimate:
        tables, measured = self._tables, self._tables.measured[side]
        cases = tables.examples.assign(power_w=measured["energy_j"] / measured["time_s"])
        return device_power(shares, cases, tables.sides["power_limit_w"][side])

    def _lines(self, side: int, awards: list[Score]) -> Iterator[dict[str, Any]]:
        tables, market = self._tables, self._market
        common = {"label": self._labels[side], "extrapolated": market.priced or None}
        for score in (own for own in awards if side in own.sides):
            cases = {case for own, _ in score.parts for case in self.steps[str(own.workload)].cases}
            line = {"scope": "award", "cases": len(cases)} | score.speed(0, side).columns("ratio")
            yield common | line | market.columns(score, side)
        calls = {name: step.calls(0) for name, step in self.steps.items() if side in step.sides}
        for mean in means(tables.pairs[side], op_groups(tables.examples.loc[tables.common]), calls):
            line = {"scope": mean.scope, "cases": len(mean.cases)}
            line |= mean.ratio.estimate().columns("ratio")
            if mean.scope == "mix":
                score = self._scores[str(mean.name)]
                line |= self._of_mix(side, mean, calls[str(mean.name)])
            else:
                score = self._of_cases(mean.cases)
                line |= {"op": mean.name, "verdict": self._gate and self._gate.judge_mean(mean)}
                line |= tables.per_watt(side, mean.cases)
            yield common | line | market.columns(score, side)

    def _of_mix(self, side: int, mean: Mean, calls: "pd.Series[float]") -> dict[str, Any]:
        name, tables = str(mean.name), self._tables
        step, speed = self.steps[name], self._scores[name].speed(0, side)
        projection, run = step.between(0, side), step.parts[step.parts["kind"] == "case"]
        line = {
            "workload": name,
            "verdict": self._gate and self._gate.judge_step(mean, speed),
            "memory_ratio": projection.memory,
            "kernel_ratio": projection.kernel_ratio(),
            "covered_share": step.share_of("case"),
            "stand_in_share": (run["share"] * run["stand_in"]).sum(min_count=1),
            **{f"{kind}_share": step.share_of(kind) for kind in ("gap", "idle", "communication")},
            **speed.columns("step_ratio"),
        }
        for column, which in ("baseline_s", 0), ("time_s", side):
            line[column] = run["calls"].dot(step.time_s[which])
        return line | tables.per_watt(side, mean.cases, calls)

    def notes(self) -> Iterator[str]:
        untimed = [name for name, step in self.steps.items() if np.isnan(step.share_of("case"))]
        if untimed:
            yield f"The calls of {listing(untimed)} come without times, and count as a whole step."
        for name, lines in self.table.query("idle_share >= @HOST_BOUND").groupby("workload"):
            idle = lines["idle_share"].iloc[0]
            kernels = lines["kernel_ratio"].map(ratio_text) + " on " + lines["label"]
            text = (
                f"{name} waits for its host {idle:.0%} of the time, so it gains "
                f"{'little' if idle >= 0.5 else 'less'} from a faster device. "
                f"Its kernels alone have a ratio of {listing(kernels)}."
            )
            parts = self.steps[str(name)].parts
            if parts.loc[parts["kind"] == "idle", "stand_in"].any():
                text += " A trace overstates the wait, unless `import` has --step-time."
            yield text

    def warnings(self, lacking: pd.DataFrame) -> Iterator[str]:
        for name, own in lacking.groupby("workload", sort=False):
            cases, step = own.drop_duplicates("title"), self.steps[str(name)]
            which = f"{count(len(cases), 'case')}: {listing(weighed(cases), 3)}"
            if len(short := self._labels.drop(list(step.time_s))):
                unscored = listing(self._labels[1:].drop(step.sides[1:]))
                first = "" if step.sides else "name a complete bid first, or "
                yield (
                    f"{unscored}: the mix has no score for {name}, since {listing(short)} has no "
                    f"time for {which}; {first}leave a case out with --only to count it as a gap"
                )
            else:
                yield f"the score for {name} leaves out what no side measured, {which}"
        for name, step in self.steps.items():
            if len(step.sides) > 1:
                yield from self._unknowns(name, step)
                yield from self._misfits(name, step)

    def _unknowns(self, name: str, step: Step) -> Iterator[str]:
        known = step.between(*step.sides[:2]).known
        for kind, what, words in (
            ("gap", "both memory and arithmetic", "op=copy bytes=1Gi and op=matmul size=4096"),
            ("communication", "a collective", "op=all_reduce bytes=256Mi, on several devices"),
        ):
            if step.share_of(kind) >= MATTERS and not known[kind]:
                yield (
                    f"{step.share_of(kind):.0%} of {name} is not measured, and is taken to be up "
                    f"to {UNKNOWN:g} times as fast or as slow, since the files do not show {what}; "
                    f"add {words}"
                )

    def _misfits(self, name: str, step: Step) -> Iterator[str]:
        fit = step.fit.query("share >= @MATTERS").sort_values("share", ascending=False)
        if len(off := fit[np.abs(np.log(fit["factor"])) > np.log(OFF)]):
            titles = self._tables.identity.loc[off.index, "title"]
            times = " (" + off["factor"].map(digits) + " times as long)"
            yield (
                f"{count(len(off), 'case')} with {off['share'].sum():.0%} of {name} missed the "
                f"traced time by over {OFF} times on {self._labels[step.anchor]}, so they are not "
                "quite the traced work, or this is not the traced machine: "
                + listing(titles + times, 3)
            )
