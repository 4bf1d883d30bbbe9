"""Turn profiles of a job into a workload that ksweep runs."""

from argparse import Namespace
from pathlib import Path

from ..output.text import replacing
from ..output.workload import as_shapes, summary
from ..results.errors import InputError
from ..workload.profiles import read_profiles
from .common import FINE, Add, show


def add_options(add: Add) -> None:
    purpose = "a trace of PyTorch's profiler, or a log of MKL_VERBOSE=1"
    add("traces", nargs="+", type=Path, metavar="TRACE", help=purpose)
    add("-o", "--output", type=Path, default=Path("workload.csv"), help="default: workload.csv")


def run(options: Namespace) -> int:
    output, traces = options.output, [path.resolve() for path in options.traces]
    if output.suffix.lower() in (".json", ".gz", ".log") or output.resolve() in traces:
        raise InputError(f"{output}: will not write over a trace; give -o a name that ends in .csv")
    workload = read_profiles(options.traces)
    with replacing(output, traces) as draft:
        draft.write_bytes(as_shapes(workload).encode())
    show(summary(workload, output), workload.warnings)
    return FINE
