"""The links between devices, as a matrix."""

import re
from collections.abc import Iterator

import pandas as pd

from ...results.members import host_of, members_of
from ...results.wording import brief_problem, prefix_for, work_of
from .charts import Axis, Chart, numbers

MAX_SIDE = 128  # beyond so many devices, a cell is a pair of hosts
LATENCY_BYTES = 4096  # a message up to this size shows a link's delay, not its rate


def matrices(rows: pd.DataFrame) -> Iterator[Chart]:
    """Of the smallest and the largest message of each kind."""
    rows = rows[
        (rows["op"] == "send_recv") & (rows["status"] == "ok") & (rows["member_count"] == 2)
    ]
    kind = rows["problem"].str.replace(r"\bbytes=\d+", "", regex=True)
    for _, own in rows.groupby(["source", "backend", "impl", "regime", kind], sort=False):
        ends = own["byte_count"].agg(["max", "min"])
        for _, links in own[own["byte_count"].isin(ends)].groupby("task", sort=False):
            if links["members"].nunique() > 1:
                yield _matrix(links)


def _matrix(rows: pd.DataFrame) -> Chart:
    first, time_s = rows.iloc[0], rows.groupby("members")["time_s"].median()
    links = pd.DataFrame([members_of(pair) for pair in time_s.index], columns=["a", "b"])
    by_host = links.stack().nunique() > MAX_SIDE
    links = (links.map(host_of) if by_host else links).assign(time_s=time_s.to_numpy())
    names = sorted({*links["a"], *links["b"]}, key=_natural)
    grid = links.groupby(["a", "b"])["time_s"].max().unstack().reindex(index=names, columns=names)
    grid = grid.fillna(grid.T)
    # One way, a call is a round trip. Bus bandwidth is that of one direction.
    trips = 1 if "both_ways" in first["problem"] else 2
    work = work_of(rows[:1])["work"].iloc[0]
    values, unit = (grid / trips, "s") if work <= LATENCY_BYTES else (work / grid, "B/s")
    factor, prefix = prefix_for(values.max().max(), unit)
    note = f"{first['machine']}, {first['impl']} · {first['regime']}"
    note += " · the slowest pair of each two hosts" if by_host else ""
    title = f"send_recv {brief_problem(first['problem'])}, {prefix}{unit}"
    cells = [numbers(line / factor, 4) for line in values.to_numpy()]
    axis = Axis("", labels=names)
    return Chart(title, note, axis, axis, cells=cells, cell_unit=prefix + unit)


def _natural(name: str) -> str:
    """So that n2 comes before n10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name)
