"""Whether a ratio is a regression: under the limit, and too low to be noise."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..schema import split_by_value
from .ratios import Pair, Ratio

# The chance that noise alone fails each family of tests: overall, mix, ops and cases.
FALSE_ALARM = 0.01


@dataclass(frozen=True)
class Mean:
    scope: str  # overall, mix or op
    op: str | None
    cases: pd.Index
    ratio: Ratio
    family_size: int


def means(pair: Pair, ops: "pd.Series[str]", calls: "pd.Series[float] | None") -> Iterator[Mean]:
    """`ops` gives the op of each case that the geometric means cover."""
    if len(ops):
        yield Mean("overall", None, ops.index, pair.geometric_mean(ops.index), 1)
    if calls is not None and calls.index.isin(pair.cases).all():
        yield Mean("mix", None, calls.index, pair.total_time(calls), 1)
    by_op = split_by_value(ops)
    for op, cases in by_op.items():
        yield Mean("op", op, cases, pair.geometric_mean(cases), len(by_op))


class Gate:
    """Gives "ok", "regression", or "uncertain" for a ratio under the limit but within noise."""

    def __init__(self, limit: float, rival_count: int) -> None:
        self._limit = float(np.log(limit))
        self._expected = max(self._limit, 0)  # parity, unless the limit asks for more
        self._chance = FALSE_ALARM / rival_count

    def judge_mean(self, mean: Mean) -> str:
        margin = mean.ratio.variance.margin(self._chance / mean.family_size)
        return str(self._verdicts(mean.ratio, margin))

    def judge_cases(self, pair: Pair) -> NDArray[np.str_]:
        """The shift that all cases share is one draw of noise, not one a case.

        So as much of it as noise explains is set aside, and each case is then held to its own.
        """
        ratio = pair.per_case(shared=False)
        shift = self._expected - np.median(ratio.log)
        excused = np.clip(shift, 0, pair.shared_variance(pair.cases).margin(self._chance))
        return self._verdicts(
            ratio, excused + ratio.variance.margin(self._chance / len(pair.cases))
        )

    def _verdicts(self, ratio: Ratio, margin: NDArray[np.floating]) -> NDArray[np.str_]:
        low = np.where(ratio.log + margin < self._expected, "regression", "uncertain")
        return np.where(ratio.log < self._limit, low, "ok")
