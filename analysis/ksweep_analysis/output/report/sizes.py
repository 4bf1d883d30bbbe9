"""Rate against size, and heat maps of two-axis grids."""

from collections.abc import Iterator

import pandas as pd

from .charts import Axis, Chart, all_series, numbers, panels, rates, span_of
from .families import Family, axis_title

MAX_CELLS = 2500
MIN_FILLED = 0.6
LOG_SPAN = 30  # a linear axis would flatten a series that is this much lower than another


def _kinds(family: Family) -> Iterator[tuple[pd.DataFrame, str]]:
    """The GPUs' rates and the CPUs', with their unit. The panels of each share a scale."""
    return (rates(own) for _, own in family.cases.groupby(family.cases["backend"] == "cpu"))


def curves(families: list[Family]) -> Iterator[Chart]:
    for family, (points, unit) in ((one, kind) for one in families for kind in _kinds(one)):
        # In a list of shapes, flags are a part of the shape rather than a series.
        facts = ["kind"] * (len(family.axes) < 2) + ["dtype", "variant", "machine"]
        tops = points.groupby(facts)["y"].max() if points["work"].notna().all() else points["y"]
        log = family.x.log and bool(tops.max() > LOG_SPAN * tops.min())
        y = Axis(unit, log=log, span=span_of(points["low"], points["high"]))
        for caption, part in panels(points, facts):
            if part["problem"].nunique() < 2 or (part["x"].nunique() < 2 and len(family.axes) < 2):
                continue
            series = all_series(part, joined=len(family.axes) == 1)
            note = f"{caption} · {family.regime}".strip(" ·")
            yield Chart(family.title, note, family.x, y, series)


def heat_maps(families: list[Family]) -> Iterator[Chart]:
    """A list of named shapes is no grid, even where it happens to fill one."""
    grids = [
        f
        for f in families
        if len(f.axes) == 2 and f.cases["name"].nunique() < f.cases["problem"].nunique()
    ]
    for family, (points, unit) in ((one, kind) for one in grids for kind in _kinds(one)):
        across, up = (axis[0] for axis in family.axes)
        span = span_of(points["y"])
        for facts, part in points.groupby(["dtype", "kind", "machine", "variant"], sort=False):
            grid = part.pivot_table(index=up, columns=across, values="y")
            if min(grid.shape) < 2 or not grid.size <= min(MAX_CELLS, len(part) / MIN_FILLED):
                continue
            x, y = (
                Axis(axis_title(axis, part), labels=[f"{value:.10g}" for value in values])
                for axis, values in zip(family.axes, (grid.columns, grid.index), strict=True)
            )
            note = f"{', '.join(filter(None, map(str, facts)))} · {family.regime}"
            cells = [numbers(line) for line in grid.to_numpy()]
            title = f"{family.title}, {unit}"
            yield Chart(title, note, x, y, cells=cells, cell_unit=unit, cell_span=span)
