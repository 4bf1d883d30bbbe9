"""An imported workload as a shapes file, and in brief."""

from pathlib import Path

import pandas as pd

from ..workload.problems import OTHER, Workload
from .text import as_csv, as_page

GAPS_SHOWN = 5


def as_shapes(workload: Workload) -> str:
    rows = workload.table()
    return as_csv(rows.assign(traced_s=rows["traced_s"].map("{:.9f}".format)))


def summary(workload: Workload, output: Path) -> str:
    table = workload.table().query("calls > 0")
    total_s = table["traced_s"].sum()
    covered, gaps = table[table["op"] != OTHER], table[table["op"] == OTHER]
    ops = covered.groupby("op", as_index=False).agg(
        cases=("op", "size"), calls=("calls", "sum"), traced_s=("traced_s", "sum")
    )

    def shown(rows: pd.DataFrame) -> pd.DataFrame:
        rows = rows.sort_values("traced_s", ascending=False)
        return rows.drop(columns="traced_s").assign(
            share=(rows["traced_s"] / total_s).map("{:.1%}".format)
        )

    share = covered["traced_s"].sum() / total_s
    time = f"{total_s:.2f} s" if total_s >= 1 else f"{total_s * 1e3:.2f} ms"
    time += f" of {workload.clock}"
    gaps = gaps.head(GAPS_SHOWN).rename(columns={"name": "largest gaps"})
    tables = shown(ops), shown(gaps[["largest gaps", "calls", "traced_s"]])
    headline = f"{output}: {len(covered)} cases cover {share:.1%} of {time} time"
    return as_page([headline, *(each for each in tables if len(each))], "table")
