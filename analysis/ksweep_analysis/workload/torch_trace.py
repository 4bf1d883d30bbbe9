"""Reads a trace of PyTorch's profiler, and gives each moment of its kernel time to one call."""

import gc
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from io import BufferedIOBase
from pathlib import Path
from sys import intern
from typing import Any, NamedTuple

import ijson

from ..results.errors import InputError
from . import aten
from .problems import Problem, Workload

HOW_TO_RECORD = (
    "record a step inside `with torch.profiler.profile(record_shapes=True) as p:`, "
    'then call p.export_chrome_trace("step.json")'
)
ON_THE_GPU = {"kernel", "gpu_memcpy", "gpu_memset"}
CUDNN_OPERATORS = ("aten::cudnn_conv", "aten::cudnn_batch_norm", "aten::_cudnn_attention")
TF32_KERNEL = re.compile("tf32|s1688")  # the latter is the shape of its instruction

Piece = tuple[str, float]  # of time: the kernel's name or none, and seconds


class Operator(NamedTuple):
    start_us: float
    duration_us: float
    name: str
    external_id: object
    problems: tuple[Problem, ...]


@dataclass
class Trace:
    threads: dict[object, list[Operator]] = field(default_factory=lambda: defaultdict(list))
    kernels: dict[object, list[Piece]] = field(default_factory=lambda: defaultdict(list))
    problems: dict[tuple[Problem, ...], tuple[Problem, ...]] = field(default_factory=dict)
    recorded: set[str] = field(default_factory=set)  # what the operators say of their arguments
    launches_kernels: bool = False

    def add(self, event: Mapping[str, Any]) -> None:
        category = event.get("cat")
        if category == "cpu_op":
            name, args = intern(event["name"]), event.get("args", {})
            self.recorded.update(args)
            found = aten.problems_of(name, args) if name in aten.READERS else ()
            found = self.problems.setdefault(found, found)  # one copy of each
            times = float(event["ts"]), float(event["dur"])
            operator = Operator(*times, name, args.get("External id"), found)
            self.threads[event["pid"], event["tid"]].append(operator)
            self.launches_kernels |= name.startswith(CUDNN_OPERATORS)
        elif category in ON_THE_GPU:
            piece = intern(event["name"]), float(event["dur"]) * 1e-6
            self.kernels[event.get("args", {}).get("External id") or "none"].append(piece)
        elif category == "cuda_runtime":
            self.launches_kernels |= "Launch" in event["name"]


@dataclass
class Call:
    """Of an operator that ksweep has ops for, with all that runs below it."""

    operator: Operator
    pieces: list[Piece] = field(default_factory=list)


@dataclass
class Frame:
    operator: Operator
    call: Call | None
    starts_call: bool
    own_us: float  # less that of the operators below it


def read_trace(path: Path, file: BufferedIOBase, workload: Workload) -> None:
    gc.disable()  # it would search millions of operators for cycles, again and again
    try:
        trace = _parse(path, file)
        _check(path, trace)
        _add_trace(path, trace, workload)
    finally:
        gc.enable()


def _add_trace(path: Path, trace: Trace, workload: Workload) -> None:
    on_gpu = bool(trace.kernels)
    workload.clocks.add("GPU" if on_gpu else "CPU")
    total_s = sum(seconds for pieces in trace.kernels.values() for _, seconds in pieces)
    for operators in trace.threads.values():
        for frame in _frames(operators):
            own = [("", max(frame.own_us, 0) * 1e-6)]
            pieces = trace.kernels.pop(frame.operator.external_id, []) if on_gpu else own
            _add_frame(workload, frame, pieces)
    orphans = [piece for pieces in trace.kernels.values() for piece in pieces]
    for kernel, seconds in orphans:
        workload.add(None, _short(kernel), seconds)
    if (orphan_s := sum(seconds for _, seconds in orphans)) > total_s / 10:
        workload.warnings.append(
            f"{path}: no operator launched {orphan_s / total_s:.0%} of the kernel time, so its "
            "shapes are unknown; if the job replays CUDA graphs, record a step without them"
        )


def _parse(path: Path, file: BufferedIOBase) -> Trace:
    trace = Trace()
    try:
        for event in ijson.items(file, "traceEvents.item", use_float=True):
            trace.add(event)
    except (ijson.JSONError, UnicodeDecodeError) as error:
        raise InputError(f"{path}: cut short, or not JSON; {HOW_TO_RECORD}") from error
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: not a trace of PyTorch's profiler; {HOW_TO_RECORD}") from error
    return trace


def _check(path: Path, trace: Trace) -> None:
    if not trace.threads:
        cause = "has no operators" if trace.kernels else "not a trace of PyTorch's profiler"
    elif "Input Dims" not in trace.recorded:
        cause = "recorded without shapes"
    elif not {"Input Strides", "Concrete Inputs"} <= trace.recorded:
        cause = "has no strides or no arguments, so upgrade the PyTorch that recorded it"
    elif trace.launches_kernels and not trace.kernels:
        cause = "the job ran on a GPU, but its kernels are missing, so leave `activities` alone"
    else:
        return
    raise InputError(f"{path}: {cause}; {HOW_TO_RECORD}")


def _frames(operators: list[Operator]) -> Iterator[Frame]:
    """Nests one thread's operators by their times, and gives each after those below it."""
    stack: list[Frame] = []
    for operator in sorted(operators, key=lambda each: (each.start_us, -each.duration_us)):
        middle_us = operator.start_us + operator.duration_us / 2  # the ends are rounded
        while stack and stack[-1].operator.start_us + stack[-1].operator.duration_us <= middle_us:
            yield stack.pop()
        call = stack[-1].call if stack else None
        if stack:
            stack[-1].own_us -= operator.duration_us
        if call and operator.problems and operator.name == call.operator.name:
            call.operator = operator  # autocast calls it again, with the types that really run
        starts_call = not call and bool(operator.problems)
        call = Call(operator) if starts_call else call
        stack.append(Frame(operator, call, starts_call, operator.duration_us))
    yield from reversed(stack)


def _add_frame(workload: Workload, frame: Frame, pieces: list[Piece]) -> None:
    name, call = frame.operator.name, frame.call
    if call and not aten.is_extra(name, call.operator.name):
        call.pieces += pieces
    elif pieces:
        longest = max(pieces, key=lambda piece: piece[1])[0]
        label = name if "::" in name or not longest else _short(longest)
        workload.add(None, label, sum(seconds for _, seconds in pieces))
    if call and frame.starts_call and call.pieces:  # a GPU trace has none for a call on the CPU
        _add_call(workload, call)


def _add_call(workload: Workload, call: Call) -> None:
    problems = call.operator.problems
    parts = _split_gradients(call.pieces) if len(problems) == 2 else [call.pieces]
    for found, pieces in zip(problems, parts, strict=True):
        is_product = found.op.startswith(("matmul", "conv2d"))
        is_tf32 = (
            is_product and found.dtype == "f32" and any(TF32_KERNEL.search(k) for k, _ in pieces)
        )
        seconds = sum(seconds for _, seconds in pieces)
        workload.add(
            found._replace(dtype="tf32") if is_tf32 else found, call.operator.name, seconds
        )


def _split_gradients(pieces: list[Piece]) -> list[list[Piece]]:
    """One call makes both gradients of a convolution. cuDNN's own kernels say which they are for.
    Other time goes to the gradient that has no such kernel, or else in halves."""
    weights = [piece for piece in pieces if "wgrad" in piece[0]]
    data = [
        piece for piece in pieces if piece not in weights and re.search("dgrad|fprop", piece[0])
    ]
    rest = [piece for piece in pieces if piece not in weights and piece not in data]
    if bool(data) != bool(weights):
        return [data or rest, weights or rest]
    halves = [(kernel, seconds / 2) for kernel, seconds in rest]
    return [data + halves, weights + halves]


@cache
def _short(kernel: str) -> str:
    """Without its return type, and the arguments of its template and function."""
    plain = kernel.removeprefix("void ").replace("(anonymous namespace)::", "")
    return re.split(r"<|(?<! )\(", plain, maxsplit=1)[0] or kernel
