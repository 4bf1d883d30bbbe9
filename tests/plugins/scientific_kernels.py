"""Kernels of the scientific ops in NumPy and SciPy, as a user's plugin would have them."""

import numpy as np
import scipy.linalg
import scipy.sparse

import ksweep


@ksweep.implementation("matmul", arrays="numpy")
def unaware(a, b, c):
    np.matmul(a.real, b.real, out=c)


@ksweep.implementation("matmul", arrays="numpy")
def aware(a, b, c, complex):
    np.matmul(a, b, out=c)


@ksweep.implementation("spmv", arrays="numpy", name="scipy", returns=True)
def spmv(starts, columns, values, x):
    return scipy.sparse.csr_array((values, columns, starts), (len(x), len(x))) @ x


@ksweep.implementation("solve", arrays="numpy", name="scipy", options={"error": 0.0})
def solve(a, b, x, error):
    x[:] = scipy.linalg.solve(a, b, overwrite_a=True, assume_a="gen")
    x[len(x) // 3] += error * abs(x).max()


@ksweep.implementation(
    "eigh", arrays="numpy", name="scipy", options={"driver": ["evd", "ev", "evr"], "error": 0.0}
)
def eigh(a, w, v, driver, error):
    w[:], v[:] = scipy.linalg.eigh(a, overwrite_a=True, driver=driver)
    v[len(v) // 3, len(v) // 2] += error


@ksweep.implementation("gather", arrays="numpy", options={"skipped": 0})
def chain(table, start, out, reads, skipped):
    place, total = start[0], 0
    for _ in range(reads - skipped):
        place = table[place]
        total += int(place)
    out[:] = place, total % 2**31
