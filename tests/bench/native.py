#!/usr/bin/env python3
"""Times ksweep's own CUDA kernels beside cuFFT and a device-to-device copy, in one run.

Needs a GPU. Prints each ratio beside its target, and exits 1 if one is missed.
"""

import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import harness

SMALL_FFT_TARGET = 1.0
LARGE_FFT_TARGET = 0.95
LAYER_NORM_TARGET = 0.92


def measure():
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "native.h5"
        harness.ksweep("run", Path(__file__).with_suffix(".yaml"), "--strict", "-o", out)
        return harness.read(out)


def report(label, ratio, target=None):
    met = target is None or ratio >= target
    verdict = "" if target is None else f"  target {target:.2f}  {'met' if met else 'MISSED'}"
    print(f"  {label:<52} {ratio:5.3f}{verdict}")
    return met


def fft_times_us(rows, sweep):
    cases = rows[rows.sweep == sweep]
    return cases.pivot(index=["n", "batch"], columns="impl", values="median_s") * 1e6


def small_ffts(rows):
    us = fft_times_us(rows, "fft_small")
    print(f"\nSmall FFTs, µs a call\n{us.round(2).to_string()}")
    print(f"\nSpeed in geometric mean over these {len(us)} shapes")
    yield report("row / cufft", geometric_mean(us.cufft / us.row))
    yield report("packed / row", geometric_mean(us.row / us.packed))
    yield report("packed / cufft", geometric_mean(us.cufft / us.packed), SMALL_FFT_TARGET)


def large_ffts(rows):
    print("\nSpeed of packed / cufft on 512 MiB of input")
    for (n, _), us in fft_times_us(rows, "fft_large").iterrows():
        label = f"n={n:<5} packed {us.packed:5.1f} µs, cufft {us.cufft:5.1f} µs"
        yield report(label, us.cufft / us.packed, LARGE_FFT_TARGET)


def layer_norms(rows):
    print("\nBandwidth of onepass / the copy nearest in size")
    copies = rows[rows.sweep == "copy"]
    norms = rows[rows.op == "layer_norm"].sort_values(["sweep", "hidden", "dtype"])
    for norm in norms.itertuples():
        copy_gbytes_s = copies.gbytes_s[(copies.byte_count - norm.byte_count).abs().idxmin()]
        label = f"{norm.name:<11} {norm.dtype} {norm.gbytes_s:5.0f} GB/s, copy {copy_gbytes_s:5.0f}"
        target = LAYER_NORM_TARGET if norm.sweep == "layer_norm" else None
        yield report(label, norm.gbytes_s / copy_gbytes_s, target)


def main():
    rows = measure()
    print(f"{', '.join(rows.model.unique())}, timer=device")
    met = [*small_ffts(rows), *large_ffts(rows), *layer_norms(rows)]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
