"""The means over cases that a contract asks of each device and of the fleet."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...results.wording import count
from ..contract.reader import BELOW_CAP, Mean, Part
from ..verdict import Claim, State, Subject
from .rates import judge_mean

SAME_POWER = 0.03
NOTICEABLE = 0.01  # a lag worth explaining


def mean_name(mean: Mean) -> str:
    whose = "a device's" if mean.of == "device" else "the fleet's"
    return f"{whose} mean" + " below the cap" * (mean.cases == BELOW_CAP)


def clock_lags(part: Part, cells: pd.DataFrame) -> pd.DataFrame:
    """Of each cell: its `lag` behind the bid, and as much of it as a lower `clock` explains.

    That takes a case in which the bid was at its power cap, and a device that drew as much.
    """
    offers = {n: one.offer for n, one in enumerate(part.clauses) if one.offer}
    power = cells["clause"].map({n: offer.power_w for n, offer in offers.items()})
    clock = cells["clause"].map({n: offer.clock_mhz for n, offer in offers.items()})
    lag = cells["clause"].map({n: part.clauses[n].room for n in offers}) - cells["slack"]
    lower = np.log(clock / cells["clock_mhz"].where(cells["clock_mhz"] > 0))
    explained = np.minimum(lower, lag).where((cells["power_w"] / power - 1).abs() < SAME_POWER)
    return cells[["clause", "unit"]].assign(lag=lag, clock=explained.clip(lower=0).fillna(0))


def is_by_clock(lags: pd.DataFrame) -> "pd.Series[bool]":
    return (lags["lag"] > NOTICEABLE) & (lags["clock"] > lags["lag"] / 2)


def mean_claims(
    part: Part,
    mean: Mean,
    cells: pd.DataFrame,
    alone: pd.DataFrame,
    subjects: Mapping[Any, Subject],
) -> Iterator[Claim]:
    """From the tables of `judge`. A device that lacks a case has a claim for that, and no mean."""
    rooms = {n: one.room for n, one in enumerate(part.clauses) if mean.has(one)}
    cells, alone = (table[table["clause"].isin(rooms)] for table in (cells, alone))
    if not rooms or cells["clause"].nunique() < len(rooms):
        return
    lags = clock_lags(part, cells).groupby("unit")[["lag", "clock"]].mean()
    cells, alone = (
        table.assign(slack=table["slack"] - table["clause"].map(rooms) - np.log(mean.least))
        for table in (cells, alone)
    )
    table = judge_mean(cells, alone, part.count if mean.of == "device" else 1)
    if mean.of == "fleet":
        if len(table) < part.count:
            return
        table, lags = _of_fleet(table, part.count), lags.mean().to_frame("").T
    by_clock = is_by_clock(lags)
    for unit, slack, verdict in zip(table.index, table["slack"], table["verdict"], strict=True):
        found = f"{mean.least * np.exp(slack):.1%} of the bid"
        yield Claim(
            "near" if verdict == "inconclusive" else f"{mean.of}_mean",
            subjects[unit] if mean.of == "device" else Subject(model=part.model),
            f"{mean.least:.1%} of the bid",
            State(verdict),
            found + "; mostly by a lower clock at the same power" * bool(by_clock[unit]),
            cases=(f"{mean_name(mean)} ({count(len(rooms), 'case')})",),
            ratio=float(np.exp(slack)),
        )


def _of_fleet(devices: pd.DataFrame, ordered: int) -> pd.DataFrame:
    """Of the slowest devices, as many as were ordered, so that spares cannot lift it."""
    slack, most = (devices[name].nsmallest(ordered).mean() for name in ("slack", "most"))
    clear = slack > devices["error"].mean()
    verdict = "fail" if most < 0 else "pass" if clear else "inconclusive"
    return pd.DataFrame({"slack": [slack], "verdict": [verdict]}, [""])
