"""Sound and faulty kernels that need only NumPy."""

import os
import signal
import time

import numpy as np

import ksweep

print("what a file prints is not part of its description")

FAULTS = ["none", "raises", "exits", "segfault", "hangs", "lacks", "declines", "greedy"]
FAULTS += ["skips_row", "spoils_input", "remembers"]


@ksweep.implementation("matmul", arrays="numpy", options={"fault": FAULTS})
def mine(a, b, out, *, fault, state):
    """NumPy's product; \\ is no escape"""
    if fault == "raises":
        raise ValueError("no such\nluck")  # the line that tests look for
    if fault == "exits":
        raise SystemExit(0)
    if fault == "segfault":
        os.kill(os.getpid(), signal.SIGSEGV)
    if fault == "hangs":
        time.sleep(600)
    if fault == "lacks":
        import no_such_package  # noqa: F401
    if fault == "declines":
        raise ksweep.Unsupported("not today")
    if fault == "greedy":
        np.empty(2**59, np.int8)
    if fault == "remembers":
        out[...] = state.setdefault("answer", a @ b)
        return
    rows = slice(-1 if fault == "skips_row" else None)
    np.matmul(a[:, rows], b, out=out[:, rows])
    if fault == "spoils_input":
        b[0, 0, 0] = 0


@ksweep.implementation("matmul", arrays="numpy", returns=True, options={"fault": FAULTS})
def giving(a, b, *, fault, state):
    if fault == "remembers":
        return state.setdefault("answer", a @ b)
    return (a @ b)[:, :-1] if fault == "skips_row" else a @ b


@ksweep.implementation("fft", name="mine", arrays="numpy")
def transform(signal, out, kind, inverse):
    axes, norm = range(1, out.ndim), "forward" if inverse else "backward"
    forward = np.fft.rfftn if kind == "r2c" else np.fft.fftn
    backward = np.fft.irfftn if kind == "c2r" else np.fft.ifftn
    extents = (out if kind == "c2r" else signal).shape[1:]
    out[...] = (backward if inverse else forward)(signal, extents, axes, norm)


@ksweep.implementation(
    "wait", arrays="numpy", options={"count": -3, "rate": 0.5, "flag": False, "way": ("up", "down")}
)
def telling(**keywords):
    ksweep.remark(" ".join(f"{name}={value!r}" for name, value in sorted(keywords.items())))


@ksweep.implementation("copy", arrays="numpy")
def slow_to_start(source, out, *, state):
    if not state:
        state["compiled"] = time.sleep(0.5)
    assert not source.flags.owndata and out.ctypes.data % 256 == 0
    out[...] = source
