"""A workload: the problems that a job solves, how often, and in how much time."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd

OTHER, IDLE, COMMUNICATION = NOT_RUN_OPS = "other", "idle", "communication"  # in the place of an op
MEMORY, ARITHMETIC, HOST, NETWORK = "memory", "arithmetic", "host", "network"  # what limits a row
MAX_NAME_LENGTH = 200

Value = int | bool | str


class Problem(NamedTuple):
    op: str
    dtype: str
    parameters: tuple[tuple[str, Value], ...]


def problem(op: str, dtype: str, **parameters: Value) -> Problem:
    return Problem(op, dtype, tuple(parameters.items()))


def matmul(dtype: str, m: int, n: int, k: int, batch: int, trans_a: bool, trans_b: bool) -> Problem:
    """A matrix of one row or one column lies in memory as its transpose does."""
    trans_a, trans_b = trans_a and min(m, k) > 1, trans_b and min(k, n) > 1
    return problem("matmul", dtype, m=m, n=n, k=k, batch=batch, trans_a=trans_a, trans_b=trans_b)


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
    counts = (v for name, v in found.parameters if type(v) is int and not name.startswith("pad"))
    return bool(found.dtype) and all(count > 0 for count in counts)


@dataclass
class Row:
    calls: int = 0
    seconds_by_name: dict[str, float] = field(default_factory=lambda: defaultdict(float))

    @property
    def seconds(self) -> float:
        return sum(self.seconds_by_name.values())

    @property
    def name(self) -> str:
        return max(self.seconds_by_name, key=self.seconds_by_name.__getitem__)


@dataclass
class Workload:
    rows: dict[Problem | str, Row] = field(default_factory=lambda: defaultdict(Row))
    clocks: set[str] = field(default_factory=set)  # whose time it is: GPU, CPU or MKL
    warnings: list[str] = field(default_factory=list)

    @property
    def clock(self) -> str:
        return " and ".join(sorted(self.clocks))

    def add(self, found: Problem | None, name: str, seconds: float) -> None:
        """One call. What is no problem of ksweep's is counted by its name."""
        row = self.rows[found or name]
        row.calls += 1
        row.seconds_by_name[name] += seconds

    def add_memory_copy(self) -> None:
        """A copy with no calls. It measures the memory, whose speed bounds that of the gaps."""
        self.rows[problem("copy", "f32", bytes=1 << 30)].seconds_by_name["memory speed"] = 0

    def table(self) -> pd.DataFrame:
        """What can be run, then the rest; the longest first."""
        lines = [
            {
                "op": OTHER if isinstance(key, str) else key.op,
                "name": row.name.encode()[:MAX_NAME_LENGTH].decode(errors="ignore"),
                "dtype": "" if isinstance(key, str) else key.dtype,
                **({} if isinstance(key, str) else {k: str(v).lower() for k, v in key.parameters}),
                "calls": row.calls,
                "traced_s": row.seconds,
            }
            for key, row in sorted(
                self.rows.items(), key=lambda item: (isinstance(item[0], str), -item[1].seconds)
            )
        ]
        table = pd.DataFrame(lines)
        last = ["calls", "traced_s"]
        return table[[*table.columns.drop(last), *last]]
