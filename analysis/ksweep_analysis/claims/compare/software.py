"""Like against like: each side on its best software, and all sides on the same."""

import pandas as pd

from ...results.schema import Roles, group_numbers
from ...stats.choice import on_best_software

PORTABLE = "torch"  # the backend that runs on any vendor's GPU


def on_best_backend(rows: pd.DataFrame, roles: Roles) -> pd.DataFrame:
    """Where a side ran a case on several backends."""
    several = rows.groupby(["side", *roles.task])["backend"].transform("nunique") > 1
    if not several.any():
        return rows
    return rows[~several | on_best_software(rows, roles)]


def differ_in_backend(rows: pd.DataFrame) -> bool:
    """Among GPUs. A CPU cannot run a GPU's software."""
    backends = set(rows.loc[rows["status"] == "ok", "backend"].unique())
    return len(backends) > 1 and "cpu" not in backends


def on_equal_software(rows: pd.DataFrame, roles: Roles) -> pd.DataFrame:
    """The rows of the implementations by which every side ran a case, one for each case."""
    ok, side_count = rows[rows["status"] == "ok"], rows["side"].nunique()
    task = group_numbers(ok, roles.task)
    for names in ["impl"], ["backend", "impl"]:  # the second is stricter, and goes first
        sides = ok["side"].groupby([task, *(ok[name] for name in names)]).transform("nunique")
        ok = ok.assign(**{f"same_{names[0]}": sides == side_count})
    rank = (2 * ok["same_backend"] + (ok["backend"] == PORTABLE))[ok["same_impl"]]
    best = rank.groupby([task, ok["side"]]).transform("max")
    return rows.loc[rank.index[rank == best[rank.index]]]
