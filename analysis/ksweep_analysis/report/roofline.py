"""Rooflines whose ceilings were measured, not read from a data sheet."""

from collections.abc import Iterator

import pandas as pd

from ..wording import prefix_for, quantity
from .charts import Axis, Chart, Series, numbers, series
from .peaks import MEMORY_BANDWIDTH, compute_peaks, memory_bandwidths


def rooflines(cases: pd.DataFrame) -> Iterator[Chart]:
    cases = cases[cases["residency"] == "resident"]
    copies = memory_bandwidths(cases)
    counted = cases[(cases["flop_count"] > 0) & (cases["byte_count"] > 0)]
    for (machine, regime), points in counted.groupby(["machine", "regime"], sort=False):
        own = copies[copies["machine"] == machine]
        if own.empty or (points := points[points["member_count"] < 0]).empty:
            continue
        fit = 2 * (own["metric"] == MEMORY_BANDWIDTH) + (own["regime"] == regime)
        yield _roofline(points, own.iloc[int(fit.argmax())])


def _roofline(points: pd.DataFrame, copy: pd.Series) -> Chart:
    factor, prefix = prefix_for(points["rate"].max() / 10)
    points = points.assign(x=points["flop_count"] / points["byte_count"], y=points["rate"] / factor)
    peaks = compute_peaks(points).set_index("dtype")["y"]
    slope = copy["rate"] / factor
    left = min(points["x"].min(), peaks.min() / slope) / 2
    right = max(points["x"].max(), peaks.max() / slope) * 2
    drawn = []
    for dtype, peak in peaks.items():
        own = series(str(dtype), points.loc[points["dtype"] == dtype, ["x", "y", "row"]], False)
        x, y = numbers([left, peak / slope, right]), numbers([left * slope, peak, peak])
        drawn += [own, Series(own.name, x, y, roof=True)]
    regime = points["regime"].iloc[0]
    note = f"{regime} · slope: {copy['metric'].lower()}, {quantity(copy['rate'], 'B/s')}"
    note += f" ({copy['regime']})" if copy["regime"] != regime else ""
    unit = " or ".join(f"{prefix}{unit}/s" for unit in sorted(points["unit"].unique()))
    return Chart(copy["machine"], note, Axis("operations per byte"), Axis(unit), drawn)
