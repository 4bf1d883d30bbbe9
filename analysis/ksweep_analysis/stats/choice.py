"""Chooses among the ways in which a side ran a case, so that luck does not choose."""

import numpy as np
import pandas as pd

from ..results.schema import Roles, group_numbers
from .estimators import at_equal_work
from .noise import STALL, Timings
from .ratios import UNREPEATED_NOISE

SIGMAS = 3  # within which a way is tied with the fastest


def at_best(rows: pd.DataFrame, same: list[str], ways: list[str]) -> "pd.Series[bool]":
    """Of the rows that are alike in `same`, those of the best value of `ways`.

    The least of several noisy times flatters a side that tried many ways. So of the ways that
    noise cannot tell from the fastest, the best is the one that does best in the op's other cases.
    src/view/pairing.c has the same rule, and a test holds the two to each other.
    """
    group, way = (group_numbers(rows, ["side", *names]) for names in (same, [*same, *ways]))
    if group.nunique() == way.nunique() or not (rows["status"] == "ok").any():
        return pd.Series(True, rows.index)
    kind = group_numbers(rows, ["side", "op", *ways])
    table = pd.DataFrame({"group": group, "kind": kind}).groupby(way).first()
    ok = at_equal_work(rows).assign(case=way)[rows["status"] == "ok"]
    timings = Timings(ok)
    timed = table.loc[timings.cases].assign(log_s=timings.log_s, size=ok.groupby("case").size())
    scatter = (np.log(ok["time_s"]) - ok["case"].map(timed["log_s"])).clip(upper=np.log(STALL))
    sampling = np.log(ok["time_s"] / ok["ci_low_s"].where(ok["ci_low_s"] > 0, ok["time_s"])) / 2
    squares = (scatter**2).where(ok["case"].duplicated(keep=False), sampling**2)
    timed["squares"] = squares.groupby(ok["case"]).sum()
    timed["squares"] += (timed["size"] == 1) * UNREPEATED_NOISE[0] ** 2
    timed["freedom"] = (timed["size"] - 1).clip(lower=1)
    sums = timed.groupby("group")[["squares", "freedom"]].transform("sum")
    groups = timed.groupby("group")["log_s"]
    fastest = timed.loc[groups.transform("idxmin")].set_axis(timed.index)
    variance = sums["squares"] / sums["freedom"] * (1 / timed["size"] + 1 / fastest["size"])
    margin = SIGMAS * np.sqrt(variance)
    lag = timed["log_s"] - groups.transform("mean")
    elsewhere = lag.groupby(timed["kind"]).transform("sum") - lag
    table["rank"] = elsewhere[timed["log_s"] <= fastest["log_s"] + margin].round(9)
    return way.isin(table.sort_values("rank", kind="stable").drop_duplicates("group").index)


def on_best_software(rows: pd.DataFrame, roles: Roles) -> "pd.Series[bool]":
    """The rows of each side's best backend and implementation, case by case."""
    return at_best(rows, roles.task, ["backend", *roles.variant])
