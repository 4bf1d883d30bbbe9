"""Reads profiles of any kind into one workload."""

import codecs
import gc
import gzip
import io
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..results.errors import InputError
from .calls import IN_GRAPH, ORPHAN, Call, calls_of
from .graphs import explain_graph, graph_us
from .merging import merge
from .mkl_log import read_log
from .problems import CPU, GPU, MKL, Workload
from .regimes import POWER_CASES, add_sustained
from .stand_ins import add_stand_ins, probes
from .timeline import add_calls, fit_to_step
from .torch_trace import read_trace
from .trace_file import HOW_TO_RECORD
from .trace_records import Trace

UNKNOWN_SHAPES = {
    IN_GRAPH: "CUDA graphs replay {:.0%} of the kernel time, so its shapes are unknown; record the "
    "same step without graphs, and import both traces together",
    ORPHAN: "no operator launched {:.0%} of the kernel time, so its shapes are unknown; profile "
    "in the thread that does the work, and make your own kernels operators with "
    "torch.library.custom_op",
}


class Reading(NamedTuple):
    trace: Trace
    calls: list[Call]


def read_profiles(paths: Sequence[Path], max_cases: int, step_s: float | None) -> Workload:
    """Of all the traces and logs together."""
    workload = Workload()
    gc.disable()  # it would search millions of operators for cycles, again and again
    try:
        traces = (_read(path, workload) for path in paths)
        steps = [Reading(trace, calls_of(trace)) for trace in traces if trace]
        for trace, calls in _with_graphs_explained(steps, workload):
            workload.clocks.add(GPU if trace.kernels else CPU)
            workload.warnings += trace.warnings
            workload.notes += trace.notes
            add_calls(workload, calls, trace.outer_idle_us, len(trace.steps) or 1)
    finally:
        gc.enable()
    if not any(row.seconds > 0 for row in workload.rows.values()):
        raise InputError(f"{paths[0]}: no call took any time")
    if step_s:
        fit_to_step(workload, step_s)
    elif MKL in workload.clocks:
        workload.notes.append("The log lacks the time outside MKL; give --step-time to count it.")
    add_stand_ins(workload)
    power_cases = min(POWER_CASES, max_cases // 10) * (GPU in workload.clocks)
    merge(workload, max(max_cases - len(probes(workload)) - power_cases, 1))
    for probe in probes(workload)[: max_cases - sum(work.is_run for work in workload.rows)]:
        workload.add(probe, 0, calls=0)
    if GPU in workload.clocks:
        add_sustained(workload, power_cases)
    _warn(workload)
    return workload


def _read(path: Path, workload: Workload) -> Trace | None:
    """A log goes straight into the workload."""
    try:
        with path.open("rb") as raw:
            file = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
            start = file.peek(64)[:64]
            encoding = "utf-16" if start.startswith(codecs.BOM_UTF16_LE) else "utf-8-sig"
            text = io.TextIOWrapper(file, encoding, "replace")
            opening = "".join(start.decode(encoding, "ignore").split())
            if ".json" in path.name.lower() or opening.startswith(('{"', "[{")):
                return read_trace(path, text)
            read_log(path, text, workload)
            return None
    except (EOFError, zlib.error) as error:
        raise InputError(
            f"{path}: cut short or damaged; copy it again, or {HOW_TO_RECORD}"
        ) from error
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from error


def _with_graphs_explained(steps: list[Reading], workload: Workload) -> list[Reading]:
    """An eager trace that explains a graph gives only its shapes, and none of its time."""
    eager = [step for step in steps if not graph_us(step.calls)]
    counted = {id(step): step for step in steps}
    for step in steps:
        for other in eager if graph_us(step.calls) else []:
            if calls := explain_graph(step.calls, other.calls):
                counted[id(step)] = Reading(step.trace, calls)
                counted.pop(id(other), None)
                workload.notes.append(
                    f"The times are those of {step.trace.path}, the shapes those of "
                    f"{other.trace.path}."
                )
                break
    return list(counted.values())


def _warn(workload: Workload) -> None:
    for reason, warning in UNKNOWN_SHAPES.items():
        seconds = sum(row.seconds for work, row in workload.rows.items() if work.reason == reason)
        if seconds > workload.compute_s / 20:
            workload.warnings.append(warning.format(seconds / workload.compute_s))
    if len(workload.clocks) > 1:
        workload.warnings.append(f"this adds up {workload.clock} time; import each kind by itself")
    if not any(work.is_run for work in workload.rows):
        workload.warnings.append("ksweep has no op for anything in this job, so nothing can be run")
