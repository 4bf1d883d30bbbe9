"""The plugin of python_ops.py: the example's SwiGLU, and two more ops with a Triton kernel each."""

import functools
import sys
from pathlib import Path

import torch
import triton
import triton.language as tl

import ksweep

sys.path.append(str(Path(__file__).resolve().parents[2] / "examples"))

import swiglu


@ksweep.op("rows n -> rows n", flops="5*rows*n")
def softmax(x):
    return x.softmax(-1)


@triton.jit
def softmax_of_row(x, out, n, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    at = tl.program_id(0) * n + columns
    row = tl.load(x + at, columns < n, other=-float("inf")).to(tl.float32)
    terms = tl.exp(row - tl.max(row))
    tl.store(out + at, terms / tl.sum(terms), columns < n)


@ksweep.implementation(softmax, backend="gpu", name="fused")
def fused_softmax(x, out):
    softmax_of_row[(len(x),)](x, out, x.shape[1], triton.next_power_of_2(x.shape[1]), num_warps=8)


@ksweep.op(
    "seq heads head_dim, seq head_dim/2, seq head_dim/2 -> seq heads head_dim",
    flops="3*seq*heads*head_dim",
    weights=("cos", "sin"),
)
def rope(x, cos, sin):
    (a, b), cos, sin = x.chunk(2, -1), cos[:, None], sin[:, None]
    return torch.cat([a * cos - b * sin, a * sin + b * cos], -1)


@triton.jit
def rope_of_token(x, cos, sin, out, HEADS: tl.constexpr, HALF: tl.constexpr):
    columns = tl.arange(0, HALF)[None, :]
    at = (tl.program_id(0) * HEADS + tl.arange(0, HEADS)[:, None]) * 2 * HALF + columns
    c = tl.load(cos + tl.program_id(0) * HALF + columns).to(tl.float32)
    s = tl.load(sin + tl.program_id(0) * HALF + columns).to(tl.float32)
    a, b = tl.load(x + at), tl.load(x + at + HALF)
    tl.store(out + at, a * c - b * s)
    tl.store(out + at + HALF, a * s + b * c)


@ksweep.implementation(rope, backend="gpu", name="fused")
def fused_rope(x, cos, sin, out):
    rope_of_token[(len(x),)](x, cos, sin, out, x.shape[1], cos.shape[1])


KERNELS = {
    "swiglu": functools.partial(swiglu.fused, block=2048),
    "softmax": fused_softmax,
    "rope": fused_rope,
}
