"""`ksweep-analyze import`."""

import gzip
import io
import zlib
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from ..errors import InputError
from ..output import as_csv, as_page, replacing
from .mkl_log import read_log
from .tally import OTHER, Workload
from .torch_trace import HOW_TO_RECORD, read_trace

GAPS_SHOWN = 5


def import_traces(paths: Sequence[Path], output: Path) -> tuple[str, list[str]]:
    """Writes the workload of all the traces together. Returns its summary, and any warnings."""
    if output.suffix.lower() in (".json", ".gz", ".log") or output.resolve() in map(
        Path.resolve, paths
    ):
        raise InputError(f"{output}: will not write over a trace; give -o a name that ends in .csv")
    workload = Workload()
    for path in paths:
        _read(path, workload)
    table = workload.table()
    if not table["traced_s"].sum() > 0:
        raise InputError(f"{paths[0]}: no call took any time")
    clocks = " and ".join(sorted(workload.clocks))
    if len(workload.clocks) > 1:
        workload.warnings.append(f"this adds up {clocks} time; import each kind by itself")
    if (table["op"] == OTHER).all():
        workload.warnings.append("ksweep has no op for anything in this job, so nothing can be run")
    elif (table["op"] == OTHER).any():
        workload.add_yardstick()
    with replacing(output, paths) as draft:
        rows = workload.table()
        draft.write_bytes(
            as_csv(rows.assign(traced_s=rows["traced_s"].map("{:.9f}".format))).encode()
        )
    return _summary(table, clocks, output), workload.warnings


def _read(path: Path, workload: Workload) -> None:
    name = path.name.lower()
    try:
        with gzip.open(path) if name.endswith(".gz") else path.open("rb") as file:
            if ".json" in name or file.peek(64)[:64].lstrip().startswith(b"{"):
                read_trace(path, file, workload)
            else:
                read_log(path, io.TextIOWrapper(file, "utf-8", "replace"), workload)
    except (EOFError, zlib.error) as error:
        raise InputError(
            f"{path}: cut short or damaged; copy it again, or {HOW_TO_RECORD}"
        ) from error
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from error


def _summary(table: pd.DataFrame, clock: str, output: Path) -> str:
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
    gaps = gaps.head(GAPS_SHOWN).rename(columns={"name": "largest gaps"})
    tables = shown(ops), shown(gaps[["largest gaps", "calls", "traced_s"]])
    headline = f"{output}: {len(covered)} cases cover {share:.1%} of {time} of {clock} time"
    return as_page([headline, *(each for each in tables if len(each))], "table")
