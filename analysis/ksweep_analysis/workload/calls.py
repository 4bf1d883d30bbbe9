"""Gives each kernel of a trace to exactly one call, and says what work that call is."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

from ..results.errors import listing
from . import aten, collectives, replay
from .collectives import communication, is_communication
from .kernel_names import is_tf32, limit_of, short
from .problems import OTHER, Work, copy, gap, matmul_flops
from .torch_trace import LATENCY_US, LAUNCH, MAX_LOST, NO_KERNELS, counter_of
from .trace_file import refusal
from .trace_records import TRANSFER, Kernel, Operator, Trace, nested

WITH_TF32 = "matmul", "conv2d", "aten", OTHER
MIN_TRANSFER_BYTES = 1 << 20
MIN_CPU_KERNEL_US = 50  # an operator that takes less by itself only dispatches
CPU_FLOPS, CPU_BYTES_S = 2e14, 3e12  # more than any CPU reaches
GRADIENT = "torch::autograd::AccumulateGrad"
ORPHAN = "no operator launched it"
IN_GRAPH = "a CUDA graph replays it"


@dataclass(slots=True, eq=False)
class Call:
    """Of one operator. Only the gradients of a convolution are two works."""

    works: tuple[Work, ...]
    kernels: list[Kernel]


def calls_of(trace: Trace) -> list[Call]:
    """It uses up the trace's operators."""
    finder = _Finder(trace)
    by_operator: dict[object, list[Kernel]] = defaultdict(list)
    for kernel in trace.kernels:
        by_operator[None if kernel.in_graph else kernel.external_id].append(kernel)
    orphans = by_operator.pop(None, [])
    while trace.threads:
        lane, operators = trace.threads.popitem()
        for top in nested(operators):
            for operator in top.tree():
                if trace.kernels:
                    operator.kernels = by_operator.pop(operator.external_id, ())
                elif (own_us := _own_us(operator)) > 0:
                    operator.kernels = [Kernel("", top.start_us, own_us, None, lane)]
            finder.visit(top)
    for kernel in orphans + [kernel for own in by_operator.values() for kernel in own]:
        reason = IN_GRAPH if kernel.in_graph else ORPHAN
        finder.add_apart(kernel, short(kernel.name), reason)
    for kernel in trace.cpu_collectives:
        if trace.kernels:  # for which the GPU may wait
            kernel.lane = trace.kernels[0].lane[0], kernel.lane
        finder.calls.append(Call((communication(kernel.name, kernel.collective),), [kernel]))
    _check_recorded(trace, finder.own)
    return [call for call in finder.calls if call.kernels]


def _check_recorded(trace: Trace, own: list[tuple[Call, Operator]]) -> None:
    """A launch may be lost along with its kernel, and a trace may lack the GPU altogether. What
    is left is an operator that is too quick for a CPU, or whose equals have kernels."""
    launches_in = counter_of(c.start_us for c in trace.launches.values() if LAUNCH.search(c.name))
    on_gpu = {call.works for call, _ in own if any(_kernel_times(call))}
    lost = []
    for call, operator in own:
        times = _kernel_times(call)
        if any(times) or (not times and launches_in(operator.start_us, operator.end_us)):
            continue
        found, host_s = call.works[0].problem, operator.duration_us * 1e-6
        least_s = max(matmul_flops(found) / CPU_FLOPS, operator.args.tensors()[1] / CPU_BYTES_S)
        has_equals = call.works in on_gpu and operator.duration_us < LATENCY_US
        if 0 <= host_s < least_s or has_equals or times:
            lost.append(operator.name)
    cause = f"{len(lost):,} of {len(own):,} calls such as {listing(sorted(set(lost)))} have no time"
    if len(lost) > MAX_LOST * len(own):
        why = "records are lost, so trace fewer steps" if trace.kernels else NO_KERNELS
        raise refusal(trace.path, f"{cause}; {why}")
    if lost:
        trace.warnings.append(f"{trace.path}: {cause}, and are left out")


def _kernel_times(call: Call) -> list[float]:
    """On a GPU, without those of copying and clearing memory."""
    return [k.duration_us for k in call.kernels if k.name and not k.name.startswith("Mem")]


def _own_us(operator: Operator) -> float:
    return operator.duration_us - sum(child.duration_us for child in operator.children)


class _Finder:
    def __init__(self, trace: Trace) -> None:
        self.calls: list[Call] = []
        self.own: list[tuple[Call, Operator]] = []  # those that one of ksweep's own ops can run
        shapes = (d for each in trace.operators() if each.name == GRADIENT for d in each.args.dims)
        self._weights = Counter(prod(dims) for dims in shapes if list not in map(type, dims))
        self._collectives = trace.collectives
        self._known: dict[object, Any] = {}  # a step repeats its calls

    def visit(self, operator: Operator, caller: Call | None = None) -> None:
        """`caller` is of an operator above it that one of ksweep's own ops can run."""
        name = operator.name
        if not operator.kernels and not operator.children and name not in aten.READERS:
            return
        works = self._own_works(operator) if name in aten.READERS else ()
        if caller and aten.is_extra(name, caller.works[0].name):
            caller = None
        if caller and works and name == caller.works[0].name:
            caller.works = works  # autocast calls it again, with the types that really run
        if works and not caller:
            caller = Call(works, [])
            self.calls.append(caller)
            self.own.append((caller, operator))
        if caller:
            caller.kernels += self._computing(operator)
        elif isinstance(found := self._replayed(operator), Work):
            kernels = [kernel for each in operator.tree() for kernel in self._computing(each)]
            self.calls.append(Call((found,), kernels))
            return
        elif kernels := self._computing(operator):
            self._add_gap(operator, kernels, found)
        for child in operator.children:
            self.visit(child, caller)

    def add_apart(self, kernel: Kernel, name: str, reason: str) -> None:
        """As a call of its own."""
        way = TRANSFER.match(kernel.name)
        if is_communication(kernel):
            told = kernel.collective or self._collectives.get(kernel.external_id, ())
            work = communication(name, told)
        elif way and kernel.size_bytes >= MIN_TRANSFER_BYTES:
            found = copy(kernel.size_bytes, "h2d" if way[1] == "HtoD" else "d2h")
            work = Work(found, name, pinned="Pinned" in kernel.name)
        else:
            reason = "a small copy between the host and the device" if way else reason
            work = gap(name, reason, limit_of(kernel.name))
        self.calls.append(Call(self._known.setdefault(work, (work,)), [kernel]))

    def _computing(self, operator: Operator) -> list[Kernel]:
        """Its own kernels, but for those that communicate, which are set apart."""
        is_collective = operator.name.startswith(collectives.OPERATORS)
        kept = []
        for kernel in operator.kernels:
            if is_collective and not kernel.collective:
                kernel.collective = self._collectives.get(operator.external_id, (None,))
            if is_communication(kernel):
                self.add_apart(kernel, short(kernel.name) or operator.name, "")
            else:
                kept.append(kernel)
        return kept

    def _own_works(self, operator: Operator) -> tuple[Work, ...]:
        key = operator.name, operator.packed
        if key not in self._known:
            self._known[key] = aten.works_of(operator.name, operator.args)
        works: tuple[Work, ...] = self._known[key]
        return works or aten.sparse_product(operator)

    def _replayed(self, operator: Operator) -> Work | str:
        if operator.name not in replay.OPERATORS:
            return "not among the operators that aten may call"
        key = tuple(
            (
                each.name,
                each.packed,
                len(each.children),
                *((k.name, k.blocks) for k in each.kernels),
            )
            for each in operator.tree()
        )
        if key not in self._known:
            found = replay.call_of(operator, self._weights)
            self._known[key] = found if isinstance(found, str) else Work(found, operator.name)
        known: Work | str = self._known[key]
        return known

    def _add_gap(self, operator: Operator, kernels: list[Kernel], reason: str) -> None:
        """A name without a namespace is that of a compiled kernel, or of a region of code."""
        longest = max(kernels, key=lambda kernel: kernel.duration_us)
        is_region = "::" not in operator.name and len(kernels) > 1
        if is_region or TRANSFER.match(longest.name):
            for kernel in kernels:
                self.add_apart(kernel, short(kernel.name), reason)
            return
        only_dispatches = not longest.name and longest.duration_us < max(
            MIN_CPU_KERNEL_US, operator.duration_us / 2
        )
        key = operator.name, operator.packed, longest.name, reason, only_dispatches
        if key not in self._known:
            name = operator.name if "::" in operator.name else short(longest.name or operator.name)
            dtype, size = ("", 0) if only_dispatches else operator.args.tensors()
            is_compiled = operator.name.startswith("triton_")
            reason = "torch.compile wrote it" if is_compiled else reason
            limit = limit_of(longest.name or operator.name)
            self._known[key] = (gap(name, reason, limit, dtype, bytes=size),)
        self.calls.append(Call(self._known[key], kernels))


def parts_of(call: Call, seconds: Sequence[float]) -> Iterator[tuple[Work, float]]:
    """Its works in the types that ran, and their shares of its kernels' `seconds`."""
    shares = _split_gradients(call, seconds) if len(call.works) == 2 else [sum(seconds)]
    for work, share in zip(call.works, shares, strict=True):
        found = work.problem
        may_round = found.dtype == "f32" and found.op.startswith(WITH_TF32)
        if may_round and any(is_tf32(kernel.name) for kernel in call.kernels):
            work = work._replace(problem=found._replace(dtype="tf32"))
        yield work, share


def _split_gradients(call: Call, seconds: Sequence[float]) -> list[float]:
    """One call makes both gradients of a convolution. cuDNN's own kernels say which they are for.
    Other time goes to the gradient that has no such kernel, or else in halves."""
    data = weights = rest = 0.0
    for kernel, own in zip(call.kernels, seconds, strict=True):
        if re.search("wgrad|wrw|bwd_weight", kernel.name):
            weights += own
        elif re.search("dgrad|fprop|igemm_bwd|bwd_data", kernel.name):
            data += own
        else:
            rest += own
    if bool(data) != bool(weights):
        return [data or rest, weights or rest]
    return [data + rest / 2, weights + rest / 2]
