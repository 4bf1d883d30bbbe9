"""How a kernel sees ksweep's buffers."""

import contextlib
import ctypes
from collections.abc import Sequence
from typing import Any

from ksweep import abi
from ksweep.declaring import Call
from ksweep.failures import Unsupported


def host_bytes(address: int, size: int) -> Any:
    return (ctypes.c_char * size).from_address(address)


class Arrays:
    """One case's, in NumPy; PyTorch's are a subclass. Making it raises Unsupported for a type that
    the library lacks."""

    def __init__(self, operands: Sequence[abi.Operand]) -> None:
        import numpy

        self.numpy = numpy
        self.library = f"NumPy {numpy.__version__}"
        for operand in operands:
            name = abi.array_type(operand.type_name, operand.is_complex)
            if name not in numpy.sctypeDict or operand.type_name == "tf32":
                kind = "complex " if operand.is_complex else ""
                raise Unsupported(f"NumPy has no {kind}{operand.type_name}")

    def view(self, operand: abi.Operand, address: int) -> Any:
        """Without a copy."""
        axes = operand.axes - operand.is_complex
        return self.numpy.ndarray(
            operand.dims[:axes],
            abi.array_type(operand.type_name, operand.is_complex),
            host_bytes(address, operand.size_bytes),
            strides=[stride * operand.scalar_bytes for stride in operand.strides[:axes]],
        )

    def enter(self, stream: int | None) -> None:
        """Before the first call."""

    def first_call(self, call: Call) -> str:
        """Makes it, and gives what the row's reader must know of it."""
        call()
        return ""

    def recordable(self, call: Call) -> Call:
        """In a form that the backend can record, by what the first call has shown."""
        return call

    def hold_temporaries(self) -> contextlib.AbstractContextManager[None]:
        """From the first call's end to the case's."""
        return contextlib.nullcontext()

    def is_row_major(self, result: Any) -> bool:
        return bool(result.flags.c_contiguous)

    def move(self, result: Any, out: Any) -> None:
        """Copies, and spoils the result, so that it cannot pass a second check unwritten."""
        out[...] = result
        if isinstance(result, self.numpy.ndarray):  # and no mere number
            result[...] = self.numpy.nan if result.dtype.kind in "fc" else 127
