"""Rooflines whose ceilings were measured, not read from a data sheet."""

from collections.abc import Iterator

import pandas as pd

from ...results.wording import prefix_for, quantity
from .charts import Axis, Chart, Series, numbers, series, span_of
from .peaks import MEMORY_BANDWIDTH, memory_bandwidths


def rooflines(cases: pd.DataFrame) -> Iterator[Chart]:
    cases = cases[cases["residency"] == "resident"]
    copies = memory_bandwidths(cases)
    counted = cases[(cases["flop_count"] > 0) & (cases["byte_count"] > 0)]
    counted = counted[counted["member_count"] < 0]
    for (machine, regime), points in counted.groupby(["machine", "regime"], sort=False):
        own = copies[copies["machine"] == machine]
        if own.empty:
            continue
        fit = 2 * (own["metric"] == MEMORY_BANDWIDTH) + (own["regime"] == regime)
        alike = (counted["backend"] == "cpu") == (points["backend"].iloc[0] == "cpu")
        yield _roofline(points, own.iloc[int(fit.argmax())], counted.loc[alike, "rate"])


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
