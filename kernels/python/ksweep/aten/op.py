"""Joins the op aten to the harness, which holds the storages that a call reads.

A rank cannot know the shapes of the results, so they stay in PyTorch's memory until the check.
"""

import dataclasses
import inspect
import re
import struct
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ksweep import abi, bridge, hooks
from ksweep.aten import inputs, reference, shapes
from ksweep.aten.calls import Arguments, map_tensors, read_call, tensors_in
from ksweep.aten.judging import Judge
from ksweep.declaring import Call, Implementation
from ksweep.failures import Unsupported
from ksweep.pytorch.kernel_names import kernels_of, operators_of
from ksweep.pytorch.ops import platform_of, require_tf32
from ksweep.pytorch.tensors import TorchArrays

KEPT_BYTES = 512 << 20  # of results: more than a cache holds, so that a cold call's are cold too
SPOILT = 0x7B  # as the bytes of any type, a large number
UNRECORDABLE = ("_linalg_eigh", "_linalg_svd")  # cuSOLVER does not recover from an attempt

# PyTorch has one RuntimeError for all. Unless the device has failed, the call is at fault.
REFUSALS = re.compile(
    r"\A(?!.*(CUDA error|HIP error|out of memory|allocate memory|_STATUS_(?!NOT_SUPP|BAD_PARAM)))",
    re.DOTALL,
)


class Replay(hooks.OpCase):
    current: "Replay"

    def __init__(self, task: abi.Task, device: hooks.Device, op: abi.Op) -> None:
        super().__init__(task, device, op)
        self.arrays = TorchArrays(self.backend, self.operands, self.dtype)
        if self.dtype == "tf32":
            require_tf32(self.backend)
        self.place = platform_of(self.backend).device
        self.arrays.enter(device.stream)
        self.call = call = read_call(self.params["call"])
        shapes.require_fit(call)
        read = [name for name in call.operands if name not in call.overwritten]
        self.rules = {name: inputs.rule_for(call, name) for name in read}
        for name, operand in zip(call.operands, self.operands, strict=False):
            is_scratch = "rnn" in call.name and name in ("reserve", "workspace")
            operand.consumed = is_scratch or (name in read and name in call.changed)
        self.filled = dict(call.arguments)
        self.results: reference.Results | None = None
        Replay.current = self

    def argument(self, index: int, address: int) -> Any:
        storage = self.arrays.bytes_of(self.operands[index], address)
        return self.call.place(self.call.operands[index], storage)

    def arguments(self, addresses: Sequence[int]) -> Arguments:
        names = enumerate(self.call.operands)
        return self.call.arguments | {name: self.argument(i, addresses[i]) for i, name in names}

    def refine(self, index: int, address: int) -> None:
        name = self.call.operands[index]
        if any(self.rules.values()):
            self.filled[name] = self.argument(index, address)
        if rule := self.rules.get(name):
            inputs.seed(self.place, self.operands[index].seed)
            try:
                rule(self.filled[name], self.filled)
            except (RuntimeError, LookupError, TypeError, ArithmeticError) as error:
                if REFUSALS.search(str(error)):
                    raise Unsupported(f"no values fit its argument {name}: {error}") from None
                raise

    def check(self, job: abi.Check) -> None:
        if self.results is None:
            raise Unsupported("only a function in Python can implement aten")
        judge = Judge(self.call, self.dtype == "tf32")
        judge.judge(self.arguments(job.operands), self.results)
        output, found = self.operands[-1], job.comparisons[len(self.operands) - 1]
        output.expected_rms, output.tolerance = 1, judge.tolerance
        found.checked, found.worst_error = output.count, judge.rel_error


class Calls(bridge.Case):
    """An implementation gets the operator and its arguments, and does what the operator would."""

    given = 2

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.replay = Replay.current
        if self.replay.call.name in UNRECORDABLE:
            naming = operators_of if self.impl.name_kernels else None
            self.impl = dataclasses.replace(self.impl, waits=True, name_kernels=naming)
        self.slots: list[Arguments] = []  # what a call writes to; the key "" holds what it returned
        self.first: Arguments = {}

    def next_slot(self) -> Arguments:
        call, place = self.replay.call, self.replay.place

        def blank(shape: Tensor) -> Tensor:
            return torch.empty_strided(shape.shape, shape.stride(), dtype=shape.dtype, device=place)

        written = tensors_in(list(self.slots[0].values())) if self.slots else []
        if len(self.slots) * sum(each.nbytes for each in written) < KEPT_BYTES:
            self.slots.append({n: map_tensors(blank, call.arguments[n]) for n in call.overwritten})
        return self.slots[len(self) % len(self.slots)]

    def __missing__(self, key: bytes) -> Call:
        slot, undeliver = self.next_slot(), self.delivered.clear
        arguments = self.replay.arguments(struct.unpack(f"{len(key) // 8}P", key))
        arguments |= {name: slot[name] for name in self.replay.call.overwritten}
        call = self.impl.bind(self.replay.call.operator, arguments, **self.keywords)
        self.first = self.first or arguments

        def call_and_keep() -> None:
            slot[""] = None  # its memory is then free for the new one, as in a plain loop
            slot[""] = call()
            undeliver()

        self[key] = self.arrays.recordable(call_and_keep)
        return self[key]

    def deliver(self, operands: int) -> None:
        """Of a sample's last call, which is on the first set. The harness refills what the call has
        updated, and what it has overwritten is spoilt here, so both are copied."""
        if self.delivered:
            return
        self.delivered.add(b"")
        call = self.replay.call
        self.replay.results = None
        copies = {name: map_tensors(torch.clone, self.first[name]) for name in call.changed}
        self.replay.results = reference.results_of(call, self.slots[0][""], self.first | copies)
        for tensor in tensors_in([self.first[name] for name in call.overwritten]):
            inputs.storage_of(tensor).view(torch.uint8).fill_(SPOILT)

    def release(self) -> None:
        self.slots, self.first, self.replay.filled, self.replay.results = [], {}, {}, None
        super().release()


def bind(operator: Any, arguments: Arguments) -> Call:
    return partial(operator, **arguments)


bridge.CASES["aten"] = Calls
KSWEEP_OPS = {"aten": Replay}
KSWEEP_IMPLS = [
    Implementation(
        *("aten", backend, "torch", bind, inspect.signature(bind)),
        name_kernels=kernels_of,
        refusals=REFUSALS,
    )
    for backend in ("cpu", "gpu")
]
