"""An imported workload as a shapes file, and in brief."""

from pathlib import Path

import pandas as pd

from ..results.wording import printable
from ..workload.problems import IDLE, NETWORK, NOT_RUN_OPS, OTHER, Row, Workload
from ..workload.regimes import regime_of
from .text import Block, as_csv, as_page

GAPS_SHOWN, LEAST_GAP = 5, 0.001  # of the time
MAX_NAME_BYTES = 200
STAND_IN = ", as a stand-in"
MUCH_IDLE = 0.25  # of the step
LAST = [
    "calls",
    "traced_s",
    "overlapped_s",
    "traced_ranks",
    "stand_in",
    "merge_error",
    "limited_by",
    "reason",
    "regime",
]


def as_shapes(workload: Workload) -> str:
    """What can be run, then the rest; the longest first. Columns that no row needs are left out."""
    rows = [row for row in workload.rows.values() if row.work.is_run or row.call_s]
    rows.sort(key=lambda row: (not row.work.is_run, -row.seconds))
    table = pd.DataFrame([_cells(row, workload) for row in rows]).fillna("")
    last = [name for name in LAST if table[name].any()]
    return as_csv(table[[*table.columns.drop(LAST), *last]])


def _cells(row: Row, workload: Workload) -> dict[str, str]:
    work, error = row.work, row.error_s / (row.seconds or 1)
    name = printable(work.name).encode(errors="replace")[:MAX_NAME_BYTES].decode(errors="ignore")
    return {
        "op": work.problem.op,
        "name": name,
        "dtype": work.problem.dtype,
        **{k: str(v).lower() if type(v) is bool else str(v) for k, v in work.problem.parameters},
        # With three decimals, a number may be read as thousands.
        "calls": f"{row.calls:.3g}" if row.calls < 1 else f"{round(row.calls, 2):.12g}",
        "traced_s": f"{row.seconds:.9f}",
        "overlapped_s": f"{row.overlapped_s:.9f}" * (row.overlapped_s > 1e-9),
        "traced_ranks": str(work.traced_ranks or ""),
        "stand_in": "true" * work.stand_in,
        "merge_error": f"{error:.4f}" * (error >= 1e-4),
        "limited_by": work.limited_by,
        "reason": work.reason,
        "regime": regime_of(row, workload),
    }


def summary(workload: Workload, output: Path) -> str:
    table = pd.DataFrame(
        [
            (w.problem.op + STAND_IN * w.stand_in, w.name, w.reason, row.calls, row.seconds)
            for w, row in workload.rows.items()
            if w.is_compute and (row.seconds or (row.calls and w.is_run))
        ],
        columns=["op", "largest gaps", "reason", "calls", "seconds"],
    )
    total_s = workload.compute_s
    covered, gaps = table[~table["op"].isin(NOT_RUN_OPS)], table[table["op"] == OTHER]
    ops = covered.groupby("op", as_index=False).agg(
        cases=("op", "size"), calls=("calls", "sum"), seconds=("seconds", "sum")
    )

    def shown(rows: pd.DataFrame) -> pd.DataFrame:
        rows = rows.sort_values("seconds", ascending=False)
        return rows.drop(columns="seconds").assign(
            calls=rows["calls"].map("{:.0f}".format),
            share=(rows["seconds"] / (total_s or 1)).map("{:.1%}".format),
        )

    gaps = shown(gaps[gaps["seconds"] >= LEAST_GAP * total_s]).head(GAPS_SHOWN)
    share = covered["seconds"].sum() / (total_s or 1)
    headline = (
        f"{output}: {len(covered)} cases cover {share:.1%} of {_time(total_s)} "
        f"of {workload.clock} time"
    )
    tables = shown(ops), gaps[["largest gaps", "calls", "share", "reason"]]
    blocks: list[Block] = [headline, *(each for each in tables if len(each))]
    return as_page([*blocks, *_beside_compute(workload), *workload.notes], "table")


def _beside_compute(workload: Workload) -> list[str]:
    rows, lines = workload.rows.values(), []
    step_s = sum(row.seconds for row in rows)
    if network := [row for row in rows if row.work.limited_by == NETWORK]:
        exposed_s = sum(row.seconds for row in network)
        hidden_s = sum(row.overlapped_s for row in network)
        hidden = f", and runs for {_time(hidden_s)} more behind other work" * (hidden_s > 1e-9)
        lines.append(f"Communication adds {_time(exposed_s)}{hidden}.")
    for idle in (row for row in rows if row.work.problem.op == IDLE):
        share = idle.seconds / step_s
        line = f"Idle time adds {_time(idle.seconds)}, {share:.0%} of the step."
        if share > MUCH_IDLE:
            gain = 1 / (share + (1 - share) / 2)
            line += (
                f" The step waits for its host: a device twice as fast gains {gain - 1:.0%}, "
                f"and none gains more than {1 / share - 1:.0%}."
            )
        lines.append(line + " The profiler stretches it; give --step-time." * idle.work.stand_in)
    return lines


def _time(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1e3:.2f} ms"
