"""The records of a trace of PyTorch's profiler: its operators, launches and kernels."""

import marshal
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from math import prod
from operator import attrgetter
from pathlib import Path
from sys import intern
from typing import Any

from .arguments import OTHER_TYPE, TYPES, Arguments
from .trace_file import HEADER

ON_THE_GPU = {"kernel", "gpu_memcpy", "gpu_memset"}
OLD_CATEGORIES = {"Operator", "Kernel", "Runtime"}
ARGUMENTS = "Input Dims", "Input Strides", "Input type", "Concrete Inputs"
COLLECTIVE = "Collective name", "In msg nelems", "Out msg nelems", "dtype", "Group size"
CPU_COLLECTIVES = ("gloo:", "mpi:", "ccl:")  # as their annotations start
TRANSFER = re.compile("Memcpy (HtoD|DtoH)")
IDENTITY = attrgetter("start_us", "duration_us", "name", "external_id", "packed")
MAX_DEPTH = 200  # of operators within each other
DAY_US = 864e8


@dataclass(slots=True, eq=False)
class Record:
    name: str
    start_us: float
    duration_us: float
    external_id: int | None  # which an operator shares with its launches and kernels

    @property
    def end_us(self) -> float:
        return self.start_us + self.duration_us


@dataclass(slots=True, eq=False)
class Kernel(Record):
    """Or any other work that takes a lane's time: a copy, or an operator on a CPU."""

    lane: tuple[object, object]  # the device or process, and the stream or thread
    correlation: int = -1  # with its launch
    blocks: int = 0
    size_bytes: int = 0
    collective: tuple[Any, ...] = ()
    in_graph: bool = False
    follows_loss: bool = False  # a kernel whose record is lost ran before it


@dataclass(slots=True, eq=False)
class Operator(Record):
    packed: bytes  # its arguments, of which there is one copy for all equal calls
    kernels: Sequence[Kernel] = ()
    children: Sequence["Operator"] = ()

    @property
    def args(self) -> Arguments:
        """None of them, unless all are as the profiler writes them."""
        values = marshal.loads(self.packed)
        is_sound = all(map(_is_list_of, (int, int, str, str), values))
        return Arguments(*values) if is_sound else Arguments([], [], [], [])

    def tree(self) -> list["Operator"]:
        """Itself, and then all that ran below it."""
        found = [self]
        for each in found:
            found += each.children
        return found


def _is_list_of(kind: type, items: object) -> bool:
    """Whole numbers may be in lists within it."""
    return type(items) is list and all(
        type(item) is kind or (kind is int and _is_list_of(int, item)) for item in items
    )


def nested(operators: list[Operator]) -> Iterator[Operator]:
    """One thread's outermost operators, with the others below them by their times."""
    operators.sort(key=lambda each: (each.start_us, -each.duration_us))
    operators.reverse()
    stack: list[tuple[Operator, list[Operator]]] = []
    while operators:
        operator = operators.pop()
        if operator.duration_us < 0:  # its place is unknown
            yield operator
            continue
        if operators and IDENTITY(operators[-1]) == IDENTITY(operator):  # recorded twice
            continue
        middle_us = operator.start_us + operator.duration_us / 2  # the ends are rounded
        while stack and stack[-1][0].end_us <= middle_us:
            closed, children = stack.pop()
            closed.children = children or ()
            if not stack:
                yield closed
        if stack:
            stack[-1][1].append(operator)
        if len(stack) < MAX_DEPTH:
            stack.append((operator, []))
    for closed, children in stack:
        closed.children = children
    yield from (top for top, _ in stack[:1])


@dataclass
class Trace:
    path: Path
    threads: dict[Any, list[Operator]] = field(default_factory=lambda: defaultdict(list))
    kernels: list[Kernel] = field(default_factory=list)
    launches: dict[int, Record] = field(default_factory=dict)  # any runtime call, by correlation
    cpu_collectives: list[Kernel] = field(default_factory=list)
    collectives: dict[object, tuple[Any, ...]] = field(default_factory=dict)  # by external id
    steps: list[tuple[float, float]] = field(default_factory=list)  # the start and the end
    overheads: list[tuple[float, float]] = field(default_factory=list)  # the profiler's own
    window: list[float] = field(default_factory=list)  # when the profiler started and stopped
    clashes: int = 0  # launches with the number of another
    ranks: int = 0  # in each of the job's groups, if all have as many
    outer_idle_us: float = 0  # before the first kernel and after the last
    is_old: bool = False
    shared: dict[Any, Any] = field(default_factory=dict)  # one copy of each value
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def operators(self) -> Iterator[Operator]:
        return chain.from_iterable(self.threads.values())

    def add(self, event: Mapping[str, Any]) -> None:
        category, args = event.get("cat") or "", event.get("args", {})
        if category == "cpu_op":
            packed = _packed(args)
            operator = Operator(*_record(event), self.shared.setdefault(packed, packed))
            self.threads[event["pid"], event["tid"]].append(operator)
            if COLLECTIVE[0] in args:
                self.collectives[operator.external_id] = tuple(map(args.get, COLLECTIVE))
        elif category in ON_THE_GPU:
            self.kernels.append(self._kernel(event))
        elif category.endswith(("_runtime", "_driver")):
            number, launch = int(args.get("correlation", -2)), Record(*_record({"dur": 0, **event}))
            if number > 0 and (other := self.launches.get(number)) and other.name == launch.name:
                self.clashes += other.start_us != launch.start_us
            self.launches[number] = launch
        elif category in ("user_annotation", "overhead", "Trace"):
            self._add_mark(category, event)
        elif category == HEADER:
            sizes = set(re.findall(r'"(?:world|pg)_size": *(\d{1,9})', event["name"]))
            self.ranks = int(sizes.pop()) if len(sizes) == 1 else 0
        elif category in OLD_CATEGORIES or event.get("pid") == "CPU functions":
            self.is_old = True

    def _kernel(self, event: Mapping[str, Any]) -> Kernel:
        args, lane = event.get("args", {}), (event.get("pid"), event.get("tid"))
        return Kernel(
            *_record(event),
            self.shared.setdefault(lane, lane),
            int(args.get("correlation", -1)),
            int(prod(args.get("grid") or [0])),
            int(args.get("bytes") or 0),
            tuple(map(args.get, COLLECTIVE)) if COLLECTIVE[0] in args else (),
            bool(args.get("graph id")),
        )

    def _add_mark(self, category: str, event: Mapping[str, Any]) -> None:
        mark = self._kernel(event)
        times = mark.start_us, mark.end_us
        if not 0 <= mark.duration_us < DAY_US:
            return
        if category == "overhead":
            self.overheads.append(times)
        elif category == "Trace":
            self.window += times
        elif mark.name.startswith("ProfilerStep#"):
            self.steps.append(times)
        elif mark.name.startswith(CPU_COLLECTIVES):
            args = Operator(*_record(event), _packed(event.get("args", {}))).args
            if len(args.types) == 1 and (size := args.tensors()[1]):
                kind = TYPES.get(args.types[0], OTHER_TYPE)
                count = size // kind.size_bytes
                mark.collective = mark.name, count, count, kind.in_collectives, self.ranks
            self.cpu_collectives.append(mark)


def _packed(args: Mapping[str, Any]) -> bytes:
    return marshal.dumps(tuple(map(args.get, ARGUMENTS)), 2)


def _record(event: Mapping[str, Any]) -> tuple[str, float, float, int | None]:
    link = int(event.get("args", {}).get("External id") or 0) or None
    return intern(event["name"]), float(event.get("ts", 0)), float(event["dur"]), link
