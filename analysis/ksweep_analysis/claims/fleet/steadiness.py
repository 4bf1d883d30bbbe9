"""Whether each unit keeps its own speed over time."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import special

from ...results.schema import group_numbers
from ...results.wording import cases_text, count
from ...stats.estimators import MEDIAN_TO_MEAN_ERROR, fastest_logs, robust_scale
from ...stats.lags import FALSE_ALARM, GROSS, NOISE_FLOOR
from ...stats.persistence import backlog
from ..verdict import State
from .checklist import Checklist
from .evidence import Evidence

MIN_REPEATS_FOR_SAG = 6
# Over a unit's best tenth of passes, which itself lies 1.3 standard deviations under their mean.
SLOW_PASS_SIGMAS = 6.5
# Three rows in 20 are no accident, nor four in 40, and so on.
ACCIDENTS, ACCIDENTS_PER_ROW = 2, 0.05
DOUBTFUL_SHARE = 0.1  # of a unit's rows, where they are too few to show that a thing recurs


def recurring(happened: "pd.Series[bool]", series: pd.Series) -> "pd.Series[bool]":
    """The rows, in order of time, by which it has happened too often in their series."""
    return backlog(happened.astype(float), ACCIDENTS_PER_ROW, series) > ACCIDENTS


def by_launch_too(rows: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """The rows with a `series` for each unit; then with one for each of its launches.

    What one launch refutes then stays refuted, whatever is measured later.
    """
    yield rows.assign(series=rows["unit"])
    if (rows.groupby("unit")["launch"].nunique() > 1).any():
        yield rows.assign(series=rows["unit"] + " #" + rows["launch"].astype(str))


def check_steadiness(checklist: Checklist, evidence: Evidence, threshold: float) -> None:
    rows = evidence.rows
    rows = rows[(rows["status"] == "ok") & (rows["member_count"] != 1) & rows["works"]]
    rows = rows[~rows["shared"]]
    rows = rows[["unit", "launch", "source", "case", "model", "text", "title", "repeat"]].assign(
        started=rows["started"], log_s=np.log(rows["time_s"]), fastest=fastest_logs(rows)
    )
    rows = rows.sort_values(["launch", "started", "repeat"])
    by_cell = rows.groupby(["unit", "case"])["log_s"]
    passes, steps = by_cell.transform("size"), by_cell.diff() / np.sqrt(2)
    noise = steps.groupby([rows["case"], rows["model"]]).transform(robust_scale, NOISE_FLOOR)
    rows = rows.assign(noise=noise)
    long = rows[passes >= MIN_REPEATS_FOR_SAG]
    for kind, own in ("sag", long), ("unsteady", rows[passes > 1]):
        checklist.show(kind, own["unit"].unique())
    if brief := len(set(evidence.devices["unit"]) - set(long["unit"].unique())):
        checklist.not_covered.append(
            f"speed over time of {count(brief, 'device')}, which takes {MIN_REPEATS_FOR_SAG} passes"
        )
    for view in by_launch_too(long):
        _check_sag(checklist, view, threshold)
    _check_passes(checklist, rows[passes > 1], threshold)


def _check_sag(checklist: Checklist, rows: pd.DataFrame, threshold: float) -> None:
    """The last quarter of a case's repeats against the first."""
    series = group_numbers(rows, ["series", "case"])
    by_series = rows["log_s"].groupby(series)
    place, size = by_series.cumcount(), by_series.transform("size")
    quarter = (size // 4).clip(lower=2)
    early = rows["log_s"][place < quarter].groupby(series).quantile(0.5, "higher")
    late = rows["log_s"][place >= size - quarter].groupby(series).quantile(0.5, "lower")
    error = rows["noise"] * MEDIAN_TO_MEAN_ERROR * np.sqrt(2 / quarter)
    firsts = rows.assign(error=error, sag=series.map(late - early))
    firsts = firsts[(place == 0) & (size >= MIN_REPEATS_FOR_SAG)]
    sigmas = -special.ndtri(FALSE_ALARM / max(len(firsts), 1))
    sagging = firsts[firsts["sag"] > np.maximum(sigmas * firsts["error"], np.log1p(threshold))]
    for unit, own in sagging.sort_values("sag", ascending=False).groupby("unit"):
        if not checklist.is_refuted(str(unit), "sag"):
            what = f"slower at the end than at the start in {cases_text(own['title'])}"
            sag = np.expm1(own["sag"].iloc[0])
            checklist.record("sag", str(unit), State.REFUTED, what, own["text"], slowdown=sag)


def _check_passes(checklist: Checklist, rows: pd.DataFrame, threshold: float) -> None:
    """Passes in which even the best samples are far slower than the unit is at other times."""
    series = group_numbers(rows, ["unit", "case", "source"])
    best = series.map(rows["log_s"].groupby(series).quantile(0.1, "lower"))
    limit = (SLOW_PASS_SIGMAS * rows["noise"]).clip(upper=GROSS).clip(lower=np.log1p(2 * threshold))
    slow = rows["fastest"] - best > limit
    recurs = recurring(slow, series).groupby(rows["unit"]).any()
    tally = slow.groupby(rows["unit"]).agg(["sum", "size"])
    often = (tally["sum"] > ACCIDENTS) & (tally["sum"] >= DOUBTFUL_SHARE * tally["size"])
    rows = rows.assign(lag=rows["log_s"] - best)[
        slow & rows["unit"].isin(tally.index[recurs | often])
    ]
    for name, own in rows.groupby("unit"):
        if not checklist.is_refuted(unit := str(name), "slow", "slow_pair", "sag"):
            what = f"slow in {len(own):,} of {count(tally['size'][unit], 'row')}, "
            what += cases_text(own["title"])
            state, lag = State.REFUTED if recurs[unit] else State.NOT_SHOWN, own["lag"].median()
            checklist.record("unsteady", unit, state, what, own["text"], slowdown=np.expm1(lag))
