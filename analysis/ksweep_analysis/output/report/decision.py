"""The first screen of a report on several files: who is faster at what, and at what price."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...claims.compare.comparison import Comparison, Request
from ...results.errors import listing
from ...results.reader import Results
from ...results.wording import count, size_text
from ...stats.limits import crosses_the_bus, limits_of
from ...stats.ratios import Estimate
from .. import ranking
from ..text import filled

MAX_BARS = 24
LIMITS = {"memory": "Limited by memory", "arithmetic": "Limited by arithmetic"}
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
    ratios: list[Estimate | None]
    whole: bool = False  # it sums others up


class Decision:
    """Raises InputError for files that cannot be compared."""

    def __init__(self, results: Results, request: Request) -> None:
        self.comparison = comparison = Comparison(results, request, fastest=True)
        self.base, *self.candidates = comparison.sides["label"]
        self.headline, self.sentences = ranking.headline(comparison), ranking.sentences(comparison)
        self.ranking = ranking.ranking_table(comparison, wide=True)
        self.costs = ranking.cost_table(comparison)
        self.steps = ranking.steps_table(comparison.summary)
        self._cases = comparison.tables.examples.loc[comparison.tables.common]
        bars, self.bars_left_out = self._parts()
        self.bars = sorted([*bars, *self._wholes()], key=_order)
        # The costs are those of the first ranking, which decides.
        priced = comparison.ranking.drop_duplicates("label").dropna(subset="per_price_ratio")
        even = (priced["ratio"] / priced["per_price_ratio"]).set_axis(priced["label"])
        self.break_even = {label: even[label] for label in self.candidates if label in even}
        shown = [x for bar in self.bars for ratio in bar.ratios for x in ratio or ()]
        ends = np.log([*shown, *self.break_even.values(), 0.95, 1.05])
        for even in np.log(list(self.break_even.values())):  # leaves room for words on both sides
            ends = np.append(ends, even + np.array([-0.35, 0.35]) * np.ptp(ends))
        self._span = ends.min() - 0.03 * np.ptp(ends), ends.max() + 0.03 * np.ptp(ends)

    def position(self, ratio: float) -> float:
        """On the chart's logarithmic axis, in percent of its width."""
        return round(float(np.interp(np.log(ratio), self._span, (0, 100))), 2)

    def _mean(self, name: str, detail: str, cases: pd.Index, whole: bool = False) -> Bar:
        pairs = self.comparison.tables.pairs.values()
        return Bar(name, detail, [pair.geometric_mean(cases).estimate() for pair in pairs], whole)

    def _parts(self) -> tuple[list[Bar], int]:
        """A bar for each named case, and one for the rest of each op and type. Of too many, those
        stay that weigh most in the workloads, and then those at the two ends."""
        cases, found = self._cases, []
        shares = [step.shares(0) for step in self.comparison.steps.values() if step.sides]
        op = cases["op"].map(_op_text).astype(str)
        op = op.mask(crosses_the_bus(cases), "Copy to or from the host")
        op += (", " + cases["dtype"]).where(cases["flop_count"] > 0, "")
        for (name, what), own in cases.groupby([cases["name"], op]):
            several = count(len(own), "case") if len(own) > 1 else ""
            detail = ", ".join(filter(None, [str(what).lower() if name else "", several]))
            weight = sum(step.reindex(own.index).sum() for step in shares)
            found.append((self._mean(str(name or what), detail, own.index), weight))
        found.sort(key=lambda line: _order(line[0]))
        ranks = sorted(range(len(found)), key=lambda i: (-found[i][1], min(i, len(found) - 1 - i)))
        return [found[i][0] for i in ranks[:MAX_BARS]], len(ranks[MAX_BARS:])

    def _wholes(self) -> Iterator[Bar]:
        """The award and each workload, as they are ranked; and the means over cases."""
        ranked = self.comparison.ranking.query("scope != 'overall'")
        for name, own in ranked.groupby(ranked["workload"].astype("string").fillna("")):
            ends = own[["ratio", "ratio_low", "ratio_high"]].itertuples(index=False)
            ratios = {label: Estimate(*r) for label, r in zip(own["label"], ends, strict=True)}
            words = (str(name), "your whole step") if name else ("Award", "all your workloads")
            yield Bar(*words, [ratios.get(label) for label in self.candidates], True)
        cases, limits = self._cases.index, limits_of(self._cases)
        groups = {"Overall": cases} | {words: cases[limits == n] for n, words in LIMITS.items()}
        for title, members in groups.items():
            if len(members) and (title == "Overall" or len(members) < len(cases)):
                yield self._mean(title, count(len(members), "case"), members, whole=True)

    def facts(self) -> pd.DataFrame:
        """A column for each side."""
        sides = self.comparison.sides
        lines = {
            "Model": sides["model"],
            "Memory": sides["memory_bytes"].map(size_text),
            "Power limit": sides["power_limit_w"].map("{:,.0f} W".format, na_action="ignore"),
            "Price of a node": sides["price"].map("{:,.12g}".format, na_action="ignore"),
            "Devices in a node": sides["devices_per_node"].astype("string"),
            "Devices measured": sides["devices"].astype(str),
        }
        table = filled(lines).set_axis(sides["label"]).rename_axis(columns="").T
        return table[(table != "").any(axis="columns")].reset_index()

    def warnings(self) -> Iterator[str]:
        labels: dict[str, list[str]] = {}
        for label, own in self.comparison.lacking.groupby("label", sort=False):
            cases = listing(own["title"] + " (" + own["status"] + ")", 2)
            labels.setdefault(f"{count(len(own), 'case')}: {cases}", []).append(str(label))
        yield from (f"{listing(own)} lacked or failed {what}" for what, own in labels.items())
        yield from self.comparison.caveats()


def _op_text(op: str) -> str:
    forward, backward, _ = op.partition("_backward")
    return OPS[forward] + " gradient" * bool(backward) if forward in OPS else op


def _order(bar: Bar) -> float:
    return -max(ratio.value for ratio in bar.ratios if ratio)
