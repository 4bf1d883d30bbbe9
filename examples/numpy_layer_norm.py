"""A NumPy kernel beside ksweep's own:

ksweep run --plugin numpy_layer_norm.py op=layer_norm rows=256 hidden=1024 impl=simd,numpy --by impl
"""

import numpy as np

import ksweep


@ksweep.implementation("layer_norm", name="numpy", arrays="numpy", options={"rows_at_once": 64})
def layer_norm(x, scale, shift, y, *, rows_at_once):
    """NumPy, on blocks of rows that stay in the cache"""
    if x.dtype == np.float16:
        raise ksweep.Unsupported("it would sum in f16")
    for first in range(0, len(x), rows_at_once):
        rows, out = x[first : first + rows_at_once], y[first : first + rows_at_once]
        np.subtract(rows, rows.mean(1, keepdims=True), out=out)
        out /= np.sqrt(np.square(out).mean(1, keepdims=True) + 1e-5)
        out *= scale
        out += shift
