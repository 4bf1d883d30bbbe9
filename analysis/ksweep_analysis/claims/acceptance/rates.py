"""Whether each device is shown to meet each limit, shown to miss it, or too near to call."""

import numpy as np
import pandas as pd
from scipy import special

from ...stats.estimators import MEDIAN_TO_MEAN_ERROR, robust_scale

# The chance that noise alone fails a fleet whose every rate is right at its limit, in each of
# three ways; and that it passes a rate that is just under.
FALSE_ALARM, FALSE_PASS = 0.003, 0.05
NOISE = (0.002, 0.05)  # of one row, at least and at most
FEW, FEW_NOISE = 8, 0.01  # so few values do not show their noise, and are taken to have this much
LEAST_ERROR = 0.001  # however many rows there are
CELL = ["clause", "unit"]


def judge(rows: pd.DataFrame) -> pd.DataFrame:
    """Per `clause` and `unit`: the median `slack`, a `verdict`, and the index of a `row`.

    In `rows`, `slack` is the logarithm of the measured speed over the required one, `best` the
    most that the row's own samples allow it to be, and `variant` tells implementations apart.
    """
    by_cell = rows.assign(row=rows.index).groupby([*CELL, "variant"])
    cells = by_cell["slack"].agg(["median", "size"]).rename(columns={"median": "slack"})
    # Of two repeats, both must agree with the verdict.
    cells["slow"] = by_cell["slack"].quantile(0.5, "lower")
    cells["fast"] = (
        by_cell["slack"].quantile(0.5, "higher").where(cells["size"] > 1, by_cell["best"].max())
    )
    cells["row"] = by_cell["row"].first()
    cells = cells.sort_values("slack").groupby(CELL).tail(1).sort_index().reset_index()
    size = by_cell["slack"].transform("size")
    residuals = (rows["slack"] - by_cell["slack"].transform("mean")) * np.sqrt(size / (size - 1))
    noise = cells["clause"].map(_noise(residuals[size > 1].groupby(rows["clause"]), cells))
    error = (noise * _of_median(cells["size"])).clip(lower=LEAST_ERROR)

    failed = (cells["slack"] < _sigmas(len(cells)) * error) & (cells["fast"] < 0)
    # A shortfall too small to be sure of in one place is sure if a whole fleet or device has it.
    for whole in CELL:
        parts = cells.assign(error=error).groupby(whole)
        common = parts["error"].transform("median") * _of_median(parts["error"].transform("size"))
        sure = _sigmas(parts.ngroups) * common.clip(lower=LEAST_ERROR)
        many = parts["error"].transform("size") > 2
        failed |= many & (parts["slack"].transform("median") < sure) & (cells["slack"] < 0)
    passed = (cells["slack"] > -special.ndtri(FALSE_PASS) * error) & (cells["slow"] >= 0)
    verdict = np.select([failed, passed], ["fail", "pass"], "inconclusive")
    return cells[[*CELL, "slack", "row"]].assign(verdict=verdict)


def _sigmas(test_count: int) -> float:
    return float(special.ndtri(FALSE_ALARM / test_count))


def _of_median(count: pd.Series) -> pd.Series:
    """Its error, over that of one value."""
    return count**-0.5 * np.where(count > 2, MEDIAN_TO_MEAN_ERROR, 1)


def _noise(residuals: "pd.api.typing.SeriesGroupBy[float, int]", cells: pd.DataFrame) -> pd.Series:
    """Per clause, of one row: from the repeats, or else from how the fleet's devices differ.

    It is pooled over the fleet, so that no device can excuse itself by its own scatter.
    """
    lag = cells["slack"] - cells.groupby("clause")["slack"].transform("median")
    if cells["clause"].nunique() > 3:
        lag -= lag.groupby(cells["unit"]).transform("median")
    between = lag.groupby(cells["clause"]).agg(
        lambda own: robust_scale(own, NOISE[0] if len(own) >= FEW else FEW_NOISE)
    )
    within = residuals.agg(robust_scale, NOISE[0])
    # A case with few repeats borrows the noise of the others.
    borrowed = within.median() if residuals.size().sum() >= FEW else FEW_NOISE
    within = within.mask((residuals.size() < FEW) & (within < borrowed), borrowed)
    return within.reindex(between.index).fillna(between).clip(upper=NOISE[1])
