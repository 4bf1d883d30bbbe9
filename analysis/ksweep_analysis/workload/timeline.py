"""Gives each moment of a device's time to one row: a call, else a transfer, else idle time."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from ..results.errors import InputError
from .calls import Call, parts_of
from .problems import HOST, IDLE, MKL, Work, Workload, gap, problem
from .trace_records import Kernel

Times = NDArray[np.float64]

TRACED_IDLE = Work(problem(IDLE, ""), "idle", True, HOST, "the profiler stretches it")
LOST = gap("lost kernels", "the trace has no sound record of them")
MAX_STRETCH = 1.25  # of the calls' own time, by the profiler


def add_calls(workload: Workload, calls: list[Call], outer_idle_us: float, steps: int) -> None:
    """The devices of a process may take turns, so it is idle only while all of them are."""
    by_device: dict[object, list[int]] = defaultdict(list)
    kernels = [kernel for call in calls for kernel in call.kernels]
    computes = np.array([not call.works[0].may_hide for call in calls for _ in call.kernels])
    for i, kernel in enumerate(kernels):
        by_device[kernel.lane[0]].append(i)
    if not kernels:
        return
    shares_us, idle_us, lost_us = _share(kernels, computes)
    busy_us = shares_us.sum()
    for own in by_device.values() if len(by_device) > 1 else ():
        shares_us[own] = _share([kernels[i] for i in own], computes[own])[0]
    devices = float(shares_us.sum() / busy_us) if busy_us else 1  # that work at once, on average
    workload.steps += steps * devices
    for work, time_us in (TRACED_IDLE, idle_us + outer_idle_us), (LOST, lost_us):
        if time_us > 1e-3:
            workload.add(work, time_us * devices * 1e-6, calls=0)
    shares = iter((shares_us * 1e-6).tolist())
    for call in calls:
        for work, own_s in parts_of(call, [next(shares) for _ in call.kernels]):
            whole_s = call.kernels[0].duration_us * 1e-6 if work.may_hide else own_s
            workload.add(work, own_s, overlapped_s=max(whole_s - own_s, 0))


def _share(kernels: list[Kernel], computes: NDArray[np.bool_]) -> tuple[Times, float, float]:
    """Each kernel's time, where those that run at once share it equally; then the time in which
    none ran, and that in which one whose record is lost may have."""
    starts, ends = _one_by_one(kernels)
    moments = np.unique(np.concatenate([starts, ends]))
    first, last = np.searchsorted(moments, starts), np.searchsorted(moments, ends)
    free = np.diff(moments)
    shares = np.zeros(len(kernels))
    for kind in computes, ~computes:
        starting, ending = (np.bincount(at[kind], minlength=len(moments)) for at in (first, last))
        running = np.cumsum(starting - ending)[:-1]
        elapsed = np.concatenate([[0], np.cumsum(free / np.maximum(running, 1))])
        shares[kind] = elapsed[last[kind]] - elapsed[first[kind]]
        free = free * (running == 0)
    after_losses = np.unique(first[[kernel.follows_loss for kernel in kernels]])
    lost = float(free[after_losses[after_losses > 0] - 1].sum())
    return shares, float(free.sum()) - lost, lost


def _one_by_one(kernels: list[Kernel]) -> tuple[Times, Times]:
    """Their starts and ends, if each waits for the one before it in its lane."""
    starts = np.array([kernel.start_us for kernel in kernels])
    durations = np.array([kernel.duration_us for kernel in kernels])
    starts -= starts.min()
    numbers: dict[object, int] = {}
    lanes = np.array([numbers.setdefault(kernel.lane, len(numbers)) for kernel in kernels])
    order = np.lexsort([starts, lanes])
    for own in np.split(order, np.flatnonzero(np.diff(lanes[order])) + 1):
        before = np.cumsum(durations[own]) - durations[own]
        starts[own] = before + np.maximum.accumulate(starts[own] - before)
    return starts, starts + durations


def fit_to_step(workload: Workload, step_s: float) -> None:
    """Takes the profiler's cost out of the idle time, then the communication, then the calls."""
    left_s = step_s * workload.steps
    if workload.compute_s > left_s * MAX_STRETCH:
        raise InputError(
            f"--step-time is {step_s * 1e3:.4g} ms, but the calls of a step alone take "
            f"{workload.compute_s / workload.steps * 1e3:.4g} ms; give the time of all that "
            "the profile holds"
        )
    workload.rows.pop(TRACED_IDLE, None)
    for is_compute in True, False:
        rows = [row for row in workload.rows.values() if row.work.is_compute == is_compute]
        total_s = sum(row.seconds for row in rows)
        for row in rows if total_s > left_s else []:
            row.seconds *= left_s / total_s
        left_s = max(left_s - total_s, 0)
    if left_s > 0:
        outside = gap("outside MKL", "the log has only the calls of MKL")
        idle = TRACED_IDLE._replace(stand_in=False, reason="")
        workload.add(outside if MKL in workload.clocks else idle, left_s, calls=0)
