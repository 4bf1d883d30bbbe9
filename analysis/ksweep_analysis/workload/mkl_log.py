"""Reads the lines that MKL prints under MKL_VERBOSE=1, from among a program's other output."""

import re
from collections.abc import Iterable
from math import prod
from pathlib import Path

from ..results.errors import InputError
from ..results.spelling import TIMES
from .problems import Problem, Workload, can_run, fft, matmul
from .torch_trace import HOW_TO_RECORD

CALL = re.compile(r"MKL_VERBOSE (\w+)\(([^()]*)\) (\d+\.?\d*)([num]?s)\b")
NOT_A_BANNER = re.compile(r"MKL_VERBOSE (?!oneMKL|Intel)")
PRODUCT = re.compile(r"([SDH]?)GEM([MV])(?:_(BF16|F16|S8)[^_]*)?(_BATCH)?(_STRIDED)?(?:_64)?")
# Precision, domain, direction, placement, extents and batch. Strides may follow, after colons.
TRANSFORM = re.compile(r"([sd])([cr])([fb])[io](\d+(?:x\d+)*)(?:[*v](\d+))?")
DTYPES = {"S": "f32", "D": "f64", "H": "f16", "BF16": "bf16", "F16": "f16", "S8": "int8"}


def read_log(path: Path, lines: Iterable[str], workload: Workload) -> None:
    read_count = line_count = 0
    for line in lines:
        line_count += len(NOT_A_BANNER.findall(line))
        for name, arguments, time, unit in CALL.findall(line):
            read_count += 1
            _add_call(workload, name, arguments, float(time) * TIMES[unit])
    if not read_count:
        raise InputError(
            f"{path}: neither a PyTorch trace nor a log with calls of MKL; for a log, run "
            f"`MKL_VERBOSE=1 PROGRAM > mkl.log`; for a trace, {HOW_TO_RECORD}"
        )
    workload.clocks.add("MKL")
    if line_count > read_count:
        workload.warnings.append(
            f"{path}: {line_count - read_count} of {line_count} calls are cut short or jumbled, "
            "and left out; give each rank a log of its own"
        )


def _add_call(workload: Workload, name: str, arguments: str, seconds: float) -> None:
    try:
        problems = _transform(arguments) if name == "FFT" else _products(name, arguments)
    except (LookupError, ValueError):
        problems = []
    problems = list(filter(can_run, problems))
    if not problems:
        workload.add(None, name, seconds)
    # The groups of a batch share its time by their work.
    work = [prod(v for _, v in found.parameters if type(v) is int) for found in problems]
    for found, share in zip(problems, work, strict=True):
        workload.add(found, name, seconds * share / sum(work))


def _products(name: str, text: str) -> list[Problem]:
    """MKL logs a row-major call as the equal column-major one, so all are turned round."""
    match = PRODUCT.fullmatch(name)
    if not match or (match[2] == "V" and match[4]):
        return []
    dtype = DTYPES[match[3] or match[1]]
    # Where a batch has several groups, each argument is a list in braces.
    arguments = [each.strip("{}").split(",") for each in re.findall(r"\{[^}]*\}|[^,]+", text)]
    if match[2] == "V":
        trans = arguments[0][0] not in "Nn"
        rows, columns = int(arguments[1][0]), int(arguments[2][0])
        n, k = (columns, rows) if trans else (rows, columns)
        return [matmul(dtype, 1, n, k, 1, False, trans)]
    sizes = arguments[3:6] if dtype == "int8" else arguments[2:5]  # after the kind of offset
    batches = arguments[-1] if match[4] else ["1"]
    return [
        matmul(dtype, int(n), int(m), int(k), int(batch), b not in "Nn", a not in "Nn")
        for a, b, m, n, k, batch in zip(*arguments[:2], *sizes, batches, strict=True)
    ]


def _transform(text: str) -> list[Problem]:
    """MKL logs the slowest axis first, for Fortran too."""
    match = TRANSFORM.fullmatch(re.sub(r":-?\d+", "", text.partition(",")[0]))
    if not match:
        return []
    inverse = match[3] == "b"
    kind = "c2c" if match[2] == "c" else "c2r" if inverse else "r2c"
    extents = [int(extent) for extent in match[4].split("x")]
    return fft(DTYPES[match[1].upper()], extents, int(match[5] or 1), kind, inverse)
