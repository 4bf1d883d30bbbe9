"""Reads a trace of PyTorch's profiler, and sets apart the records that are not of its step."""

import marshal
import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import inf, prod
from pathlib import Path
from statistics import median, median_high
from sys import intern
from typing import Any, TextIO

from ..results.errors import listing
from .trace_file import NOT_PYTORCH, events_of, refusal

ON_THE_GPU = {"kernel", "gpu_memcpy", "gpu_memset"}
OLD_CATEGORIES = {"Operator", "Kernel", "Runtime"}
ARGUMENTS = "Input Dims", "Input Strides", "Input type", "Concrete Inputs"
COLLECTIVE = "Collective name", "In msg nelems", "Out msg nelems", "dtype", "Group size"
CUDNN_OPERATORS = ("aten::cudnn_conv", "aten::cudnn_batch_norm", "aten::_cudnn_attention")
LAUNCH = re.compile("Launch(?!Host)")
CPU_COLLECTIVES = ("gloo:", "mpi:", "ccl:")  # as their annotations start
DAY_US = 864e8
SKEW_US = 1e4  # by which the clocks of the host and a GPU may disagree
UNAWAITED_US = 6e7  # for which a GPU may work on after a host that does not wait for it
LATENCY_US = 1e3  # less time than this before the first kernel is a launch, not a wait
MAX_LOST = 0.02  # of the launches


@dataclass(slots=True, eq=False)
class Kernel:
    """Or any other work that takes a lane's time: a copy, or an operator on a CPU."""

    name: str
    start_us: float
    duration_us: float
    lane: tuple[object, object]  # the device or process, and the stream or thread
    correlation: int = -1  # with its launch
    external_id: object = None  # of its operator
    blocks: int = 0
    size_bytes: int = 0
    collective: tuple[Any, ...] = ()
    in_graph: bool = False
    follows_loss: bool = False  # a kernel whose record is lost ran before it


@dataclass(slots=True, eq=False)
class Operator:
    name: str
    start_us: float
    duration_us: float
    external_id: object
    packed: bytes  # its arguments, of which there is one copy for all equal calls
    kernels: Sequence[Kernel] = ()
    children: Sequence["Operator"] = ()

    @property
    def args(self) -> dict[str, Any]:
        """None of them, unless all are as the profiler writes them."""
        values = marshal.loads(self.packed)
        is_sound = all(map(_is_list_of, (int, int, str, str), values))
        return dict(zip(ARGUMENTS, values, strict=True)) if is_sound else {}


def _is_list_of(kind: type, items: object) -> bool:
    """Whole numbers may be in lists within it."""
    return type(items) is list and all(
        type(item) is kind or (kind is int and _is_list_of(int, item)) for item in items
    )


@dataclass(slots=True)
class Launch:
    """Or any other call of the GPU's runtime."""

    name: str
    start_us: float
    end_us: float
    external_id: object


@dataclass
class Trace:
    path: Path
    threads: dict[Any, list[Operator]] = field(default_factory=lambda: defaultdict(list))
    kernels: list[Kernel] = field(default_factory=list)
    launches: dict[int, Launch] = field(default_factory=dict)  # by correlation
    cpu_collectives: list[Kernel] = field(default_factory=list)
    collectives: dict[object, tuple[Any, ...]] = field(default_factory=dict)  # by external id
    steps: list[tuple[float, float]] = field(default_factory=list)  # the start and the end
    overheads: list[tuple[float, float]] = field(default_factory=list)  # the profiler's own
    outer_idle_us: float = 0  # before the first kernel and after the last
    is_old: bool = False
    shared: dict[Any, Any] = field(default_factory=dict)  # one copy of each value
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(self, event: Mapping[str, Any]) -> None:
        category = event.get("cat") or ""
        if category == "cpu_op":
            args = event.get("args", {})
            packed = marshal.dumps(tuple(map(args.get, ARGUMENTS)), 2)
            operator = Operator(
                intern(event["name"]),
                float(event["ts"]),
                float(event["dur"]),
                _external_id(args),
                self.shared.setdefault(packed, packed),
            )
            self.threads[event["pid"], event["tid"]].append(operator)
            if COLLECTIVE[0] in args:
                self.collectives[operator.external_id] = tuple(map(args.get, COLLECTIVE))
        elif category in ON_THE_GPU:
            self.kernels.append(self._kernel(event))
        elif category.endswith(("_runtime", "_driver")):
            args, start = event.get("args", {}), float(event.get("ts", 0))
            end, link = start + float(event.get("dur", 0)), _external_id(args)
            launch = Launch(intern(event["name"]), start, end, link)
            self.launches[int(args.get("correlation", -2))] = launch
        elif category in ("user_annotation", "overhead"):
            self._add_mark(category, self._kernel(event))
        elif category in OLD_CATEGORIES or event.get("pid") == "CPU functions":
            self.is_old = True

    def _kernel(self, event: Mapping[str, Any]) -> Kernel:
        args, lane = event.get("args", {}), (event.get("pid"), event.get("tid"))
        return Kernel(
            intern(event["name"]),
            float(event.get("ts", 0)),
            float(event["dur"]),
            self.shared.setdefault(lane, lane),
            int(args.get("correlation", -1)),
            _external_id(args),
            int(prod(args.get("grid") or [0])),
            int(args.get("bytes") or 0),
            tuple(map(args.get, COLLECTIVE)) if COLLECTIVE[0] in args else (),
        )

    def _add_mark(self, category: str, mark: Kernel) -> None:
        times = mark.start_us, mark.start_us + mark.duration_us
        if not 0 <= mark.duration_us < DAY_US:
            return
        if category == "overhead":
            self.overheads.append(times)
        elif mark.name.startswith("ProfilerStep#"):
            self.steps.append(times)
        elif mark.name.startswith(CPU_COLLECTIVES):
            self.cpu_collectives.append(mark)


def _external_id(args: Mapping[str, Any]) -> int | None:
    return int(args.get("External id") or 0) or None


def read_trace(path: Path, file: TextIO) -> Trace:
    trace = Trace(path)
    for number, event in enumerate(events_of(path, file), 1):
        try:
            trace.add(event)
        except (AttributeError, KeyError, TypeError, ValueError, OverflowError) as error:
            cause = f"event {number:,} is damaged" if trace.threads else NOT_PYTORCH
            raise refusal(path, cause) from error
    _check(trace)
    host = _host_times(trace)
    if trace.kernels:
        left_until_us = _drop_leftovers(trace)
        _mark_losses(trace, _drop_impossible(trace, host), host)
        _add_outer_idle(trace, host, left_until_us)
    for kernel in trace.kernels:
        if launch := trace.launches.get(kernel.correlation):
            kernel.in_graph = "Graph" in launch.name
            kernel.external_id = kernel.external_id or launch.external_id
    return trace


def _check(trace: Trace) -> None:
    packs = [marshal.loads(packed) for packed in trace.shared if isinstance(packed, bytes)]
    has = [any(pack[i] is not None for pack in packs) for i in range(len(ARGUMENTS))]
    names = {operator.name for operators in trace.threads.values() for operator in operators}
    launched = {launch.name for launch in trace.launches.values() if LAUNCH.search(launch.name)}
    if trace.is_old or (has[0] and not all(has)):
        cause = "too old to hold strides and arguments, so upgrade the PyTorch that recorded it"
    elif not names and not any("Graph" in name for name in launched):
        cause = "has no operators, so leave `activities` alone" if trace.kernels else NOT_PYTORCH
    elif names and not has[0]:
        cause = "recorded without shapes"
    elif not trace.kernels and (launched or any(n.startswith(CUDNN_OPERATORS) for n in names)):
        cause = "the job ran on a GPU, but its kernels are missing, so leave `activities` alone"
    elif len({process for process, _ in trace.threads}) > 1:
        cause = "merged from several processes, whose ids clash; import their own files together"
    else:
        return
    raise refusal(trace.path, cause)


def _host_times(trace: Trace) -> tuple[float, float]:
    """The first and the last. An operator whose times cannot be true is made an instant."""
    operators = [operator for each in trace.threads.values() for operator in each]
    calls = [(launch.start_us, launch.end_us) for launch in trace.launches.values()] + trace.steps
    starts = [operator.start_us for operator in operators] + [start for start, _ in calls]
    middle = median_high([start for start in starts if abs(start) < inf] or [0])

    def is_true(start: float, end: float) -> bool:
        return middle - DAY_US < start <= end < middle + DAY_US

    false = [o for o in operators if not is_true(o.start_us, o.start_us + o.duration_us)]
    for operator in false:
        operator.start_us, operator.duration_us = middle, -1
    if false:
        names = listing(sorted({operator.name for operator in false}))
        trace.warnings.append(f"{trace.path}: the times of {names} are impossible, and left out")
    calls = [times for times in calls if is_true(*times)] or [(middle, middle)]
    first = min(min(calls)[0], min((o.start_us for o in operators), default=inf))
    last = max((o.start_us + o.duration_us for o in operators), default=-inf)
    return first, max(last, *(end for _, end in calls))


def _drop_leftovers(trace: Trace) -> float:
    """Kernels that were launched before the trace began. Gives the end of the last."""
    ids = {operator.external_id for each in trace.threads.values() for operator in each} - {None}
    first = min((number for number in trace.launches if number >= 0), default=-1)
    left = {k for k in trace.kernels if 0 <= k.correlation < first and k.external_id not in ids}
    trace.kernels = [kernel for kernel in trace.kernels if kernel not in left]
    if left:
        trace.notes.append(f"Left out: {len(left):,} kernels launched before {trace.path} began.")
    return max((kernel.start_us + kernel.duration_us for kernel in left), default=-inf)


def _drop_impossible(trace: Trace, host: tuple[float, float]) -> list[Kernel]:
    """Records that are there twice, and those whose times cannot be true, which it gives."""
    launches = trace.launches
    last_launch = max((kernel.correlation for kernel in trace.kernels), default=-1)
    is_awaited = any(n > last_launch and "DeviceSync" in c.name for n, c in launches.items())
    delays = (k.start_us - c.start_us for k in trace.kernels if (c := launches.get(k.correlation)))
    skew_us = min(median([delay for delay in delays if abs(delay) < DAY_US] or [0]), 0)
    latest_us = host[1] + (10 * SKEW_US if is_awaited else UNAWAITED_US)
    kept: list[Kernel] = []
    false: list[Kernel] = []
    for kernel in trace.kernels:
        launch = launches.get(kernel.correlation)
        earliest_us = launch.start_us + skew_us - SKEW_US if launch else -inf
        is_true = earliest_us <= kernel.start_us <= kernel.start_us + kernel.duration_us < latest_us
        (kept if is_true else false).append(kernel)
    trace.kernels = []
    before: dict[object, Kernel] = {}  # by lane
    for kernel in sorted(kept, key=lambda kernel: (kernel.start_us, kernel.correlation)):
        if (last := before.get(kernel.lane)) and last.correlation >= 0:
            if (last.correlation, last.start_us) == (kernel.correlation, kernel.start_us):
                continue
            if last.start_us + last.duration_us > kernel.start_us + kernel.duration_us + SKEW_US:
                false.append(last)  # a stream runs one kernel at a time
        before[kernel.lane] = kernel
        trace.kernels.append(kernel)
    dropped = set(false)
    trace.kernels = [kernel for kernel in trace.kernels if kernel not in dropped]
    if false:
        trace.warnings.append(
            f"{trace.path}: left out {len(false):,} of the kernels, such as {false[0].name[:60]}, "
            f"whose start or duration ({false[0].duration_us * 1e-6:.3g} s) is impossible"
        )
    return false


def _mark_losses(trace: Trace, false: list[Kernel], host: tuple[float, float]) -> None:
    """The profiler drops records when its buffers are full. A capture launches nothing."""
    recorded = {kernel.correlation for kernel in (*trace.kernels, *false)}
    lost, count, is_capturing = [], 0, False
    for number, launch in sorted(trace.launches.items()):
        if re.search("Stream(Begin|End)Capture", launch.name):
            is_capturing = "Begin" in launch.name
        elif number >= 0 and not is_capturing and LAUNCH.search(launch.name):
            count += 1
            lost += [number] * (number not in recorded)
    cause = f"{len(lost) + len(false):,} of {count:,} launches have no sound kernel record"
    if not trace.kernels or len(lost) + max(len(false) - 1, 0) > MAX_LOST * count:
        raise refusal(trace.path, f"{cause}, so their time is unknown; trace fewer steps")
    if lost:
        ids = {trace.launches[number].external_id for number in lost}
        names = {o.name for each in trace.threads.values() for o in each if o.external_id in ids}
        trace.warnings.append(
            f"{trace.path}: {cause} ({listing(sorted(names)) or 'of no operator'}); "
            "the time between the kernels around them counts as a gap"
        )
    by_launch = sorted(trace.kernels, key=lambda kernel: kernel.correlation)
    for number in lost + [kernel.correlation for kernel in false]:
        after = bisect(by_launch, number, key=lambda kernel: kernel.correlation)
        for kernel in by_launch[after : after + 1]:
            kernel.follows_loss = True
    # Where the first or the last is lost, an instant at that end of the step bounds its time.
    if lost and lost[0] < by_launch[0].correlation:
        start_us = trace.launches[lost[0]].start_us
        trace.kernels.insert(0, Kernel("", start_us, 0, by_launch[0].lane))
    if lost and lost[-1] > by_launch[-1].correlation:
        trace.kernels.append(Kernel("", host[1], 0, by_launch[-1].lane, follows_loss=True))


def _add_outer_idle(trace: Trace, host: tuple[float, float], left_until_us: float) -> None:
    """The host's work before its first launch, as in loading data, and after the last kernel."""
    if not (launch := trace.launches.get(trace.kernels[0].correlation)):
        return
    first_us = launch.start_us
    overhead_us = sum(min(end, first_us) - at for at, end in trace.overheads if at < first_us)
    ends = [kernel.start_us + kernel.duration_us for kernel in trace.kernels]
    ends += [call.end_us for call in trace.launches.values() if "DeviceSync" in call.name]
    waits = first_us - max(host[0], left_until_us) - overhead_us, host[1] - max(ends)
    trace.outer_idle_us = sum(wait for wait in waits if wait > LATENCY_US)
