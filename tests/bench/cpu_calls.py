"""The peers' side of cpu_peers.py: for a shape, the call that their users would write.
Types are f32 unless the shape has a dtype.

A peer is imported only where it is timed, so that no two thread pools share a process.
"""

from collections.abc import Callable
from functools import partial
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


class Consuming:
    """A call that overwrites its matrix. `refill` comes before each, untimed."""

    def __init__(self, function: Callable[[Any], object], matrix: Any) -> None:
        self.function, self.original, self.matrix = (
            function,
            matrix,
            matrix.copy(order="F"),
        )

    def refill(self) -> None:
        self.matrix[...] = self.original

    def __call__(self) -> object:
        return self.function(self.matrix)


def column_major(rows: int, columns: int, dtype: str, complex: int) -> Any:
    parts = uniform(columns, rows * (1 + complex)).astype(f"float{dtype[1:]}")
    return (parts.view(np.result_type(parts, 1j)) if complex else parts).T


def scipy_gemm(threads: int, m: int, n: int, k: int, trans_b: int = 0, **kind: Any) -> Call:
    """The transposed product, which has the same layout in memory as ksweep's."""
    from scipy.linalg import get_blas_funcs

    a, c = column_major(k, m, **kind), column_major(n, m, **kind)
    b = column_major(*((k, n) if trans_b else (n, k)), **kind)
    gemm = get_blas_funcs("gemm", (a,))
    return lambda: gemm(1, b, a, c=c, trans_a=trans_b, overwrite_c=True)


def scipy_solve(threads: int, n: int, **kind: Any) -> Call:
    from scipy.linalg import lu_factor, lu_solve

    b = column_major(n, 1, **kind)

    def solve(a: Any) -> object:
        return lu_solve(lu_factor(a, overwrite_a=True, check_finite=False), b, check_finite=False)

    return Consuming(solve, column_major(n, n, **kind))


def scipy_eigh(threads: int, n: int, driver: str, **kind: Any) -> Call:
    from scipy.linalg import eigh

    call = partial(eigh, overwrite_a=True, check_finite=False, driver=driver)
    return Consuming(call, column_major(n, n, **kind))


def scipy_spmv(threads: int, rows: int, per_row: int, pattern: str, dtype: str) -> Call:
    """On ksweep's own matrix."""
    from scipy.sparse import csr_array

    from op_probe import Probe

    probe = Probe("spmv", dtype, rows=rows, per_row=per_row, pattern=pattern)
    starts, columns, values, x = probe.input_buffers()
    matrix = csr_array((values, columns, starts), (rows, rows))
    return lambda: matrix @ x


CALLS: dict[tuple[str, str], Callable[..., Call]] = {
    ("numpy", "matmul"): numpy_matmul,
    ("torch", "matmul"): torch_matmul,
    ("torch", "conv2d"): torch_conv2d,
    ("scipy", "fft"): scipy_fft,
    ("torch", "fft"): torch_fft,
    ("torch", "layer_norm"): torch_layer_norm,
    ("scipy", "complex matmul"): scipy_gemm,
    ("scipy", "solve"): scipy_solve,
    ("scipy.evd", "eigh"): partial(scipy_eigh, driver="evd"),
    ("scipy.evr", "eigh"): partial(scipy_eigh, driver="evr"),
    ("scipy", "spmv"): scipy_spmv,
    ("numpy", "copy"): numpy_copy,
    ("torch", "copy"): torch_copy,
}
