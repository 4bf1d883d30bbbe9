"""For work that cannot be run, a case that is limited by the same thing."""

import numpy as np

from . import replay
from .aten import MASKED
from .problems import (
    ARITHMETIC,
    GPU,
    MEMORY,
    OTHER,
    SCALAR_BYTES,
    Problem,
    Row,
    Work,
    Workload,
    copy,
    matmul,
    matmul_flops,
    problem,
)

# A GPU's and a CPU's, where the profile has no call that shows its own.
USUAL_BYTES_S = 2.5e12, 2e10
USUAL_FLOPS = 4e13, 5e10  # in f32 and f64
TENSOR_CORES = {"tf32": 8, "f16": 16, "bf16": 16, "fp8": 32, "int8": 32}  # times that
STREAMS = {"aten::add", "aten::add_", "aten::mul", "aten::mul_"}
MASK_COST = 2  # cuDNN takes 2.1 to 2.3 times as long with one, on an H100
UNCACHED_BYTES = 1 << 25
SHORT_S = 1e-5  # a kernel that only starts and stops, as a small copy does
# Shares of the memory's speed, above which it limits a product, and any other kernel.
BUSY_MEMORY, SLOW_MEMORY = 0.5, 0.1


def add_stand_ins(workload: Workload) -> None:
    rows, on_gpu = list(workload.rows.values()), GPU in workload.clocks
    bytes_s = _memory_speed(rows) or USUAL_BYTES_S[not on_gpu]
    products = [row for row in rows if row.work.problem.op == "matmul" and row.seconds]
    for row in rows:
        work, size = row.work, row.work.problem.size("bytes")
        if work.reason == MASKED and on_gpu:
            row.calls *= MASK_COST
        if work.problem.op != OTHER:
            continue
        del workload.rows[work]
        if work.limited_by == MEMORY and ("bytes", 0) in work.problem.parameters:
            size = round(row.call_s * bytes_s)  # the trace lacks its tensors, as for a long list
        use = size / bytes_s / max(row.call_s, 1e-9)
        multiplies = work.limited_by == ARITHMETIC and use < BUSY_MEMORY
        moves = work.limited_by == MEMORY or use > SLOW_MEMORY or row.call_s < SHORT_S
        if size and multiplies and work.problem.dtype:
            found, calls = _product(row, products, on_gpu)
            workload.add(work._replace(problem=found, stand_in=True), row.seconds, calls)
        elif size and moves and not multiplies:
            # One that seems faster than the memory reads only a part, as of a table.
            found = copy(size / 2 / (use if use > 2 else 1))
            work = work._replace(problem=found, stand_in=True, limited_by=MEMORY)
            workload.add(work, row.seconds, row.calls)
        else:
            workload.add(work._replace(problem=problem(OTHER, "")), row.seconds, row.calls)


def _memory_speed(rows: list[Row]) -> float:
    """The median of the large calls that only stream their tensors; 0 if there are none."""
    speeds = []
    for row in rows:
        found = row.work.problem
        if found.op == "aten" and row.work.name in STREAMS:
            size = 1.5 * replay.bytes_of(str(found.parameters[0][1]))  # with its output
        else:
            size = found.size("bytes") * (row.work.limited_by == MEMORY)
        if size > UNCACHED_BYTES and row.seconds:
            speeds.append(size / row.call_s)
    return float(np.median(speeds)) if len(speeds) > 2 else 0


def _product(row: Row, products: list[Row], on_gpu: bool) -> tuple[Problem, float]:
    """A square one that takes about as long, and the calls of it that take just as long."""
    dtype, is_complex = row.work.problem.dtype, bool(row.work.problem.size("complex"))
    usual = USUAL_FLOPS[not on_gpu] * (TENSOR_CORES.get(dtype, 1) if on_gpu else 1)
    alike = (each for each in products if each.work.problem.dtype == dtype)
    rate = max((matmul_flops(each.work.problem) / each.call_s for each in alike), default=0)
    rate = rate if rate > usual / 4 else usual
    side = round((row.call_s * rate / (8 if is_complex else 2)) ** (1 / 3) / 64)
    side = min(max(side, 1), 128 if on_gpu else 32) * 64
    found = matmul(dtype, side, side, side, trans_b=True, is_complex=is_complex)
    return found, row.seconds * rate / matmul_flops(found)


def probes(workload: Workload) -> list[Work]:
    """Cases without calls, whose speed-ups bound those of the work that is not run as it was."""
    works = [work for work in workload.rows if work.is_compute]
    limits = {work.limited_by for work in works if work.stand_in or not work.is_run}
    if not limits or not any(work.is_run for work in works):
        return []
    found = [Work(copy(1 << 30), "memory speed")]
    side = 4096 if GPU in workload.clocks else 1024
    products = [work.problem for work in works if work.problem.op == "matmul"]
    is_large = (min(map(each.size, "mnk")) >= side / 8 for each in products)
    if limits != {MEMORY} and not any(is_large):
        heaviest = max(
            (workload.rows[work] for work in works if work.is_run), key=lambda row: row.seconds
        )
        dtype = heaviest.work.problem.dtype
        is_plain = SCALAR_BYTES[dtype] > (1 if GPU in workload.clocks else 2)
        square = matmul(dtype if is_plain else "f32", side, side, side, trans_b=True)
        found.append(Work(square, "arithmetic speed"))
    return found
