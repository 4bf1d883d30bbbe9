"""The part of an op that runs in Python, as a ks_op. A process has one case in hand at a time."""

import ctypes
import dataclasses
from collections.abc import Callable
from typing import Any

from ksweep import abi, failures
from ksweep.bridge import read_values


@dataclasses.dataclass
class Device:
    backend: abi.Backend
    handle: int
    stream: int | None

    def call(self, name: str, *arguments: Any) -> None:
        """A function of the backend that takes the device first and a message last."""
        why = abi.Message()
        status = getattr(self.backend, name)(self.handle, *arguments, ctypes.addressof(why))
        if status:
            raise (MemoryError if status == abi.Status.OOM else RuntimeError)(why.text.decode())

    def copy(self, to: int | None, source: int | None, size: int) -> None:
        self.call("copy", to, source, size)
        if self.backend.sync:
            self.call("sync")


class OpCase:
    """A file names a subclass for each of its ops in KSWEEP_OPS. Addresses are the device's."""

    path = ""  # of the file whose lines an error should name

    def __init__(self, task: abi.Task, device: Device, op: abi.Op) -> None:
        self.operands, problem = task.work.contents.listed(), task.problem.contents
        self.device, self.backend = device, device.backend.name.decode()
        self.params = read_values(op.params, problem.params)
        self.dtype = abi.DTYPES[problem.dtype]

    def refine(self, index: int, address: int) -> None:
        """See ks_op.refine."""

    def harden(self, call: int) -> bool:
        return False

    def check(self, job: abi.Check) -> None:
        """Completes the job's comparisons, or raises Wrong; see ks_op.python."""
        raise NotImplementedError


def export(make: Callable[[abi.Task, Device, abi.Op], OpCase], op: abi.Op) -> abi.Op:
    case: Any = None

    def guarded(why: abi.Message, function: Callable[[], None]) -> int:
        try:
            function()
        except BaseException as error:
            return failures.report(error, why, case.path if case else "")
        return abi.Status.OK

    def begin(address: int, backend: int, handle: int, stream: int | None) -> int:
        def start() -> None:
            nonlocal case
            case = None
            case = make(task, Device(abi.Backend.from_address(backend), handle, stream), op)

        task = abi.Task.from_address(address)
        return guarded(task.why, start)

    def refine(task: int, index: int, buffer: int) -> int:
        return guarded(abi.Task.from_address(task).why, lambda: case.refine(index, buffer))

    def check(address: int) -> int:
        job = abi.Check.from_address(address)
        return guarded(job.why, lambda: case.check(job))

    hooks = abi.Op(name=op.name)
    abi.set_callbacks(hooks, begin=begin, refine=refine, check=check)
    abi.set_callbacks(hooks, harden=lambda problem, work, call: case.harden(call))
    return hooks
