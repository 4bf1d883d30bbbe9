"""What a chart is, as assets/charts.js draws it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...results.wording import prefix_for

MAX_SERIES = 8  # as many as there are colours that everyone can tell apart
MAX_POINTS = 400  # of one series
MAX_NAMES = 12  # on one chart

Numbers = list[float | None]


@dataclass(frozen=True)
class Axis:
    title: str
    log: bool = True
    binary: bool = False  # ticks at powers of two
    labels: list[str] | None = None  # of a heat map's cells
    span: Numbers = field(default_factory=list)  # to be shown, so that panels share a scale


@dataclass(frozen=True)
class Series:
    name: str
    x: Numbers
    y: Numbers
    rows: list[int] = field(default_factory=list)  # the table row behind each point
    low: Numbers | None = None
    high: Numbers | None = None
    names: list[str] = field(default_factory=list)  # to stand beside the points
    joined: bool = False
    roof: bool = False  # a bare line, in the colour of the series with its name, or else grey


@dataclass(frozen=True)
class Crowd:
    """Any number of grey lines, which have their names only under the pointer."""

    names: list[str]
    x: Numbers
    lines: list[Numbers]


@dataclass(frozen=True)
class Chart:
    title: str
    note: str
    x: Axis
    y: Axis
    series: list[Series] = field(default_factory=list)
    parity: bool = False  # a line at 1
    cells: list[Numbers] | None = None
    cell_unit: str = ""
    cell_span: Numbers = field(default_factory=list)
    crowd: Crowd | None = None
    marks: list[tuple[float, str]] | None = None  # events on a time axis, in Unix milliseconds


def numbers(values: ArrayLike, digits: int = 7) -> Numbers:
    finite = np.asarray(values, dtype=float).tolist()
    return [float(f"{v:.{digits}g}") if math.isfinite(v) else None for v in finite]


def span_of(*values: ArrayLike) -> Numbers:
    joined = np.concatenate([np.asarray(own, dtype=float) for own in values])
    return numbers([np.nanmin(joined), np.nanmax(joined)])


def series(name: str, points: pd.DataFrame, joined: bool) -> Series:
    """From `x`, `y`, `row` and perhaps `low` and `high`; evenly thinned if too many to read."""
    points = points.sort_values("x", kind="stable")
    if len(points) > MAX_POINTS:
        name += f" ({MAX_POINTS} of {len(points):,})"
        points = points.iloc[np.linspace(0, len(points) - 1, MAX_POINTS).astype(int)]
    values: dict[str, Any] = {
        key: numbers(points[key]) for key in ("x", "y", "low", "high") if key in points
    }
    values["names"] = list(points["tag"]) if "tag" in points and any(points["tag"]) else []
    joined = joined and points["x"].is_unique
    return Series(name, rows=points["row"].tolist(), joined=joined, **values)


def rates(cases: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """Adds `y`, `low` and `high`, and gives their unit: a rate, or else the time of a call."""
    if cases["work"].isna().any():
        factor, prefix = prefix_for(cases["time_s"].max(), "s")
        y, low, high = (cases[name] / factor for name in ("time_s", "low_s", "high_s"))
        return cases.assign(y=y, low=low, high=high), f"{prefix}s per call"
    factor, prefix = prefix_for(cases["rate"].max(), "/s")
    y, low, high = (cases["work"] / cases[name] / factor for name in ("time_s", "high_s", "low_s"))
    units = sorted(cases["unit"].unique())
    unit = " or ".join(f"{prefix}{unit}/s" for unit in units)
    on_bus = (cases["member_count"] > 0).all()
    return cases.assign(y=y, low=low, high=high), unit + " on the bus" * bool(on_bus)


def work_axis(cases: pd.DataFrame) -> tuple["pd.Series[float]", Axis]:
    """For problems that no one parameter orders."""
    if cases["work"].isna().any():
        return cases["time_s"], Axis("seconds per call")
    if (cases["unit"] == "B").all():
        return cases["byte_count"].astype(float), Axis("bytes per call", binary=True)
    return cases["work"], Axis("operations per call")


def panels(points: pd.DataFrame, facts: list[str]) -> Iterator[tuple[str, pd.DataFrame]]:
    """Splits `points` until a chart can hold each part, and names each point's `series`.

    `facts` are the text columns that tell series apart, the first to be split by first. Those
    that all of a part shares make its caption.
    """
    varying = [name for name in facts if points[name].nunique() > 1]
    if len(varying) > 1 and len(points[varying].drop_duplicates()) > MAX_SERIES:
        for _, part in points.groupby(varying[0], sort=False):
            yield from panels(part, facts)
        return
    caption = ", ".join(filter(None, (points[f].iloc[0] for f in facts if f not in varying)))
    name = points[varying[0]] if varying else pd.Series(caption, points.index)
    for fact in varying[1:]:
        name = name + ", " + points[fact]
    points = points.assign(series=name.str.strip(", ").replace("", "plain"))
    for _, part in points.groupby(pd.factorize(name)[0] // MAX_SERIES):
        yield caption, part


def all_series(points: pd.DataFrame, joined: bool) -> list[Series]:
    """By type and then as swept, so that like charts give a series the same colour.

    The highest point of each named problem carries the name.
    """
    highest = ~points.sort_values("y").duplicated("problem", keep="last")
    tag = points["name"].where(highest, "")
    points = points.assign(tag=tag if (tag != "").sum() <= MAX_NAMES else "")
    in_order = points.sort_values(["dtype_rank", "first_row"]).groupby("series", sort=False)
    return [series(str(name), own, joined) for name, own in in_order]
