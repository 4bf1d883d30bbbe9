"""All that differs between the kinds of device that PyTorch drives."""

import contextlib
import functools
import math
import os
import platform
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from ksweep.failures import Unavailable, Unsupported
from ksweep.pytorch import identity

Work = Callable[[], None]

# PyTorch tells only the size of L2. Behind its 4 MiB an MI300X has 256 MiB more, and the L2 of
# Intel's Max 1550 has 204 MiB a stack.
UNTOLD_CACHE_BYTES = 256 << 20


class Platform:
    """An NVIDIA or AMD GPU, both of which PyTorch drives through torch.cuda."""

    kind = "cuda"

    def __init__(self) -> None:
        self.api: Any = getattr(torch, self.kind)
        self.device = torch.device(self.kind)
        self.synchronize: Work
        self.abandoned: list[Any] = []

    def count(self) -> int:
        return int(self.api.device_count())

    def placed_uuid(self, index: int) -> str:
        cards = [self.api.get_device_properties(each) for each in range(self.count())]
        return identity.placed_uuid(cards, index)

    def facts(self, index: int) -> dict[str, Any]:
        """By their names in ks_device. On NVIDIA, they agree with those of the backend cuda."""
        card = self.api.get_device_properties(index)
        uuid = self.placed_uuid(index) if torch.version.hip else card.uuid
        facts = {
            "model": identity.amd_model(card) if torch.version.hip else card.name,
            "uuid": f"{'MIG' if 'MIG' in card.name else 'GPU'}-{uuid}",
            "pci": identity.pci_of(card),
            "cores": card.multi_processor_count,
            "memory_bytes": card.total_memory,
            "clock_mhz": 1e-3 * getattr(card, "clock_rate", math.nan),
            "memory_clock_mhz": 1e-3 * getattr(card, "memory_clock_rate", math.nan),
        }
        with contextlib.suppress(OSError):
            driver = "amdgpu" if torch.version.hip else "nvidia"
            facts["driver"] = Path(f"/sys/module/{driver}/version").read_text().strip()
        return facts

    def open(self, index: int) -> int:
        """Returns the stream's handle."""
        self.device = torch.device(self.kind, index)
        self.api.set_device(index)
        self.synchronize = functools.partial(torch.accelerator.synchronize, index)
        self.stream = self.api.Stream()
        self.take_stream()
        return int(self.stream.cuda_stream if self.kind == "cuda" else self.stream.sycl_queue)

    def take_stream(self) -> None:
        self.api.set_stream(self.stream)

    def cache_bytes(self) -> int:
        told = int(self.api.get_device_properties(self.device).L2_cache_size)
        return max(told, UNTOLD_CACHE_BYTES) if torch.version.hip else told

    def has_type(self, name: str) -> bool:
        """Whether the device has arithmetic for it."""
        if torch.version.hip:
            family = self.api.get_device_properties(self.device).gcnArchName
            if name == "tf32":
                return bool(family.startswith(("gfx94", "gfx95")))
            return name != "fp8" or not family.startswith(("gfx90", "gfx10", "gfx11"))
        least = {"fp8": (8, 9), "tf32": (8, 0), "bf16": (8, 0)}.get(name, (0, 0))
        return bool(self.api.get_device_capability(self.device) >= least)

    def free_bytes(self) -> int:
        idle = self.api.memory_reserved() - self.api.memory_allocated()
        return int(self.api.mem_get_info()[0] + idle)

    def trim(self) -> None:
        """After each case. The pools of its dead graphs would push the next one's results
        elsewhere, and that moves the time of PyTorch's layer norm by a tenth."""
        self.api.empty_cache()

    def event(self) -> Any:
        return self.api.Event(enable_timing=True)

    def spin(self, ticks: int) -> None:
        """Queues a kernel that watches the device's clock."""
        if not hasattr(self.api, "_sleep"):
            raise Unsupported("PyTorch has no kernel that waits on this device")
        self.api._sleep(ticks)

    def begin_graph(self, pool: Any = None) -> Any:
        graph = self.api.CUDAGraph()
        self.pool = pool or self.api.graph_pool_handle()
        graph.capture_begin(self.pool, capture_error_mode="thread_local")
        return graph

    def abandon(self, graph: Any) -> None:
        """Where the driver has refused a recording, PyTorch's allocators and generator go on as if
        it lasted, and keep a pointer to the graph. A sound recording resets the generator."""
        self.abandoned.append(graph)
        for step in "endAllocateCurrentStreamToPool", "endAllocateToPool", "releasePool":
            with contextlib.suppress(AttributeError, RuntimeError):  # the first is an older name
                getattr(torch._C, f"_{self.kind}_{step}")(self.device.index, self.pool)
        scalar, sound = torch.empty(1, device=self.device), self.begin_graph()
        scalar.zero_()
        sound.capture_end()

    def end_graph(self, graph: Any) -> None:
        try:
            graph.capture_end()
        except RuntimeError:
            self.abandon(graph)
            raise

    def capture(self, work: Work, pool: Any = None) -> Work:
        """Records without running, and gives what replays it. Graphs may share a memory pool."""
        graph = self.begin_graph(pool)
        try:
            work()
        except BaseException:
            with contextlib.suppress(RuntimeError):  # it would hide the cause
                self.end_graph(graph)
            raise
        self.end_graph(graph)
        replay: Work = graph.replay
        return replay


class Intel(Platform):
    kind = "xpu"

    def facts(self, index: int) -> dict[str, Any]:
        card = self.api.get_device_properties(index)
        return {
            "model": card.name,
            "uuid": f"XPU-{self.placed_uuid(index)}",
            "cores": card.gpu_subslice_count,
            "memory_bytes": card.total_memory,
            "driver": card.driver_version,
        }

    def cache_bytes(self) -> int:
        return UNTOLD_CACHE_BYTES

    def has_type(self, name: str) -> bool:
        card = self.api.get_device_properties(self.device)
        has_tf32 = card.has_subgroup_matrix_multiply_accumulate_tensor_float32
        return bool({"f64": card.has_fp64, "tf32": has_tf32, "fp8": False}.get(name, True))

    def begin_graph(self, pool: Any = None) -> Any:
        if not hasattr(self.api, "XPUGraph"):
            raise Unsupported("on Intel's GPUs, timer=device needs PyTorch 2.11")
        graph = self.api.XPUGraph()
        graph.capture_begin()
        return graph


class HostEvent:
    def record(self) -> None:
        self.time_s = time.perf_counter()

    def synchronize(self) -> None:
        pass

    def elapsed_time(self, end: "HostEvent") -> float:
        return 1e3 * (end.time_s - self.time_s)


class Host(Platform):
    """PyTorch's CPU device in a GPU's place, to test the backend where there is none."""

    kind = "cpu"

    def __init__(self) -> None:
        super().__init__()
        self.synchronize = torch.cpu.synchronize

    def facts(self, index: int) -> dict[str, Any]:
        return {"model": "PyTorch's CPU device (for tests)", "uuid": f"TORCH-{platform.node()}"}

    def open(self, index: int) -> int:
        return 0

    def take_stream(self) -> None:
        pass

    def cache_bytes(self) -> int:
        return 1 << 20

    def has_type(self, name: str) -> bool:
        return name not in ("fp8", "tf32")

    def free_bytes(self) -> int:
        return 256 << 20

    def trim(self) -> None:
        pass

    def event(self) -> Any:
        return HostEvent()

    def spin(self, ticks: int) -> None:
        until_ns = time.perf_counter_ns() + ticks
        while time.perf_counter_ns() < until_ns:
            pass

    def capture(self, work: Work, pool: Any = None) -> Work:
        return work


def find() -> Platform:
    if not hasattr(torch, "accelerator"):
        raise Unavailable(f"this is PyTorch {torch.__version__}, and the backend needs 2.6")
    if os.environ.get("KSWEEP_TORCH_DEVICE") == "cpu":
        return Host()
    for kind in (Platform, Intel):
        if getattr(torch, kind.kind).is_available():
            return kind()
    raise Unavailable(
        f"PyTorch {torch.__version__} finds no GPU; install its build for the GPU's maker, or name "
        "another interpreter with --python"
    )
