"""ksweep's buffers as tensors, and the state in which a kernel finds PyTorch."""

import contextlib
import dataclasses
import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from ksweep import abi
from ksweep.arrays import Arrays, host_bytes
from ksweep.declaring import Call
from ksweep.failures import Unavailable, Unsupported
from ksweep.pytorch import backend, compiling, draws
from ksweep.pytorch.contents import tensor_of


@dataclasses.dataclass
class ForeignBytes:
    address: int
    size: int

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return {
            "shape": (self.size,),
            "typestr": "|u1",
            "data": (self.address, False),
            "version": 2,
        }


def set_precision(dtype: str) -> None:
    """By default cuDNN computes f32 as tf32, and cuBLAS may sum 16-bit products in 16 bits. A build
    may ignore a switch, so each is read back."""
    is_tf32, matmul = dtype == "tf32", torch.backends.cuda.matmul
    switches: list[tuple[Any, str, bool]] = [
        (matmul, "allow_tf32", is_tf32),
        (torch.backends.cudnn, "allow_tf32", is_tf32),
        (matmul, "allow_fp16_reduced_precision_reduction", False),
        (matmul, "allow_bf16_reduced_precision_reduction", False),
    ]
    is_intel = torch.xpu.is_initialized()
    if torch.__version__ < "2.7":
        if is_tf32 and (is_intel or torch.version.hip):
            raise Unsupported("on AMD's and Intel's GPUs, tf32 needs PyTorch 2.7")
    elif is_intel:
        switches.append((torch.backends.mkldnn, "allow_tf32", is_tf32))
    for owner, name, wanted in switches:
        setattr(owner, name, wanted)
        if getattr(owner, name) != wanted:
            raise Unsupported(f"PyTorch does not take {name}={wanted}, which {dtype} needs")


class TorchArrays(Arrays):
    library = f"PyTorch {torch.__version__}"
    recorder: draws.Recorder | None = None

    def __init__(self, backend_name: str, operands: Sequence[abi.Operand], dtype: str) -> None:
        self.backend, self.dtype = backend_name, dtype
        if backend_name == "cuda" and not (torch.version.cuda and torch.cuda.is_available()):
            raise Unavailable(
                f"{self.library} cannot use this GPU; install a build for its driver's CUDA, or "
                "name another interpreter with --python"
            )
        if any(operand.is_complex and operand.type_name == "bf16" for operand in operands):
            raise Unsupported("PyTorch has no complex bf16")

    def bytes_of(self, operand: abi.Operand, address: int) -> torch.Tensor:
        if self.backend == "torch":
            return backend.opened().memory.bytes_at(address, operand.size_bytes)
        if self.backend == "cpu" or operand.on_host:
            return torch.frombuffer(host_bytes(address, operand.size_bytes), dtype=torch.uint8)
        return torch.as_tensor(ForeignBytes(address, operand.size_bytes), device="cuda")

    def view(self, operand: abi.Operand, address: int) -> torch.Tensor:
        """Detached, since torch.compile would try to make a view anew from its base."""
        tensor = tensor_of(operand, self.bytes_of(operand, address))
        tensor = tensor.view(torch.bool) if operand.type_name == "bool" else tensor
        return (torch.view_as_complex(tensor) if operand.is_complex else tensor).detach()

    def enter(self, stream: int | None) -> None:
        set_precision(self.dtype)
        if self.backend == "cuda":
            torch.cuda.set_stream(torch.cuda.ExternalStream(stream))
        elif self.backend == "torch":
            backend.opened().platform.take_stream()

    def first_call(self, call: Call) -> str:
        before = self.backend == "cuda" and draws.drawn()
        finding = compiling.first_call(call)
        if self.backend == "cuda" and draws.drawn() != before:
            self.recorder = draws.Recorder()
        return finding

    def recordable(self, call: Call) -> Call:
        return functools.partial(self.recorder.make, call) if self.recorder else call

    @contextlib.contextmanager
    def hold_temporaries(self) -> Iterator[None]:
        """The backend cuda records a graph without PyTorch's knowledge, and each replay writes to
        the temporaries of the recorded calls. A pool of their own keeps that memory from others,
        and from empty_cache(). The backend torch has PyTorch record, which does the same."""
        if self.backend != "cuda":
            yield
            return
        torch.cuda.empty_cache()
        pool = torch.cuda.MemPool()
        with torch.cuda.use_mem_pool(pool):
            yield
        self.recorder = None
        del pool
        torch.cuda.empty_cache()

    def is_row_major(self, result: torch.Tensor) -> bool:
        return bool(result.is_contiguous() and not result.is_conj())

    def move(self, result: torch.Tensor, out: torch.Tensor) -> None:
        out.copy_(result)
        result.fill_(math.nan if result.is_floating_point() or result.is_complex() else 127)
