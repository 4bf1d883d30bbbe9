"""Each device's rate, power and temperature over time."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ...claims.fleet.steadiness import MIN_REPEATS_FOR_SAG
from ...results.reader import Results
from ...results.sensors import read_slots
from ...results.wording import count
from ...stats.estimators import robust_scale
from .charts import Axis, Chart, Crowd, Series, numbers

SLOTS = 60
MIN_SLOTS = 6
MAX_NAMED = 6
# Per measure: its title, its axis, and how far from the rest a device must be to be named.
MEASURES = {
    "rate": ("Rate", "% of the median for each case", 3),
    "power_w": ("Power", "W", 30),
    "temperature_c": ("Temperature", "°C", 5),
}


def timelines(results: Results, rows: pd.DataFrame) -> Iterator[Chart]:
    rows = rows.loc[
        (rows["status"] == "ok") & (rows["member_count"] < 0),
        ["source", "device", "device_name", "machine", "line", "started", "time_s"],
    ]
    long = rows[
        rows.groupby(["device_name", "line"])["line"].transform("size") >= MIN_REPEATS_FOR_SAG
    ]
    rate = 100 * long.groupby("line")["time_s"].transform("median") / long["time_s"]
    tables = [long.assign(time=long["started"], rate=rate)]
    if (slots := read_slots(results)) is not None:
        names = rows.drop_duplicates(["source", "device"])[
            ["source", "device", "device_name", "machine"]
        ]
        tables.append(slots.merge(names))
    for machine, own in pd.concat(tables).dropna(subset="time").groupby("machine", sort=False):
        own = own.assign(time=own["time"] - own["time"].min())
        for measure in (name for name in MEASURES if name in own):
            yield from _chart(str(machine), measure, own.dropna(subset=measure))


def _chart(machine: str, measure: str, points: pd.DataFrame) -> Iterator[Chart]:
    span_s = points["time"].max()
    slots = min(SLOTS, len(points) // max(points["device_name"].nunique(), 1))
    if slots < MIN_SLOTS or not span_s > 0:
        return
    slot = (points["time"] / span_s * slots).astype(int).clip(upper=slots - 1)
    grid = points.groupby(["device_name", slot])[measure].median().unstack()
    unit, unit_s = (
        ("hours", 3600) if span_s > 7200 else ("minutes", 60) if span_s > 120 else ("seconds", 1)
    )
    x = numbers((grid.columns.to_numpy() + 0.5) * span_s / slots / unit_s)
    title, y_title, least = MEASURES[measure]
    named = grid.index if len(grid) <= MAX_NAMED else _standing_out(grid, least)
    series = [Series(name, x, numbers(grid.loc[name], 4), joined=True) for name in named]
    rest = grid.drop(named)
    crowd = Crowd(list(rest.index), x, [numbers(line, 4) for line in rest.to_numpy()])
    note = f"{machine} · {count(len(grid), 'device')}"
    note += (
        f"; {'the rest' if len(named) else 'none stands out, so all'} are grey" if len(rest) else ""
    )
    x_axis, y_axis = Axis(f"{unit} since the start", log=False), Axis(y_title, log=False)
    yield Chart(title, note, x_axis, y_axis, series, crowd=crowd)


def _standing_out(grid: pd.DataFrame, least: float) -> pd.Index:
    """The devices furthest from the median in some quarter of the time, if that is far."""
    quarter = np.arange(grid.shape[1]) * 4 // grid.shape[1]
    gaps = (grid - grid.median()).T.groupby(quarter).median().abs().max()
    return gaps[gaps > max(least, 5 * robust_scale(gaps, 0))].nlargest(MAX_NAMED).index
