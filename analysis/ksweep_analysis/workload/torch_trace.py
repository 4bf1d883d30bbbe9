"""Reads a trace of PyTorch's profiler, and sets apart the records that are not of its step."""

import marshal
import re
from bisect import bisect, bisect_left
from collections.abc import Callable, Iterable
from itertools import chain
from math import inf
from pathlib import Path
from statistics import median, median_high
from typing import TextIO

from ..results.errors import listing
from .trace_file import NOT_PYTORCH, events_of, refusal
from .trace_records import ARGUMENTS, DAY_US, Kernel, Trace

GPU_OPERATORS = re.compile("aten::(cudnn_(conv|batch)|miopen_|_mps_|_(cudnn|flash|efficient)_att)")
LAUNCH = re.compile("Launch(?!Host)")
NO_KERNELS = "the job ran on a GPU, but its kernels are missing, so leave `activities` alone"
SKEW_US = 1e4  # by which the clocks of the host and a GPU may disagree
OVERLAP_US = 100  # by which the kernels of one stream may seem to overlap
UNAWAITED_US = 6e7  # for which a GPU may work on after a host that does not wait for it
LATENCY_US = 1e3  # less time than this before the first kernel is a launch, not a wait
MAX_LOST = 0.02  # of the launches


def read_trace(path: Path, file: TextIO) -> Trace:
    trace = Trace(path)
    for number, event in enumerate(events_of(path, file)):
        try:
            trace.add(event)
        except (AttributeError, KeyError, TypeError, ValueError, OverflowError) as error:
            cause = f"event {number:,} is damaged" if trace.threads else NOT_PYTORCH
            raise refusal(path, cause) from error
    _check(trace)
    host = _host_times(trace)
    _drop_empty_steps(trace)
    if trace.kernels:
        left_until_us = _drop_leftovers(trace)
        _mark_losses(trace, _drop_impossible(trace, host), host)
        _add_outer_idle(trace, host, left_until_us)
    for kernel in trace.kernels:
        if launch := trace.launches.get(kernel.correlation):
            kernel.in_graph |= "Graph" in launch.name
            kernel.external_id = kernel.external_id or launch.external_id
    return trace


def _check(trace: Trace) -> None:
    packs = [marshal.loads(packed) for packed in trace.shared if isinstance(packed, bytes)]
    has = [any(pack[i] is not None for pack in packs) for i in range(len(ARGUMENTS))]
    names = {operator.name for operator in trace.operators()}
    launched = {launch.name for launch in trace.launches.values() if LAUNCH.search(launch.name)}
    if trace.is_old or (has[0] and not all(has)):
        cause = "too old to hold strides and arguments, so upgrade the PyTorch that recorded it"
    elif not names and not any("Graph" in name for name in launched):
        cause = "has no operators, so leave `activities` alone" if trace.kernels else NOT_PYTORCH
    elif names and not has[0]:
        cause = "recorded without shapes"
    elif not trace.kernels and (launched or any(map(GPU_OPERATORS.match, names))):
        cause = NO_KERNELS
    elif len({pid for pid, _ in trace.threads}) > 1 or trace.clashes > len(trace.launches) / 4:
        cause = "merged from several processes, whose ids clash; import their own files together"
    else:
        return
    raise refusal(trace.path, cause)


def _host_times(trace: Trace) -> tuple[float, float]:
    """The first and the last. An operator whose times cannot be true is made an instant."""
    operators = list(trace.operators())
    calls = [(launch.start_us, launch.end_us) for launch in trace.launches.values()] + trace.steps
    starts = [operator.start_us for operator in operators] + [start for start, _ in calls]
    middle = median_high([start for start in starts if abs(start) < inf] or [0])
    earliest, latest = middle - DAY_US, middle + DAY_US
    if trace.window and min(trace.window) <= middle <= max(trace.window):
        earliest, latest = min(trace.window) - 10 * SKEW_US, max(trace.window) + 10 * SKEW_US

    def is_true(start: float, end: float) -> bool:
        return earliest < start <= end < latest

    false = [o for o in operators if not is_true(o.start_us, o.end_us)]
    for operator in false:
        operator.start_us, operator.duration_us = middle, -1
    if false:
        names = listing(sorted({operator.name for operator in false}))
        trace.warnings.append(f"{trace.path}: the times of {names} are impossible, and left out")
    calls = [times for times in calls if is_true(*times)] or [(middle, middle)]
    first = min(min(calls)[0], min((o.start_us for o in operators), default=inf))
    last = max((o.end_us for o in operators), default=-inf)
    return first, max(last, *(end for _, end in calls))


def _drop_empty_steps(trace: Trace) -> None:
    """The profiler marks one more step after a loop's last, in which next to nothing happens."""
    launches = (launch for launch in trace.launches.values() if LAUNCH.search(launch.name))
    calls_in = counter_of(each.start_us for each in chain(trace.operators(), launches))
    counts = {step: calls_in(*step) for step in trace.steps}
    trace.steps = [step for step, count in counts.items() if count > max(counts.values()) / 10]


def counter_of(moments: Iterable[float]) -> Callable[[float, float], int]:
    """It says how many of them lie between a start and an end."""
    ordered = sorted(moments)
    return lambda start, end: bisect(ordered, end) - bisect_left(ordered, start)


def _drop_leftovers(trace: Trace) -> float:
    """Kernels that were launched before the trace began. Gives the end of the last."""
    ids = {operator.external_id for operator in trace.operators()} - {None}
    first = min((number for number in trace.launches if number >= 0), default=-1)
    left = {k for k in trace.kernels if 0 <= k.correlation < first and k.external_id not in ids}
    trace.kernels = [kernel for kernel in trace.kernels if kernel not in left]
    if left:
        trace.notes.append(f"Left out: {len(left):,} kernels launched before {trace.path} began.")
    return max((kernel.end_us for kernel in left), default=-inf)


def _mistimed(trace: Trace, host: tuple[float, float]) -> set[Kernel]:
    """Kernels that start before their launch, or end after the host has waited for them."""
    launches = trace.launches
    last_launch = max((kernel.correlation for kernel in trace.kernels), default=-1)
    is_awaited = any(n > last_launch and "DeviceSync" in c.name for n, c in launches.items())
    is_awaited &= len({kernel.lane[0] for kernel in trace.kernels}) == 1
    delays = [k.start_us - c.start_us for k in trace.kernels if (c := launches.get(k.correlation))]
    delays = [delay for delay in delays if abs(delay) < DAY_US] or [0]
    behind_us, ahead_us = min(median(delays), 0), max(min(delays), 0)  # the GPU's clock may be
    unlaunched_us = host[0] - UNAWAITED_US if launches else -inf
    latest_us = host[1] + ahead_us + (SKEW_US if is_awaited else UNAWAITED_US)

    def is_true(kernel: Kernel) -> bool:
        launch = launches.get(kernel.correlation)
        earliest_us = behind_us + (launch.start_us - SKEW_US if launch else unlaunched_us)
        return earliest_us <= kernel.start_us <= kernel.end_us < latest_us

    return {kernel for kernel in trace.kernels if not is_true(kernel)}


def _drop_impossible(trace: Trace, host: tuple[float, float]) -> list[Kernel]:
    """Records that are there twice, and those whose times cannot be true, which it gives."""
    dropped, kept = _mistimed(trace, host), []
    before: dict[object, Kernel] = {}  # by lane
    outlasting: dict[Kernel, float] = {}  # the next on its stream, and by how long
    others = (kernel for kernel in trace.kernels if kernel not in dropped)
    for kernel in sorted(others, key=lambda kernel: (kernel.start_us, kernel.correlation)):
        if (last := before.get(kernel.lane)) and last.correlation >= 0:
            is_one_launch = last.correlation == kernel.correlation  # a graph may have branches
            if is_one_launch and (last.start_us, last.name) == (kernel.start_us, kernel.name):
                continue
            if last.end_us > kernel.end_us + (SKEW_US if is_one_launch else OVERLAP_US):
                outlasting[last] = last.end_us - kernel.end_us
        before[kernel.lane] = kernel
        kept.append(kernel)
    is_rare = len(outlasting) <= MAX_LOST * len(kept)  # or else the trace's starts are rough
    dropped |= {kernel for kernel, us in outlasting.items() if is_rare or us > SKEW_US}
    false = [kernel for kernel in trace.kernels if kernel in dropped]
    trace.kernels = [kernel for kernel in kept if kernel not in dropped]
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
    unsound = len(lost) + len(false)
    cause = f"{unsound:,} of {max(count, unsound):,} launches have no sound kernel record"
    if not trace.kernels or len(lost) + max(len(false) - 1, 0) > MAX_LOST * count:
        raise refusal(trace.path, f"{cause}, so their time is unknown; trace fewer steps")
    if lost:
        ids = {trace.launches[number].external_id for number in lost}
        names = {each.name for each in trace.operators() if each.external_id in ids}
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
        trace.kernels.insert(0, Kernel("", start_us, 0, None, by_launch[0].lane))
    if lost and lost[-1] > by_launch[-1].correlation:
        trace.kernels.append(Kernel("", host[1], 0, None, by_launch[-1].lane, follows_loss=True))


def _add_outer_idle(trace: Trace, host: tuple[float, float], left_until_us: float) -> None:
    """The host's work before its first launch, as in loading data, and after the last kernel."""
    if not (launch := trace.launches.get(trace.kernels[0].correlation)):
        return
    first_us = min([launch.start_us, *(each.start_us for each in trace.cpu_collectives)])
    overhead_us = sum(min(end, first_us) - at for at, end in trace.overheads if at < first_us)
    ends = [kernel.end_us for kernel in (*trace.kernels, *trace.cpu_collectives)]
    ends += [call.end_us for call in trace.launches.values() if "DeviceSync" in call.name]
    waits = first_us - max(host[0], left_until_us) - overhead_us, host[1] - max(ends)
    trace.outer_idle_us = sum(wait for wait in waits if wait > LATENCY_US)
