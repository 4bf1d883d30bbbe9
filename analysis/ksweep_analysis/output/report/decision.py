"""The first screen of a report on several files: who is faster at what, and at what price."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ...claims.compare.comparison import Comparison, Request
from ...results.errors import listing
from ...results.reader import Results
from ...results.wording import count, size_text
from ...stats.choice import at_best
from ...stats.limits import crosses_the_bus, limits_of
from ...workload.mixes import whole_step

MAX_BARS = 24
LIMITS = {
    "memory": "where memory speed is the limit",
    "arithmetic": "where arithmetic is the limit",
    "bus": "in transfers to and from the host",
    "network": "in exchanges between devices",
}
OPS = {
    **{"matmul": "Matrix product", "conv2d": "Convolution", "fft": "Fourier transform"},
    **{"layer_norm": "Layer norm", "copy": "Copy in memory", "wait": "Starting a task"},
    **{"attention": "Attention", "rms_norm": "RMS norm", "batch_norm": "Batch norm"},
}


@dataclass(frozen=True)
class Bar:
    """One line of the chart. Each candidate has its ratio, low end and high end, or None."""

    name: str
    detail: str
    ratios: list[tuple[float, ...] | None]
    whole: bool = False  # it sums others up


class Decision:
    """Raises InputError for files that cannot be compared."""

    def __init__(self, results: Results, request: Request) -> None:
        self._results = results
        self.comparison = Comparison(replace(results, rows=_fastest_variants(results)), request)
        self.base, *self.candidates = self.comparison.sides["label"]
        summary = self.comparison.summary
        wholes = summary[summary["scope"] != "op"]
        wholes = wholes.assign(workload=wholes["workload"].astype("string").fillna(""))
        # A buyer's own workloads come before a mean over whatever was run.
        self._wholes = wholes.sort_values("scope", kind="stable")
        self._steps = pd.DataFrame(
            map(_of_whole_step, self._wholes.to_dict("records")), columns=wholes.columns
        )
        self._cases = self.comparison.tables.examples.loc[self.comparison.tables.common]
        self.bars, self.bars_left_out = self._bars()
        overall = summary[(summary["scope"] == "overall") & summary["per_price_ratio"].notna()]
        self.break_even = dict(
            zip(overall["label"], overall["ratio"] / overall["per_price_ratio"], strict=True)
        )
        shown = [x for bar in self.bars for ratio in bar.ratios for x in ratio or ()]
        ends = np.log([*shown, *self.break_even.values(), 0.95, 1.05])
        for even in np.log(list(self.break_even.values())):  # leaves room for words on both sides
            ends = np.append(ends, even + np.array([-0.35, 0.35]) * np.ptp(ends))
        self._span = ends.min() - 0.03 * np.ptp(ends), ends.max() + 0.03 * np.ptp(ends)

    def position(self, ratio: float) -> float:
        """On the chart's logarithmic axis, in percent of its width."""
        return round(float(np.interp(np.log(ratio), self._span, (0, 100))), 2)

    def headline(self) -> str:
        priced = bool(self.break_even)
        name, winners = "per_price_ratio" if priced else "ratio", {}
        mixes = self.comparison.workloads
        for workload in mixes or [""]:
            own = self._steps[self._steps["workload"] == workload]
            ends = {
                r["label"]: (r[f"{name}_low"], r[f"{name}_high"]) for r in own.to_dict("records")
            }
            ends[self.base] = (1, 1)
            best = max(ends, key=lambda label: ends[label][0])
            clear = all(high < ends[best][0] for label, (_, high) in ends.items() if label != best)
            winner = best if clear else "too close to call"
            if unscored := [label for label in self.candidates if label not in ends]:
                winner += f" (no score for {listing(unscored)})"
            winners[workload] = "not shown" if own.empty else winner
        answer = "; ".join(
            winner
            + (f" for {listing(w for w in winners if winners[w] == winner)}" * bool(len(mixes)))
            for winner in dict.fromkeys(winners.values())
        )
        return f"{'Most work for the money' if priced else 'Fastest device'}: {answer}"

    def sentences(self) -> Iterator[str]:
        for line in self._wholes.to_dict("records"):
            speed = " ".join([line["label"], "is", *_faster(line), self.base])
            value = " and ".join(_value(line))
            if line["scope"] == "mix":
                yield self._of_mix(line, speed)
                continue
            limits = dict(self._by_limit(line["label"]))
            parts = ", ".join(f"{_faster(own)[0]} {words}" for words, own in limits.items())
            yield f"Over all {count(line['cases'], 'case')}, {speed}{parts and ': '}{parts}."
            if price := self.break_even.get(line["label"]):
                dearer = _change(price, "more", "less")
                cost = f"{line['label']} costs {dearer} a device, and does {value}."
                pays = [words for words, own in limits.items() if own["ratio_low"] > price]
                but = line["ratio"] < price and pays
                yield cost + (f" It is the better buy only {' and '.join(pays)}." if but else "")
            elif value:
                yield f"It does {value}."

    def _of_mix(self, line: dict[Any, Any], speed: str) -> str:
        text, covered = f"On {line['workload']}, {speed}", line["covered_share"]
        if line["workload"] in set(self.comparison.mix_lacking["workload"]) and not covered < 1:
            text += " in the cases that were measured"
        if covered < 1:
            text += f" in the {covered:.0%} of the time that was measured"
        if not line["step_ratio_high"] > line["step_ratio_low"]:
            value = " and ".join(_value(line))
            return f"{text}{value and ', and does '}{value}."
        ends = [line["step_ratio_low"], line["step_ratio_high"]]
        text += f". The whole step should be {_between(ends, 'faster', 'slower')}"
        if (per_price := line["per_price_ratio"] / line["ratio"]) > 0:
            work = _between([end * per_price for end in ends], "more", "less")
            text += f", and its work for the money {work}"
        return text + "."

    def _by_limit(self, candidate: str) -> Iterator[tuple[str, dict[str, Any]]]:
        pair, cases = (
            self.comparison.tables.pairs[self.candidates.index(candidate) + 1],
            self._cases,
        )
        limit = limits_of(cases)
        for name, words in LIMITS.items() if len(set(limit) - {""}) > 1 else []:
            if (limit == name).any():
                yield words, pair.geometric_mean(cases.index[limit == name]).columns()

    def _bars(self) -> tuple[list[Bar], int]:
        """A bar for each named case, and one for the rest of each op and type."""
        cases, tables = self._cases, self.comparison.tables
        op = cases["op"].map(_op_text).astype(str)
        op = op.mask(crosses_the_bus(cases), "Copy to or from the host")
        op += (", " + cases["dtype"]).where(cases["flop_count"] > 0, "")
        bars = []
        for (name, what), own in cases.groupby([cases["name"], op]):
            ratios = [tables.pairs[s].geometric_mean(own.index).columns() for s in tables.pairs]
            several = count(len(own), "case") if len(own) > 1 else ""
            detail = ", ".join(filter(None, [str(what).lower() if name else "", several]))
            bars.append(
                Bar(str(name or what), detail, [tuple(map(float, r.values())) for r in ratios])
            )
        bars.sort(key=_order)
        left_out = max(len(bars) - MAX_BARS, 0)
        del bars[MAX_BARS // 2 : MAX_BARS // 2 + left_out]
        for workload, own in self._steps.groupby("workload"):
            ends = {
                r["label"]: (r["ratio"], r["ratio_low"], r["ratio_high"])
                for r in own.to_dict("records")
            }
            detail = "your workload" if workload else count(own["cases"].iloc[0], "case")
            if (own["step_ratio_high"] > own["step_ratio_low"]).any():
                detail = "your whole step, estimated"
            bars.append(
                Bar(
                    str(workload or "Overall"), detail, [ends.get(r) for r in self.candidates], True
                )
            )
        return sorted(bars, key=_order), left_out

    def facts(self) -> dict[str, list[str]]:
        """The lines of the table that sets the sides beside each other."""
        sides, devices = self.comparison.sides, self._results.devices
        own = devices[devices["model"] == devices["source"].map(sides["model"])].groupby("source")
        least = own[["memory_bytes", "power_limit_w"]].min().reindex(sides.index)
        lines = {
            "Model": sides["model"],
            "Memory": least["memory_bytes"].map(size_text),
            "Power limit": least["power_limit_w"].map("{:,.0f} W".format, na_action="ignore"),
            "Price of a node": sides["price"].map("{:,.12g}".format, na_action="ignore"),
            "Devices in a node": sides["devices_per_node"].astype("string"),
            "Devices measured": sides["devices"].astype(str),
        }
        texts = {name: list(line.astype(object).fillna("")) for name, line in lines.items()}
        return {name: line for name, line in texts.items() if any(line)}

    def warnings(self) -> Iterator[str]:
        for label, own in self.comparison.lacking.groupby("label"):
            cases = listing(own["title"] + " (" + own["status"] + ")", 2)
            yield f"{label} lacks or failed {count(len(own), 'case')}: {cases}"
        yield from self.comparison.gaps()


def _op_text(op: str) -> str:
    forward, backward, _ = op.partition("_backward")
    return OPS[forward] + " gradient" * bool(backward) if forward in OPS else op


def _of_whole_step(line: dict[Any, Any]) -> dict[Any, Any]:
    """Where a step has a range: its middle, and its ends with the measured part's noise added."""
    if not line["step_ratio_high"] > line["step_ratio_low"]:
        return line
    covered, rests = line["covered_share"], sorted([1, line["memory_ratio"]])
    ratios = {
        "ratio": (line["step_ratio_low"] * line["step_ratio_high"]) ** 0.5,
        "ratio_low": whole_step(covered, line["ratio_low"], rests[0]),
        "ratio_high": whole_step(covered, line["ratio_high"], rests[1]),
    }
    per_price = line["per_price_ratio"] / line["ratio"]
    return line | ratios | {f"per_price_{name}": r * per_price for name, r in ratios.items()}


def _between(ends: list[float], more: str, less: str) -> str:
    low, high = (_change(end, more, less) for end in ends)
    return low if low == high else f"between {low} and {high}"


def _order(bar: Bar) -> float:
    return -max(ratio[0] for ratio in bar.ratios if ratio)


def _fastest_variants(results: Results) -> pd.DataFrame:
    rows, roles = results.rows, results.roles
    same = ["backend", "model", *roles.task]
    return rows[at_best(rows.assign(side=rows["source"]), same, roles.variant)]


def _change(ratio: float, more: str, less: str) -> str:
    if round(ratio, 2) == 1:
        return "the same"
    return f"{abs(ratio - 1):,.0%} {more if ratio > 1 else less}"


def _faster(line: dict[Any, Any]) -> tuple[str, str]:
    """With the word that leads on to the baseline."""
    if line["ratio_low"] <= 1 <= line["ratio_high"] or round(float(line["ratio"]), 2) == 1:
        vague = line["ratio_high"] > 1.25 * line["ratio_low"]
        return ("too noisy to tell", "from") if vague else ("about as fast", "as")
    return _change(float(line["ratio"]), "faster", "slower"), "than"


def _value(line: dict[Any, Any]) -> Iterator[str]:
    for name, words in ("per_price_ratio", "for the money"), ("per_watt_ratio", "per watt"):
        if line[name] > 0:
            unsure = line[f"{name}_low"] <= 1 <= line[f"{name}_high"]
            amount = "about as much" if unsure else _change(line[name], "more", "less")
            yield f"{amount} work {words}"
