"""A trace's communication, as ksweep's collectives where the trace says enough."""

import re
from functools import cache
from typing import Any

from .arguments import OTHER_TYPE, TYPES
from .problems import COMMUNICATION, NETWORK, SCALAR_BYTES, Work, problem
from .trace_records import Kernel

KERNELS = re.compile(
    r"(?<![a-z])([nr]|ms|one)ccl|(nv|roc)shmem|deep_ep::|cross_device_reduce|multimem|Memcpy PtoP"
    r"|(?<!sm)all_?(reduce|gather|to_?all)|reduce_?scatter",
    re.IGNORECASE,
)
OPS = "all_reduce", "all_gather", "reduce_scatter", "broadcast", "all_to_all"
OPERATORS = "record_param_comms", "c10d::", "_c10d_", "symm_mem::"  # as their names start


def is_communication(kernel: Kernel) -> bool:
    return bool(kernel.collective) or _communicates(kernel.name)


@cache
def _communicates(kernel: str) -> bool:
    return not kernel.startswith("triton_") and bool(KERNELS.search(re.split("[<(]", kernel)[0]))


def communication(kernel: str, told: tuple[Any, ...]) -> Work:
    """`told` has the trace's words for the collective: its name, its elements in and out, their
    type, and the size of its group."""
    name, sent, received, kind, ranks = (*told, *[None] * 5)[:5]
    letters = str(name).lower().replace("_", "")
    op = next((op for op in OPS if op.replace("_", "") in letters), None)
    sent, received, ranks = (n if type(n) is int else 0 for n in (sent, received, ranks))
    elements = max(sent * (ranks if op == "all_gather" else 1), received)
    if not op or ranks < 2 or elements <= 0 or not kind:
        reason = "the trace lacks its size or its group"
        reason = "ksweep has no such collective" if name and not op else reason
        return Work(problem(COMMUNICATION, ""), str(name or kernel), False, NETWORK, reason)
    each = next((each for each in TYPES.values() if each.in_collectives == kind), OTHER_TYPE)
    is_summable = each.name in ("f64", "f32", "f16", "bf16")
    dtype = each.name if is_summable else "f32" if "reduce" in op else "int8"
    found = problem(op, dtype, bytes=max(elements * each.size_bytes, ranks * SCALAR_BYTES[dtype]))
    return Work(found, str(name), limited_by=NETWORK, traced_ranks=ranks)
