"""Turn profiles of a job into a workload that ksweep runs."""

from argparse import ArgumentTypeError, Namespace
from pathlib import Path

from ..output.text import replacing
from ..output.workload import as_shapes, summary
from ..results.errors import InputError
from ..results.spelling import TIMES, parse_value
from ..workload.profiles import read_profiles
from .common import FINE, Add, show

MAX_CASES = 150


def _duration(text: str) -> float:
    """With its unit, since a bare 35 may well mean milliseconds."""
    if not text.strip().endswith(tuple(TIMES)) or not (seconds := parse_value(text, False)) > 0:
        raise ArgumentTypeError(f'"{text}" is not a time such as 35ms or 1.2s')
    return seconds


def _case_count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f'"{text}" is not a count of cases')
    return int(text)


def add_options(add: Add) -> None:
    purpose = "a trace of PyTorch's profiler, or a log of MKL_VERBOSE=1"
    add("traces", nargs="+", type=Path, metavar="TRACE", help=purpose)
    add("-o", "--output", type=Path, default=Path("workload.csv"), help="default: workload.csv")
    purpose = "of one step without the profiler, such as 35ms"
    add("--step-time", type=_duration, metavar="TIME", help=purpose)
    purpose = f"merge near shapes until so many are left; default: {MAX_CASES}"
    add("--max-cases", type=_case_count, default=MAX_CASES, metavar="N", help=purpose)


def run(options: Namespace) -> int:
    output, traces = options.output, [path.resolve() for path in options.traces]
    if output.suffix.lower() in (".json", ".gz", ".log") or output.resolve() in traces:
        raise InputError(f"{output}: will not write over a trace; give -o a name that ends in .csv")
    workload = read_profiles(options.traces, options.max_cases, options.step_time)
    with replacing(output, traces) as draft:
        draft.write_bytes(as_shapes(workload).encode())
    show(summary(workload, output), workload.warnings)
    return FINE
