"""A new op, and a Triton kernel for it beside eager and compiled PyTorch:

ksweep run --plugin swiglu.py op=swiglu rows=4096 hidden=14336 dtype=bf16 backend=gpu \
    timer=device impl=all opt.block=1024,4096
"""

import torch
import triton
import triton.language as tl

import ksweep


@ksweep.op("rows hidden, rows hidden -> rows hidden", flops="4*rows*hidden")
def swiglu(gate, up):
    return torch.nn.functional.silu(gate) * up


@triton.jit
def kernel(gate, up, out, count, BLOCK: tl.constexpr):
    at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    g = tl.load(gate + at, at < count).to(tl.float32)
    tl.store(out + at, g * tl.sigmoid(g) * tl.load(up + at, at < count), at < count)


@ksweep.implementation(swiglu, backend="gpu", options={"block": 2048})
def fused(gate, up, out, *, block):
    kernel[(triton.cdiv(out.numel(), block),)](gate, up, out, out.numel(), block)
