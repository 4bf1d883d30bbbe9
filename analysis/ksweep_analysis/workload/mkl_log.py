"""Reads the lines that MKL prints under MKL_VERBOSE=1, from among a program's other output."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from ..results.errors import InputError
from ..results.spelling import TIMES
from .mkl_routines import parts_of
from .problems import MKL, Workload
from .trace_file import HOW_TO_RECORD

# A sparse routine has its arguments after BEGIN, and its time after END.
CALL = re.compile(
    r"MKL_VERBOSE (BEGIN |END |)(\w+)\(((?:[^()]|\([^()]*\))*)\)(?: (\d+[.,]?\d*)([num]?s)\b)?"
)
NOT_A_BANNER = re.compile(r"MKL_VERBOSE (?!oneMKL|Intel|END )")
THREADED = re.compile(r"NThr:(?!1\b)")
ADDRESS = re.compile(r"(?<=,)0x[0-9a-f]+")


def read_log(path: Path, lines: Iterable[str], workload: Workload) -> None:
    read_count = line_count = 0
    begun: dict[str, list[str]] = defaultdict(list)  # the arguments, by routine
    known_parts = lru_cache(1 << 16)(parts_of)
    for line in lines:
        line_count += len(NOT_A_BANNER.findall(line))
        workload.is_threaded = workload.is_threaded or bool(THREADED.search(line))
        for edge, name, arguments, time, unit in CALL.findall(line):
            if edge == "BEGIN ":
                begun[name].append(arguments)
            if not time or (edge and not begun[name]):
                continue
            read_count += 1
            arguments = begun[name].pop() if edge else arguments
            seconds = float(time.replace(",", ".")) * TIMES[unit]  # by the program's locale
            for work, calls, share in known_parts(name, ADDRESS.sub("*", arguments)):
                workload.add(work, seconds * share, calls)
    if not read_count:
        raise InputError(
            f"{path}: neither a PyTorch trace nor a log with calls of MKL, and ksweep reads no "
            "other profiler's files; for a log, run "
            f"`MKL_VERBOSE=1 PROGRAM > mkl.log`; for a trace, {HOW_TO_RECORD}"
        )
    workload.clocks.add(MKL)
    workload.steps += 1
    if line_count > read_count:
        workload.warnings.append(
            f"{path}: {line_count - read_count} of {line_count} calls are cut short or jumbled, "
            "and left out; give each rank a log of its own"
        )
