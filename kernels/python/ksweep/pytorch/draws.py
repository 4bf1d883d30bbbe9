"""Lets the backend cuda record a call that draws random numbers.

PyTorch draws in a graph only if it records that graph itself. So it records each such call on
another stream, and the backend's graph gets a copy as a child.
"""

import ctypes
import functools
from ctypes import byref, c_int, c_size_t, c_void_p
from typing import Any

import torch

from ksweep.declaring import Call
from ksweep.pytorch.kernel_names import RELAXED_CAPTURE
from ksweep.pytorch.platforms import Platform

SET_DEPENDENCIES = 1


def drawn() -> int:
    """Rises with each draw on the GPU."""
    return int(torch.cuda.default_generators[torch.cuda.current_device()].get_offset())


@functools.cache
def driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def call_driver(name: str, *arguments: Any) -> None:
    if status := getattr(driver(), name)(*arguments):
        raise RuntimeError(f"{name} failed with CUDA error {status}")


def recording_on(stream: c_void_p) -> tuple[c_void_p, c_void_p, c_size_t]:
    """Its graph, the nodes that the next must follow, and their count."""
    found = c_void_p(), c_void_p(), c_size_t()
    call_driver("cuStreamGetCaptureInfo_v2", stream, byref(c_int()), None, *map(byref, found))
    return found


@functools.cache
def side() -> Platform:
    platform = Platform()
    platform.device = torch.device("cuda", torch.cuda.current_device())
    platform.stream = torch.cuda.Stream()
    return platform


class Recorder:
    """One case's. PyTorch's graphs own the seeds and temporaries that their copies use."""

    def __init__(self) -> None:
        self.platform, self.pool = side(), torch.cuda.graph_pool_handle()
        self.graphs: list[Any] = []

    def make(self, call: Call) -> None:
        if not torch.cuda.is_current_stream_capturing():
            call()
            return
        main = c_void_p(torch.cuda.current_stream().cuda_stream)

        def work() -> None:
            call()
            node, child = c_void_p(), recording_on(c_void_p(self.platform.stream.cuda_stream))[0]
            call_driver("cuGraphAddChildGraphNode", byref(node), *recording_on(main), child)
            last = byref(node), c_size_t(1), SET_DEPENDENCIES
            call_driver("cuStreamUpdateCaptureDependencies", main, *last)

        mode = c_int(RELAXED_CAPTURE)  # or the backend's recording would forbid PyTorch's
        call_driver("cuThreadExchangeStreamCaptureMode", byref(mode))
        try:
            with torch.cuda.stream(self.platform.stream):
                self.graphs.append(self.platform.capture(work, self.pool))
        finally:
            call_driver("cuThreadExchangeStreamCaptureMode", byref(mode))
