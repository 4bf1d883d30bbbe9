"""The problem of a results row on PyTorch, and the ways in which people time that."""

import functools
import statistics
import time
from collections.abc import Callable
from typing import Any

import torch

Call = Callable[[], object]

TYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}
SAMPLES = 15
REST_PER_WORK = 2  # as ksweep's load=burst
GATE_CYCLES = 100_000  # holds the GPU back while the host queues a sample

torch.backends.cudnn.benchmark = True
torch.backends.cudnn.allow_tf32 = False


def uniform(dtype: str, *shape: int) -> torch.Tensor:
    return torch.empty(shape, dtype=TYPES[dtype], device="cuda").uniform_(-1, 1)


def matmul(row: Any) -> Call:
    a = uniform(row.dtype, row.k, row.m).T if row.trans_a else uniform(row.dtype, row.m, row.k)
    b = uniform(row.dtype, row.n, row.k).T if row.trans_b else uniform(row.dtype, row.k, row.n)
    c = a.new_empty(row.m, row.n)
    return lambda: torch.mm(a, b, out=c)


def conv2d(row: Any) -> Call:
    layout = torch.channels_last if row.layout == "nhwc" else torch.contiguous_format
    depth = row.in_channels // row.groups
    x = uniform(row.dtype, row.batch, row.in_channels, row.height, row.width)
    w = uniform(row.dtype, row.out_channels, depth, row.kernel_h, row.kernel_w)
    return functools.partial(
        torch.nn.functional.conv2d,
        x.to(memory_format=layout),
        w.to(memory_format=layout),
        uniform(row.dtype, row.out_channels) if row.bias else None,
        stride=(row.stride_h, row.stride_w),
        padding=(row.pad_h, row.pad_w),
        dilation=(row.dilation_h, row.dilation_w),
        groups=row.groups,
    )


def fft(row: Any) -> Call:
    signal = torch.view_as_complex(uniform(row.dtype, row.batch, row.n, 2))
    return lambda: torch.fft.fft(signal)


def layer_norm(row: Any) -> Call:
    x, scale = uniform(row.dtype, row.rows, row.hidden), uniform(row.dtype, row.hidden)
    return lambda: torch.nn.functional.layer_norm(x, scale.shape, scale, scale)


def call_of(row: Any) -> Call:
    return {each.__name__: each for each in (matmul, conv2d, fft, layer_norm)}[row.op](row)


def between_events_s(call: Call) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    call()
    end.record()
    end.synchronize()
    return 1e-3 * float(start.elapsed_time(end))


def eigh_s(n: int) -> float:
    """Between events, since no graph holds it."""
    matrix = torch.empty(n, n, dtype=torch.float64, device="cuda").uniform_(-1, 1).mT
    call = functools.partial(torch.linalg.eigh, matrix)
    return statistics.median([between_events_s(call) for _ in range(6)][1:])


def replay_s(call: Call, calls: int) -> float:
    """The median time of a graph of so many calls, with rests between the replays."""
    call()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(calls):
            call()
    samples_s = []
    for _ in range(1 + SAMPLES):
        torch.cuda._sleep(GATE_CYCLES)
        samples_s.append(between_events_s(graph.replay))
        time.sleep(REST_PER_WORK * samples_s[-1])
    return statistics.median(samples_s[1:])


def empty_kernel() -> None:
    torch.cuda._sleep(0)


@functools.cache
def replay_overhead_s() -> float:
    """What the events and the graph's launch add to a replay: the time of no calls."""
    return 2 * replay_s(empty_kernel, 16) - replay_s(empty_kernel, 32)


def graph_timed_s(row: Any, call: Call | None = None) -> float:
    """Seconds per call, paced as ksweep paced this row, and with the launch cost removed too."""
    calls = int(row.calls_per_sample)
    return (replay_s(call or call_of(row), calls) - replay_overhead_s()) / calls
