"""A workload: the problems that a job solves, how often, and in how much time."""

import re
from dataclasses import dataclass, field
from math import prod
from typing import NamedTuple

OTHER, IDLE, COMMUNICATION = NOT_RUN_OPS = "other", "idle", "communication"  # in the place of an op
MEMORY, ARITHMETIC, HOST, NETWORK = "memory", "arithmetic", "host", "network"  # what limits a row
GPU, CPU, MKL = "GPU", "CPU", "MKL"  # whose time a profile counts
SCALAR_BYTES = {"f64": 8, "f32": 4, "tf32": 4, "f16": 2, "bf16": 2, "fp8": 1, "int8": 1}
MULTIPLYING = re.compile(r"matmul|conv|attention|solve|eigh|linalg|mm_?\(|lstm|gru|rnn")

Value = int | bool | str


class Problem(NamedTuple):
    op: str
    dtype: str
    parameters: tuple[tuple[str, Value], ...]

    def size(self, name: str) -> int:
        """A parameter that is a number or a flag; 0 if it is not given."""
        return int(dict(self.parameters).get(name, 0))


def problem(op: str, dtype: str, **parameters: Value) -> Problem:
    return Problem(op, dtype, tuple(parameters.items()))


def matmul(
    dtype: str,
    m: int,
    n: int,
    k: int,
    batch: int = 1,
    trans_a: bool = False,
    trans_b: bool = False,
    is_complex: bool = False,
) -> Problem:
    """A matrix of one row or one column lies in memory as its transpose does."""
    flags = dict(trans_a=trans_a and min(m, k) > 1, trans_b=trans_b and min(k, n) > 1)
    flags |= {"complex": True} if is_complex else {}
    return problem("matmul", dtype, m=m, n=n, k=k, batch=batch, **flags)


def matmul_flops(product: Problem) -> int:
    return prod(map(product.size, ("m", "n", "k", "batch"))) * (8 if product.size("complex") else 2)


def copy(size_bytes: float, direction: str = "d2d") -> Problem:
    return problem("copy", "f32", bytes=max(round(size_bytes / 4), 1) * 4, direction=direction)


def spmv(dtype: str, rows: int, entries: int) -> Problem:
    """No profile says where the entries lie. Those of a mesh lie near the diagonal."""
    per_row = min(max(round(entries / rows), 1), rows)
    pattern = "grid" if per_row <= 729 <= rows else "random"
    return problem("spmv", dtype, rows=rows, per_row=per_row, pattern=pattern)


def fft(dtype: str, extents: list[int], batch: int, kind: str, inverse: bool) -> list[Problem]:
    """Slowest axis first; a real transform halves the last. Empty if the op has no such shape."""
    if kind != "c2c" and extents[-1] == 1 and max(extents) > 1:
        return []
    n, n2, n3, *more = [extent for extent in extents if extent != 1] + [1, 1, 1]
    if max(more, default=1) > 1:
        return []
    return [problem("fft", dtype, n=n, n2=n2, n3=n3, batch=batch, inverse=inverse, kind=kind)]


def can_run(found: Problem) -> bool:
    """An empty tensor makes no problem, and neither does a type that ksweep lacks."""
    sizes = ((name, v) for name, v in found.parameters if not isinstance(v, bool | str))
    are_counts = (type(v) is int and v >= (not name.startswith("pad")) for name, v in sizes)
    return bool(found.dtype) and all(are_counts)


class Work(NamedTuple):
    """What the calls of one row have in common."""

    problem: Problem
    name: str
    stand_in: bool = False
    limited_by: str = ""
    reason: str = ""
    traced_ranks: int = 0  # of a collective
    pinned: bool = False  # the host's side of a copy
    sustained: bool = False  # whether it is run at the power cap, and not in bursts

    @property
    def is_run(self) -> bool:
        return self.problem.op not in NOT_RUN_OPS

    @property
    def limit(self) -> str:
        """As stated, or else by the name of its op or of its call."""
        name = self.problem.parameters[0][1] if self.problem.op == "aten" else self.problem.op
        return self.limited_by or (ARITHMETIC if MULTIPLYING.search(str(name)) else MEMORY)

    @property
    def crosses_bus(self) -> bool:
        return dict(self.problem.parameters).get("direction", "d2d") != "d2d"

    @property
    def may_hide(self) -> bool:
        """Whether it can run behind kernels, and then costs the step nothing."""
        return self.limited_by == NETWORK or self.crosses_bus

    @property
    def is_compute(self) -> bool:
        return self.limited_by != NETWORK and self.problem.op != IDLE


def gap(name: str, reason: str, limited_by: str = "", dtype: str = "", **known: int) -> Work:
    """What is `known` of one call, its `bytes`, may earn it a stand-in."""
    return Work(problem(OTHER, dtype, **known), name, False, limited_by, reason)


@dataclass
class Row:
    work: Work
    calls: float = 0
    seconds: float = 0
    overlapped_s: float = 0  # behind other work, which is not in `seconds`
    error_s: float = 0  # the seconds of merged calls, each times how far it is from the case

    @property
    def call_s(self) -> float:
        return (self.seconds + self.overlapped_s) / (self.calls or 1)


@dataclass
class Workload:
    """The seconds of its rows add up to the time of the step."""

    rows: dict[Work, Row] = field(default_factory=dict)
    clocks: set[str] = field(default_factory=set)
    steps: float = 0  # those of each profile, times its devices that work at once
    is_threaded: bool = False  # whether a call of MKL had several threads
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def clock(self) -> str:
        return " and ".join(sorted(self.clocks))

    @property
    def compute_s(self) -> float:
        return sum(row.seconds for row in self.rows.values() if row.work.is_compute)

    def add(self, work: Work, seconds: float, calls: float = 1, overlapped_s: float = 0) -> None:
        row = self.rows.get(work) or self.rows.setdefault(work, Row(work))
        row.calls += calls
        row.seconds += seconds
        row.overlapped_s += overlapped_s
