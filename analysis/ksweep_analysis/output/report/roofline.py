"""Rooflines whose ceilings were measured, not read from a data sheet."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ...results.wording import prefix_for, quantity
from ...stats.limits import crosses_the_bus, waits_for_memory
from .cases import prefer
from .charts import Axis, Chart, Series, numbers, series, span_of
from .peaks import MEMORY_BANDWIDTH, memory_bandwidths


def rooflines(cases: pd.DataFrame) -> Iterator[Chart]:
    counted = _counted(cases).query("flop_count > 0")
    copies = memory_bandwidths(cases)
    for (machine, regime), points in counted.groupby(["machine", "regime"], sort=False):
        if (copy := _slope(copies, machine, regime)) is not None:
            alike = (counted["backend"] == "cpu") == (points["backend"].iloc[0] == "cpu")
            yield _roofline(points, copy, counted.loc[alike, "rate"])


def roofline_shares(cases: pd.DataFrame, rows: pd.DataFrame) -> "pd.Series[float]":
    """The time that each row would take at its machine's ceiling, over the time that it took.

    It is NaN where the ceiling that would limit the row was not measured.
    """
    copies = memory_bandwidths(cases).query("metric == @MEMORY_BANDWIDTH")
    products, shares = _counted(cases).query("op == 'matmul'"), pd.Series(np.nan, rows.index)
    for (machine, regime), own in _counted(rows).groupby(["machine", "regime"]):
        copy, timed = _slope(copies, machine, regime), products[products["machine"] == machine]
        peaks = prefer(timed, timed["regime"] == regime, ["dtype"]).groupby("dtype")["rate"].max()
        memory_s = own["byte_count"] / (np.nan if copy is None else copy["rate"])
        arithmetic_s = own["flop_count"] / own["dtype"].map(peaks).astype(float)
        known = memory_s.where(waits_for_memory(own), arithmetic_s).notna()
        shares[own.index] = (np.fmax(memory_s, arithmetic_s) / own["time_s"]).where(known)
    return shares


def _counted(rows: pd.DataFrame) -> pd.DataFrame:
    """Those whose bytes are counted, and stay within one device."""
    local = (rows["residency"] == "resident") & (rows["member_count"] < 0) & ~crosses_the_bus(rows)
    return rows[local & (rows["byte_count"] > 0)]


def _slope(copies: pd.DataFrame, machine: object, regime: object) -> pd.Series | None:
    own = copies[copies["machine"] == machine]
    fit = 2 * (own["metric"] == MEMORY_BANDWIDTH) + (own["regime"] == regime)
    return own.iloc[int(fit.argmax())] if len(own) else None


def _roofline(points: pd.DataFrame, copy: pd.Series, rates: "pd.Series[float]") -> Chart:
    """`rates` are those of all the charts that share its scale."""
    factor, prefix = prefix_for(rates.max(), "/s")
    points = points.assign(x=points["flop_count"] / points["byte_count"], y=points["rate"] / factor)
    peaks = points[points["op"] == "matmul"].groupby("dtype")["y"].max()
    slope = copy["rate"] / factor
    top = peaks.max() if len(peaks) else points["y"].max()
    left = min([points["x"].min(), top / slope, *(peaks / slope)]) / 2
    right = max(points["x"].max(), top / slope) * 2
    drawn = []
    for dtype, own in points.groupby("dtype", sort=False):
        drawn.append(series(str(dtype), own[["x", "y", "row"]], joined=False))
        if dtype in peaks:
            peak = peaks[str(dtype)]
            ceiling = numbers([peak / slope, right]), numbers([peak, peak])
            drawn.append(Series(drawn[-1].name, *ceiling, roof=True))
    drawn.append(Series("", numbers([left, top / slope]), numbers([left * slope, top]), roof=True))
    regime = points["regime"].iloc[0]
    note = f"{regime} · slope: {copy['metric'].lower()}, {quantity(copy['rate'], 'B/s')}"
    note += f" ({copy['regime']})" if copy["regime"] != regime else ""
    unit = " or ".join(f"{prefix}{unit}/s" for unit in sorted(points["unit"].unique()))
    y = Axis(unit, span=span_of(rates / factor))
    return Chart(copy["machine"], note, Axis("operations per byte"), y, drawn)
