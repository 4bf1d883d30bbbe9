"""Whether each device is shown to meet each limit, shown to miss it, or too near to call."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from ...stats.estimators import MEDIAN_TO_MEAN_ERROR, robust_scale

# The chance that noise alone fails a fleet whose every rate is right at its limit, in each of
# three ways; and that it passes a rate that is just under.
FALSE_ALARM, FALSE_PASS = 0.003, 0.05
NOISE = (0.002, 0.05)  # of one row, at least and at most
FEW, FEW_NOISE = 8, 0.01  # so few values do not show their noise, and are taken to have this much
LEAST_ERROR = 0.001  # however many rows there are
CELL = ["clause", "unit"]


def judge(rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Per `clause` and `unit`, and the same for each launch by itself.

    In `rows`, `slack` is the logarithm of the measured speed over the required one, `best` the
    most that the row's own samples allow it to be, and `variant` tells implementations apart.
    Both tables have the median `slack` with its `error`, a `verdict` and the index of a `row`.

    Only a launch by itself can fail a device, so no later one can undo that. All together pass it.
    """
    launches = [_cells(own) for _, own in rows.groupby("launch")]
    if len(launches) == 1:
        return launches[0], launches[0]
    alone, pooled = pd.concat(launches, ignore_index=True), _cells(rows)
    pooled["verdict"] = pooled["verdict"].replace("fail", "inconclusive")
    failed = alone[alone["verdict"] == "fail"].sort_values("slack")
    cells = pd.concat([failed, pooled]).drop_duplicates(CELL)
    return cells.sort_values(CELL, ignore_index=True), alone


def judge_mean(cells: pd.DataFrame, alone: pd.DataFrame, device_count: int) -> pd.DataFrame:
    """Per `unit`, of the tables of `judge` for the cases of a mean, with `slack` from its limit.

    The mean `slack` of a unit that has all those cases, its `error`, and the `most` that it can be
    by each case's worst launch. `device_count` says how many such means are tested.
    """
    case_count = cells["clause"].nunique()
    error = (alone["error"] / np.sqrt(case_count)).clip(lower=LEAST_ERROR)
    most = alone["slack"] + alone["upward"] - _sigmas(device_count) * error
    units = cells.groupby("unit")
    table = pd.DataFrame(
        {
            "slack": units["slack"].mean(),
            "error": (units["error"].mean() / np.sqrt(case_count)).clip(lower=LEAST_ERROR),
            "most": most.groupby([alone["unit"], alone["clause"]]).min().groupby("unit").mean(),
        }
    )
    table = table[units.size() == case_count]
    return table.assign(verdict=_verdicts(table["most"] < 0, _is_clear(table)))


def _cells(rows: pd.DataFrame) -> pd.DataFrame:
    by_cell = rows.assign(row=rows.index).groupby([*CELL, "variant"])
    cells = by_cell["slack"].agg(["median", "size"]).rename(columns={"median": "slack"})
    # Of two repeats, both must agree with the verdict.
    cells["slow"] = by_cell["slack"].quantile(0.5, "lower")
    higher = by_cell["slack"].quantile(0.5, "higher")
    cells["upward"] = higher - cells["slack"]
    cells["fast"] = higher.where(cells["size"] > 1, by_cell["best"].max())
    cells["row"] = by_cell["row"].first()
    cells = cells.sort_values("slack").groupby(CELL).tail(1).sort_index().reset_index()
    size = by_cell["slack"].transform("size")
    residuals = (rows["slack"] - by_cell["slack"].transform("mean")) * np.sqrt(size / (size - 1))
    noise = cells["clause"].map(_noise(residuals[size > 1].groupby(rows["clause"]), cells))
    cells["error"] = (noise * _of_median(cells["size"])).clip(lower=LEAST_ERROR)

    failed = (cells["slack"] < _sigmas(len(cells)) * cells["error"]) & (cells["fast"] < 0)
    # A shortfall too small to be sure of in one place is sure if a whole fleet or device has it.
    for whole in CELL:
        parts = cells.groupby(whole)
        common = parts["error"].transform("median") * _of_median(parts["error"].transform("size"))
        sure = _sigmas(parts.ngroups) * common.clip(lower=LEAST_ERROR)
        many = parts["error"].transform("size") > 2
        failed |= many & (parts["slack"].transform("median") < sure) & (cells["slack"] < 0)
    verdict = _verdicts(failed, _is_clear(cells) & (cells["slow"] >= 0))
    return cells[[*CELL, "slack", "error", "upward", "row"]].assign(verdict=verdict)


def _is_clear(table: pd.DataFrame) -> pd.Series:
    return table["slack"] > -float(special.ndtri(FALSE_PASS)) * table["error"]


def _verdicts(failed: pd.Series, passed: pd.Series) -> NDArray[np.str_]:
    return np.select([failed, passed], ["fail", "pass"], "inconclusive")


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
