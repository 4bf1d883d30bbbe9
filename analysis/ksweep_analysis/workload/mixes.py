"""A workload as weights on the cases that were run, and on the parts of its step that were not."""

from dataclasses import dataclass
from math import nan
from typing import NamedTuple

import pandas as pd

# In the place of a case: no side has a row of it; it is not meant to be run; the device waits.
NOT_RUN, GAP, IDLE_TIME = -1, -2, -3


class Part(NamedTuple):
    """A row of a workload. docs/workloads.md has the columns."""

    case: int
    text: str  # the row's own words for its case
    calls: float = nan
    traced_s: float = nan
    share: float = nan
    overlapped_s: float = 0
    merge_error: float = 0
    stand_in: bool = False
    limited_by: str = ""


@dataclass(frozen=True)
class Mix:
    """`parts` has the columns of Part. Each of the weights may be NaN throughout.

    The shares, which are of the whole step's time, add up to 1. `overlapped` is such a share too.
    """

    parts: pd.DataFrame

    def without(self, cases: pd.Index) -> pd.DataFrame:
        """Its other cases, the weightiest first. Communication need not be run."""
        rest = self.parts[~self.parts["case"].isin([*cases, GAP])].query("limited_by != 'network'")
        by_case = rest.groupby([rest["case"], rest["text"].where(rest["case"] == NOT_RUN, "")])
        weights = by_case[["calls", "share"]].sum(min_count=1).reset_index()
        return weights.sort_values(["share", "calls"], ascending=False)


def weighed(cases: pd.DataFrame) -> list[str]:
    """The `title` of each, with its weight."""
    weights = cases["share"].map("{:.1%} of the time".format, na_action="ignore")
    weights = weights.astype(object).fillna(cases["calls"].map("{:,.12g} calls".format))
    return list(cases["title"] + " (" + weights + ")")
