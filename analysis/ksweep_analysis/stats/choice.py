"""Chooses among the ways in which a side ran a case, so that luck does not choose."""

import numpy as np
import pandas as pd
from scipy import special

from ..results.schema import group_numbers
from .estimators import at_equal_work
from .noise import Timings
from .ratios import UNREPEATED_NOISE


def at_best(rows: pd.DataFrame, same: list[str], ways: list[str]) -> "pd.Series[bool]":
    """Of the rows that are alike in `same`, those of the best value of `ways`.

    The least of several noisy times flatters a side that tried many ways. So of the ways that
    noise cannot tell from the fastest, the best is the one that does best in the op's other cases.
    """
    group, way = (group_numbers(rows, ["side", *names]) for names in (same, [*same, *ways]))
    if group.nunique() == way.nunique() or not (rows["status"] == "ok").any():
        return pd.Series(True, rows.index)
    kind = group_numbers(rows, ["side", "op", *ways])
    table = pd.DataFrame({"group": group, "kind": kind}).groupby(way).first()
    timings = Timings(at_equal_work(rows).assign(case=way))
    variance = timings.variance + (timings.passes == 1) * UNREPEATED_NOISE[0] ** 2
    timed = table.loc[timings.cases].assign(log_s=timings.log_s, variance=variance)
    groups = timed.groupby("group")["log_s"]
    fastest = timed.loc[groups.transform("idxmin")].set_axis(timed.index)
    sigmas = -special.ndtri(0.025 / groups.transform("size"))
    margin = sigmas * np.sqrt(timed["variance"] + fastest["variance"])
    lag = timed["log_s"] - groups.transform("mean")
    elsewhere = lag.groupby(timed["kind"]).transform("sum") - lag
    table["rank"] = elsewhere[timed["log_s"] <= fastest["log_s"] + margin].round(9)
    return way.isin(table.sort_values("rank", kind="stable").drop_duplicates("group").index)
