"""Ops in Python, with references as people write them."""

import numpy_ops
import torch

import ksweep


@ksweep.op("rows 2*hidden -> rows hidden")
def gate(x):
    return torch.nn.functional.glu(x)


@ksweep.implementation(numpy_ops.glu, backend="gpu", returns=True)
def on_device(x):
    return gate(x)


@ksweep.op("rows hidden, hidden -> rows hidden, rows", weights=["w"], types={"out1": torch.float32})
def add_and_norm(x, w):
    """It changes its input, makes arrays on the CPU, and returns f32."""
    x += torch.arange(x.shape[1]).to(x.dtype) / x.shape[1]
    rstd = x.float().square().mean(-1).add(1e-6).rsqrt()
    return x.float() * rstd[:, None] * w, rstd


@ksweep.op("n -> n")
def doubled(x):
    return x.mul_(2)


@ksweep.op(
    "rows n, rows, rows n -> , rows n",
    types={"labels": "int64", "keep": "bool", "out1": "fp8"},
    fill={"labels": lambda rows, n: torch.randint(n, (rows,))},
)
def loss(logits, labels, keep):
    kept = (logits * keep).clamp(-448, 448)
    return torch.nn.functional.cross_entropy(kept, labels), kept.to(torch.float8_e4m3fn)
