"""Ops in Python that need only NumPy."""

import time

import numpy as np

import ksweep
from ksweep import references


@ksweep.op("rows 2*hidden -> rows hidden", flops="4*rows*hidden", arrays="numpy")
def glu(x, hidden):
    """a gated unit"""
    return x[:, :hidden] / (1 + np.exp(-x[:, hidden:]))


@ksweep.implementation(glu, arrays="numpy", options={"fault": ["none", "element", "nothing"]})
def by_tanh(x, out, *, hidden, fault):
    if fault != "nothing":
        out[...] = x[:, :hidden] * (1 + np.tanh(x[:, hidden:] / 2)) / 2
    if fault == "element":
        out[3, 5] += 0.01


@ksweep.op(
    "vocab state, T -> T state, , T 3",
    params={"state": 8, "gain": 0.5, "order": ["up", "down"]},
    types={"ids": np.int64, "out2": bool},
    weights="table",
    fill={"ids": "vocab", "table": lambda values: values + 2},
    bytes="8*t + 8*t*state",
    arrays="numpy",
)
def lookup(table, ids, *, gain, order, T):
    assert len(ids) == T
    rows = np.log(table)[ids if order == "up" else ids[::-1]] * gain
    return rows, rows.sum(), rows[:, :3] > gain / 2


@ksweep.op("rows n -> rows n/2", arrays="numpy")
def in_place(x):
    x *= 2
    return x[:, ::2]


@ksweep.op("batch in -> batch 300", arrays="numpy")
def head(x):
    return x[:, :300]


@ksweep.op("rows n -> n rows", arrays="numpy")
def transpose(x):
    return x.T


@ksweep.implementation(transpose, arrays="numpy", returns=True)
def strided(x):
    return x.copy().T


@ksweep.op("rows n -> rows", types={"out": "int64"}, arrays="numpy")
def largest(x):
    return np.argmax(x, axis=1)


@ksweep.implementation(largest, arrays="numpy", returns=True, options={"shift": 0})
def last_of_ties(x, *, n, shift):
    return (n - 1 - x[:, ::-1].argmax(1) + shift) % n


@ksweep.op("rows n -> rows n, rows", types={"z": "complex", "out0": "complex"}, arrays="numpy")
def phases(z):
    return z.astype(np.complex64).conj() / abs(z), abs(z).sum(1)


@ksweep.implementation(phases, arrays="numpy", options={"error": 0.0})
def by_angle(z, out, sums, *, error):
    out[:], sums[:] = np.exp(-1j * np.angle(z)), abs(z).sum(1)
    out[2, 1] += 1j * error


@ksweep.op("n -> n", tolerance=0.01, arrays="numpy")
def loose(x):
    return 2 * x


@ksweep.implementation(loose, arrays="numpy", returns=True, options={"factor": 2.0})
def nearly(x, *, factor):
    return x * x.dtype.type(factor)


@ksweep.op("n -> n", arrays="numpy")
def root(x):
    return np.sqrt(x)


@ksweep.op("n -> n", arrays="numpy")
def dropout(x):
    return x * (np.random.rand(len(x)) < 0.99)


@ksweep.op("rows n -> rows n", params={"down": False}, arrays="numpy")
def tight(x, down):
    references.COPIES = 10**12  # as if memory were short
    return x.cumsum(0 if down else 1)


@ksweep.implementation(tight, arrays="numpy", options={"error": 0.0})
def summed(x, out, *, down, error):
    x.cumsum(0 if down else 1, out=out)
    out[5, 2] += error


@ksweep.op(
    "vocab hidden, tokens -> tokens hidden",
    arrays="numpy",
    weights=["table"],
    types={"ids": "int64"},
    fill={"ids": "vocab"},
)
def embedding(table, ids):
    return table[ids]


@ksweep.implementation(embedding, arrays="numpy")
def remembers(table, ids, out, *, state):
    if state.get("ids") != ids.tobytes():
        state["ids"], state["rows"] = ids.tobytes(), table[ids]
        time.sleep(1e-3)
    out[:] = state["rows"]
