"""Traces in the format of PyTorch's profiler, from calls whose problems the tests know."""

import json
import math
from dataclasses import dataclass, field

BF16, F32 = "c10::BFloat16", "float"


@dataclass
class Tensor:
    dims: list
    order: tuple = ()  # of its axes in memory, slowest first
    kind: str = BF16

    @property
    def strides(self):
        order = list(self.order or range(len(self.dims)))
        return [
            math.prod(self.dims[later] for later in order[order.index(axis) + 1 :])
            for axis in range(len(self.dims))
        ]


@dataclass
class Op:
    """`kernels` are names and microseconds. On a CPU, it takes their time itself."""

    name: str
    args: list = field(default_factory=list)
    kernels: list = field(default_factory=lambda: [("kernel", 10)])
    below: list = field(default_factory=list)


def recorded(args):
    tensors = [arg if isinstance(arg, Tensor) else Tensor([], kind="") for arg in args]
    return {
        "Concrete Inputs": [
            "" if arg is None or isinstance(arg, Tensor) else str(arg) for arg in args
        ],
        "Input type": [tensor.kind for tensor in tensors],
        "Input Strides": [tensor.strides for tensor in tensors],
        "Input Dims": [tensor.dims for tensor in tensors],
    }


def events(ops, gpu=True, first_id=1):
    found = []

    def add(op, start):
        link = {"External id": first_id + len(found)}
        event = {"ph": "X", "cat": "cpu_op", "name": op.name, "pid": 1, "tid": 1, "ts": start}
        found.append(event)
        for name, duration in op.kernels if gpu else []:
            times = {"ts": start + 500, "dur": duration}
            found.append(
                {
                    "ph": "X",
                    "cat": "kernel",
                    "name": name,
                    "pid": 0,
                    "tid": 7,
                    **times,
                    "args": link,
                }
            )
        end = start
        for inner in op.below:
            end = add(inner, end)
        end += 1 if gpu else sum(duration for _, duration in op.kernels)
        event.update(dur=end - start, args=link | recorded(op.args))
        return end

    now = 7e12 + first_id * 1e3
    for op in ops:
        now = add(op, now)
    return found


def trace(ops, gpu=True, more=()):
    """The events come in reverse, as nothing may rest on their order."""
    return json.dumps({"schemaVersion": 1, "traceEvents": [*events(ops, gpu)[::-1], *more]})
