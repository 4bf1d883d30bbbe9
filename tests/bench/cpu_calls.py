"""The peers' side of cpu_peers.py: for a shape, the call that their users would write, in f32.

A peer is imported only where it is timed, so that no two thread pools share a process.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

Call = Callable[[], object]


def uniform(*shape: int) -> Any:
    return np.random.default_rng(1).random(shape, np.float32) * 2 - 1


def start_torch(threads: int) -> Any:
    import torch

    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    return torch


def matrices(m: int, n: int, k: int, batch: int = 1, trans_a: int = 0, trans_b: int = 0) -> Any:
    many = (batch,) if batch > 1 else ()
    a = uniform(*many, k, m).swapaxes(-1, -2) if trans_a else uniform(*many, m, k)
    b = uniform(*many, n, k).swapaxes(-1, -2) if trans_b else uniform(*many, k, n)
    return a, b, uniform(*many, m, n)


def numpy_matmul(threads: int, **shape: int) -> Call:
    a, b, c = matrices(**shape)
    return lambda: np.matmul(a, b, out=c)


def torch_matmul(threads: int, **shape: int) -> Call:
    torch = start_torch(threads)
    a, b, c = map(torch.from_numpy, matrices(**shape))
    return lambda: torch.matmul(a, b, out=c)


def torch_conv2d(threads: int, layout: str, **s: int) -> Call:
    torch = start_torch(threads)
    order = torch.channels_last if layout == "nhwc" else torch.contiguous_format
    x = uniform(s["batch"], s["in_channels"], s["size"], s["size"])
    w = uniform(s["out_channels"], s["in_channels"], s["kernel"], s["kernel"])
    x, w = (torch.from_numpy(each).contiguous(memory_format=order) for each in (x, w))
    return lambda: torch.conv2d(x, w, None, s["stride"], s["pad"])


def signals(n: int, n2: int = 1, n3: int = 1, batch: int = 1, kind: str = "c2c") -> Any:
    extents = [n, *(extent for extent in (n2, n3) if extent > 1)]
    x = uniform(batch, *extents)
    return (x + 1j * x[..., ::-1] if kind == "c2c" else x), tuple(range(1, x.ndim))


def scipy_fft(threads: int, **shape: Any) -> Call:
    import scipy.fft

    x, axes = signals(**shape)
    if len(axes) > 1:
        return lambda: scipy.fft.fftn(x, axes=axes, workers=threads)
    transform = scipy.fft.fft if np.iscomplexobj(x) else scipy.fft.rfft
    return lambda: transform(x, workers=threads)


def torch_fft(threads: int, **shape: Any) -> Call:
    torch = start_torch(threads)
    array, axes = signals(**shape)
    x = torch.from_numpy(array)
    transform = torch.fft.fftn if x.is_complex() else torch.fft.rfftn
    return lambda: transform(x, dim=axes)


def torch_layer_norm(threads: int, rows: int, hidden: int) -> Call:
    torch = start_torch(threads)
    x, scale, shift = map(torch.from_numpy, (uniform(rows, hidden), *uniform(2, hidden)))
    return lambda: torch.nn.functional.layer_norm(x, (hidden,), scale, shift)


def numpy_copy(threads: int, bytes: int) -> Call:
    source, destination = uniform(2, bytes // 4)
    return lambda: np.copyto(destination, source)


def torch_copy(threads: int, bytes: int) -> Call:
    source, destination = map(start_torch(threads).from_numpy, uniform(2, bytes // 4))
    return lambda: destination.copy_(source)


CALLS: dict[tuple[str, str], Callable[..., Call]] = {
    ("numpy", "matmul"): numpy_matmul,
    ("torch", "matmul"): torch_matmul,
    ("torch", "conv2d"): torch_conv2d,
    ("scipy", "fft"): scipy_fft,
    ("torch", "fft"): torch_fft,
    ("torch", "layer_norm"): torch_layer_norm,
    ("numpy", "copy"): numpy_copy,
    ("torch", "copy"): torch_copy,
}
