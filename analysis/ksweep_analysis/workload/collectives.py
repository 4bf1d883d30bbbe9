"""A trace's communication, as ksweep's collectives where the trace says enough."""

import re
from functools import cache
from typing import Any

from .problems import COMMUNICATION, NETWORK, SCALAR_BYTES, Work, problem
from .torch_trace import Kernel

KERNELS = re.compile(
    r"(?<![a-z])([nr]|ms|one)ccl|nvshmem|deep_ep::|cross_device_reduce|all_?reduce|Memcpy PtoP",
    re.IGNORECASE,
)
OPS = "all_reduce", "all_gather", "reduce_scatter", "broadcast", "all_to_all"
DTYPES = {"Double": "f64", "Float": "f32", "Half": "f16", "BFloat16": "bf16"}
OTHER_BYTES = {"Long": 8, "Int": 4, "Short": 2}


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
    ranks = ranks if type(ranks) is int else 0
    elements = max(count if type(count) is int else 0 for count in (sent, received))
    if not op or ranks < 2 or elements <= 0 or not kind:
        reason = "the trace lacks its kind, its size or its group"
        return Work(problem(COMMUNICATION, ""), str(name or kernel), False, NETWORK, reason)
    dtype = DTYPES.get(str(kind), "f32" if "reduce" in op else "int8")
    each = SCALAR_BYTES[dtype] if str(kind) in DTYPES else OTHER_BYTES.get(str(kind), 1)
    found = problem(op, dtype, bytes=max(elements * each, ranks * SCALAR_BYTES[dtype]))
    return Work(found, str(name), limited_by=NETWORK, traced_ranks=ranks)
