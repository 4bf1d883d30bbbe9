"""Whether a ratio is shown to hold, shown to be a regression, or neither."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...results.schema import split_by_value
from ...stats.ratios import Estimate, Pair, Ratio
from ..verdict import State

# The chance that noise alone fails each family of tests: overall, mixes, ops and cases.
FALSE_ALARM = 0.01
# A ratio whose interval reaches further under the limit than this has shown nothing.
GREY_ZONE = 0.05

STATES = {"ok": State.SHOWN, "uncertain": State.NOT_SHOWN}
STATES |= {"regression": State.REFUTED, "lost": State.REFUTED}

Mixes = Mapping[str, "pd.Series[float]"]  # per workload, the calls of each case


@dataclass(frozen=True)
class Mean:
    scope: str  # overall, mix or op
    name: str | None  # of the workload or the op
    cases: pd.Index
    ratio: Ratio
    family_size: int


def means(pair: Pair, ops: "pd.Series[str]", mixes: Mixes) -> Iterator[Mean]:
    """`ops` gives the op of each case that the geometric means cover."""
    if len(ops):
        yield Mean("overall", None, ops.index, pair.geometric_mean(ops.index), 1)
    for name, calls in mixes.items():
        yield Mean("mix", name, calls.index, pair.total_time(calls), len(mixes))
    by_op = split_by_value(ops)
    for op, cases in by_op.items():
        yield Mean("op", op, cases, pair.geometric_mean(cases), len(by_op))


class Gate:
    """Gives "ok", "regression" or "uncertain"."""

    def __init__(self, limit: float, candidate_count: int) -> None:
        self.log_limit = float(np.log(limit))
        self._expected = max(self.log_limit, 0)  # parity, unless the limit asks for more
        self._chance = FALSE_ALARM / candidate_count

    def judge_mean(self, mean: Mean) -> str:
        return str(self.judge(mean.ratio, mean.family_size))

    def judge_step(self, measured: Mean, step: Estimate) -> str:
        """What was measured can show a regression, but only the whole step can show none."""
        verdict, least = self.judge_mean(measured), min(step.value, step.low / (1 - GREY_ZONE))
        return "uncertain" if verdict == "ok" and np.log(least) < self.log_limit else verdict

    def judge(self, ratio: Ratio, family_size: int) -> NDArray[np.str_]:
        """Of ratios that are among so many, each with a draw of noise of its own."""
        return self._verdicts(ratio, ratio.bounds(self._chance / family_size)[1])

    def judge_cases(self, pair: Pair) -> NDArray[np.str_]:
        """The shift that all cases share is one draw of noise, not one a case.

        So as much of it as noise explains is set aside, and each case is then held to its own.
        """
        ratio = pair.per_case(shared=False)
        shift = self._expected - np.median(ratio.log)
        excused = np.clip(shift, 0, pair.shared_variance(pair.cases).margin(self._chance))
        _, high = ratio.bounds(self._chance / len(pair.cases), float(excused))
        return self._verdicts(pair.per_case(), high)

    def _verdicts(self, ratio: Ratio, high: NDArray[np.floating]) -> NDArray[np.str_]:
        under = ratio.log < self.log_limit
        printed_low, printed_high = ratio.bounds(0.025)
        vague = printed_low < self.log_limit + np.log1p(-GREY_ZONE)
        slower = under & (np.maximum(high, printed_high) < self._expected)
        return np.select([slower, under | vague], ["regression", "uncertain"], "ok")
