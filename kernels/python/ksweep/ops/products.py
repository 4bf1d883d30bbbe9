"""The products of a mixture of experts, and of a model in fp8.

Ranks read products.ini, which is what `start.py describe` prints for this file.
"""

import functools
import math
from typing import Any

import torch
from torch import Tensor

import ksweep
from ksweep.declaring import Call
from ksweep.defining import definitions

GOLDEN = (math.sqrt(5) - 1) / 2  # its multiples lie evenly, and in no order


def ends_of_groups(groups: int, m: int, uneven: bool) -> Tensor:
    """Uneven sizes follow an exponential distribution, and are the same in every run."""
    shares = [-math.log((i + 1) * GOLDEN % 1) if uneven else 1.0 for i in range(groups)]
    sums = torch.tensor(shares, dtype=torch.float64).cumsum(0)
    return (sums / sums[-1] * (groups * m)).round()


@ksweep.op(
    "groups*m k, groups n k, groups -> groups*m n",
    flops="2*groups*m*n*k",
    params={"uneven": False},
    dtypes=("bf16", "f16", "f32"),
    types={"ends": "int32"},
    weights=("w", "ends"),
    fill={"ends": ends_of_groups},
)
def grouped_matmul(x: Tensor, w: Tensor, ends: Tensor) -> Tensor:
    """each group of rows times its own weights, as in a mixture of experts; m is the mean size"""
    parts = x.tensor_split(ends[:-1].tolist())
    return torch.cat([part @ weights.T for part, weights in zip(parts, w, strict=True)])


def positive(values: Tensor) -> Tensor:
    return torch.exp2(values)


@ksweep.op(
    "m k, n k, ceil(k/block) m, ceil(n/block) 4*ceil(k/block/4) -> m n",
    flops="2*m*n*k",
    params={"block": 128},
    dtypes=("fp8",),
    types={"a_scales": "f32", "b_scales": "f32", "out": "bf16"},
    weights=("b", "b_scales"),
    fill={"a_scales": positive, "b_scales": positive},
)
def scaled_matmul(a: Tensor, b: Tensor, a_scales: Tensor, b_scales: Tensor, block: int) -> Tensor:
    """an fp8 product, with a scale for each block in a row of A, and each square block of B"""
    n, k = b.shape
    a_scales = a_scales.T.repeat_interleave(block, 1)[:, :k]
    b_scales = b_scales.repeat_interleave(block, 0).repeat_interleave(block, 1)[:n, :k]
    return (a.float() * a_scales) @ (b.float() * b_scales).T


def grouped_call(x: Tensor, w: Tensor, ends: Tensor, out: Tensor, **offer: Any) -> Call:
    if not hasattr(torch, "_grouped_mm"):
        raise ksweep.Unsupported("PyTorch has a grouped product from version 2.8 on")
    if any(extent * x.itemsize % 16 for extent in w.shape[1:]):
        raise ksweep.Unsupported("PyTorch needs n and k to be multiples of 16 bytes")
    return functools.partial(torch._grouped_mm, x, w.mT, ends)


def scaled_call(*operands: Tensor, block: int, **offer: Any) -> Call | None:
    """A CPU has no such kernel, and its users write the reference."""
    a, b, a_scales, b_scales, out = operands
    if a.is_cpu:
        return None
    if block != 128:
        raise ksweep.Unsupported("PyTorch has only blocks of 128")
    # PyTorch asks for strides without the padding, and passes only the address on to cuBLAS.
    blocks = len(a_scales)
    scales = a_scales.T, b_scales.as_strided((blocks, len(b_scales)), (1, blocks))
    return functools.partial(torch._scaled_mm, a, b.T, *scales, out_dtype=out.dtype)


definitions["grouped_matmul"].bind = grouped_call
definitions["scaled_matmul"].bind = scaled_call
