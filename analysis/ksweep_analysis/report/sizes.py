"""Rate against size, and heat maps of two-axis grids."""

from collections.abc import Iterator

from .charts import Axis, Chart, all_series, numbers, panels, rates
from .families import Family, axis_title

MAX_CELLS = 2500
MIN_FILLED = 0.6
LOG_SPAN = 30  # a linear axis would flatten a series that is this much lower than another


def curves(families: list[Family]) -> Iterator[Chart]:
    for family in families:
        # In a list of shapes, flags are a part of the shape rather than a series.
        facts = ["kind"] * (len(family.axes) < 2) + ["dtype", "variant", "machine"]
        kinds = family.cases.groupby(family.cases["backend"] == "cpu")
        for caption, part in (panel for _, kind in kinds for panel in panels(kind, facts)):
            if part["problem"].nunique() < 2 or (part["x"].nunique() < 2 and len(family.axes) < 2):
                continue
            points, unit = rates(part)
            tops = (
                points.groupby("series")["y"].max() if points["work"].notna().all() else points["y"]
            )
            y = Axis(unit, log=family.x.log and bool(tops.max() > LOG_SPAN * tops.min()))
            series = all_series(points, joined=len(family.axes) == 1)
            yield Chart(
                family.title, f"{caption} · {family.regime}".strip(" ·"), family.x, y, series
            )


def heat_maps(families: list[Family]) -> Iterator[Chart]:
    for family in families:
        if len(family.axes) != 2:
            continue
        across, up = (axis[0] for axis in family.axes)
        for facts, part in family.cases.groupby(
            ["machine", "dtype", "variant", "kind"], sort=False
        ):
            points, unit = rates(part)
            grid = points.pivot_table(index=up, columns=across, values="y")
            if min(grid.shape) < 2 or not grid.size <= min(MAX_CELLS, len(points) / MIN_FILLED):
                continue
            x, y = (
                Axis(axis_title(axis, part), labels=[f"{value:.10g}" for value in values])
                for axis, values in zip(family.axes, (grid.columns, grid.index), strict=True)
            )
            note = f"{', '.join(filter(None, map(str, facts)))} · {family.regime}"
            cells = [numbers(line) for line in grid.to_numpy()]
            yield Chart(f"{family.title}, {unit}", note, x, y, cells=cells, cell_unit=unit)
