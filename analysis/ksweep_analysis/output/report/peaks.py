"""The answer: each device's best rates. Every figure keeps the regime it was measured in."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...results.schema import EXTRA, has_value
from ...results.wording import brief_problem, digits, prefix_for, quantity
from .cases import FLAGS, prefer

# A hot copy that moves less than this may be served by the cache, and so may the writes of a
# cold one that moves less than a quarter of it.
BEYOND_CACHE_BYTES = 1 << 30
MEMORY_BANDWIDTH = "Memory bandwidth"
DIRECTIONS = {"h2d": "Host to device", "d2h": "Device to host"}


@dataclass(frozen=True)
class Figure:
    value: str
    spread: str
    source: str
    flags: str
    row: int


def _compute_peaks(cases: pd.DataFrame) -> pd.DataFrame:
    """The fastest case per machine, type and regime: a matmul, if the type has any."""
    cases = cases[cases["unit"].isin(["FLOP", "OP"]) & (cases["member_count"] < 0)]
    cases = prefer(cases, cases["op"] == "matmul", ["machine", "dtype"])
    cases = prefer(cases, cases["residency"] == "resident", ["machine", "dtype"])
    best = _best(cases, ["dtype"], ["rate"])
    name = "Peak " + best["dtype"] + (" in " + best["op"]).where(best["op"] != "matmul", "")
    return best.assign(metric=name).sort_values("dtype_rank", kind="stable")


def memory_bandwidths(cases: pd.DataFrame) -> pd.DataFrame:
    """The largest copy rather than the fastest, which would measure a cache."""
    best = _best(_copies(cases, "d2d"), [], ["work", "rate"])
    enough = best["work"] * np.where(best["cache"] == "cold", 4, 1) >= BEYOND_CACHE_BYTES
    return best.assign(metric=np.where(enough, MEMORY_BANDWIDTH, "Small copy (may run in cache)"))


def peak_table(cases: pd.DataFrame) -> dict[str, dict[str, dict[str, Figure]]]:
    """By regime, metric and machine. The regime with most figures comes first."""
    parts = [_compute_peaks(cases), memory_bandwidths(cases)]
    for direction, name in DIRECTIONS.items():
        parts.append(_best(_copies(cases, direction), [], ["rate"]).assign(metric=name))
    collectives = _best(cases[cases["member_count"] > 1], ["op", "member_count"], ["rate"])
    among = collectives["member_count"].astype(str)
    parts.append(collectives.assign(metric=collectives["op"] + " bus bandwidth among " + among))
    empty = cases[(cases["op"] == "wait") & has_value(cases, EXTRA + "us", 0)]
    launches = _best(empty.assign(speed=-empty["time_s"]), [], ["speed"])
    timed = np.where(launches["timer"] == "sync", "Launch cost", "Empty kernel, without launch")
    parts.append(launches.assign(metric=timed))
    table: dict[str, dict[str, dict[str, Figure]]] = {}
    for part in parts:
        for case in part.to_dict("records"):
            by_machine = table.setdefault(case["regime"], {}).setdefault(case["metric"], {})
            by_machine[case["machine"]] = _figure(case)
    return dict(sorted(table.items(), key=lambda item: -len(item[1])))


def _copies(cases: pd.DataFrame, direction: str) -> pd.DataFrame:
    is_copy = (cases["op"] == "copy") & (cases["residency"] == "resident")
    return cases[is_copy & has_value(cases, EXTRA + "direction", direction)]


def _best(cases: pd.DataFrame, per: list[str], order: list[str]) -> pd.DataFrame:
    ranked = cases.sort_values(order, ascending=False, kind="stable")
    return ranked.drop_duplicates(["machine", "regime", *per])


def _figure(case: dict[Any, Any]) -> Figure:
    if case["unit"]:
        value, unit = case["rate"], f"{case['unit']}/s"
        bounds = (case["work"] / case["high_s"], case["work"] / case["low_s"])
    else:
        value, unit, bounds = case["time_s"], "s", (case["low_s"], case["high_s"])
    low, high = (digits(bound / prefix_for(value, unit)[0]) for bound in bounds)
    source = (
        f"{case['variant']}, {brief_problem(case['problem']).partition(' direction=')[0]}"
        if case["unit"]
        else case["variant"]
    )
    if case["power_w"] > 0:
        source += f", at {case['power_w']:.0f} W"
    flags = [name for name in FLAGS if case[name]]
    return Figure(
        value=quantity(value, unit),
        spread=f"{low} to {high}" if low != high else "",
        source=source,
        flags=", ".join(flags),
        row=case["row"],
    )
