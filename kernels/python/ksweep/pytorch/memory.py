"""The backend's buffers. The harness knows them by address, and PyTorch as tensors."""

import bisect
import collections

import torch

from ksweep import abi
from ksweep.pytorch.platforms import Platform

PAGE_BYTES = 2 << 20


class Memory:
    """Until the case ends, a freed buffer serves only requests of its own kind and size."""

    def __init__(self, platform: Platform) -> None:
        self.platform = platform
        self.starts: list[int] = []  # sorted
        self.blocks: dict[int, torch.Tensor] = {}
        self.idle: dict[tuple[int, int], list[int]] = collections.defaultdict(list)
        self.views: dict[tuple[int, int], torch.Tensor] = {}
        self.in_use = 0

    def grow(self, kind: int, size: int) -> int:
        """Alignment moves a small GEMM's time. So, as on the backend cuda, data starts on a
        multiple of the largest power of two that it holds, up to a page."""
        on_device = kind == abi.Memory.DEVICE_MEMORY
        held = min(size - 2 * abi.GUARD_BYTES, PAGE_BYTES) if on_device else 0
        unit = 1 << (max(held, abi.ALIGNMENT).bit_length() - 1)
        if size + unit >= 2**62:
            raise MemoryError(f"no device has {size} bytes")
        whole = torch.empty(
            size + unit,
            dtype=torch.uint8,
            device=self.platform.device if on_device else "cpu",
            pin_memory=kind == abi.Memory.PINNED_MEMORY and self.platform.device.type != "cpu",
        )
        offset = -(whole.data_ptr() + abi.GUARD_BYTES) % unit
        start: int = whole.data_ptr() + offset
        self.blocks[start] = whole[offset : offset + size]
        bisect.insort(self.starts, start)
        return start

    def alloc(self, kind: int, size: int) -> int:
        idle = self.idle[kind, size]
        start = idle.pop() if idle else self.grow(kind, size)
        self.in_use += 1
        return start

    def free(self, kind: int, start: int) -> None:
        self.idle[kind, self.blocks[start].numel()].append(start)
        self.in_use -= 1
        if self.in_use == 0:
            for each in (self.starts, self.blocks, self.idle, self.views):
                each.clear()
            self.platform.trim()

    def bytes_at(self, address: int, size: int) -> torch.Tensor:
        view = self.views.get((address, size))
        if view is None:
            start = self.starts[bisect.bisect(self.starts, address) - 1]
            view = self.views[address, size] = self.blocks[start].narrow(0, address - start, size)
        return view
