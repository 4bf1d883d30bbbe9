"""Reads profiles of any kind into one workload."""

import gzip
import io
import zlib
from collections.abc import Sequence
from pathlib import Path

from ..results.errors import InputError
from .mkl_log import read_log
from .problems import OTHER, Workload
from .torch_trace import HOW_TO_RECORD, read_trace


def read_profiles(paths: Sequence[Path]) -> Workload:
    """Of all the traces and logs together."""
    workload = Workload()
    for path in paths:
        _read(path, workload)
    table = workload.table()
    if not table["traced_s"].sum() > 0:
        raise InputError(f"{paths[0]}: no call took any time")
    if len(workload.clocks) > 1:
        workload.warnings.append(f"this adds up {workload.clock} time; import each kind by itself")
    if (table["op"] == OTHER).all():
        workload.warnings.append("ksweep has no op for anything in this job, so nothing can be run")
    elif (table["op"] == OTHER).any():
        workload.add_memory_copy()
    return workload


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
