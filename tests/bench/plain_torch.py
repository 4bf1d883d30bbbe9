"""impl=torch on the CPU, beside a plain program's steady time, on 30 shapes.

    python tests/bench/plain_torch.py [THREADS [ROUNDS]]

It needs PyTorch. ksweep runs all the shapes in one process, shuffled. Each plain program is a
process of its own. In every other round it has first freed a large tensor, as a real program has,
which makes glibc keep more of its temporaries. Each side keeps its best round, since other load can
only slow it. Exits with 1 if the two are over 10% apart on any shape.
"""

import functools
import json
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
from torch.nn import functional

KSWEEP = Path(os.environ.get("KSWEEP_BUILD", Path(__file__).parents[2] / "build")) / "ksweep"
CASE_S = 0.15

NORMS = (64, 768), (502, 2048), (1024, 1024), (2048, 3072), (2304, 4096)
IMAGES = {"batch": 4, "size": 56}
SHAPES = [
    *({"op": op, "rows": r, "hidden": h} for op in ("rms_norm", "layer_norm") for r, h in NORMS),
    *({"op": "matmul", "m": m, "n": n, "k": n} for m, n in ((128, 128), (512, 512), (16, 2048))),
    *({"op": "matmul_bias_relu", "m": m, "n": 768, "k": 768} for m in (32, 256)),
    *({"op": "fft", "n": n, "batch": b} for n, b in ((256, 64), (1024, 512), (65536, 16))),
    *(
        {"op": "conv2d", "in_channels": 64, "out_channels": out, "kernel": kernel, **IMAGES}
        | {"layout": layout}
        for out, kernel in ((64, 3), (256, 1))
        for layout in ("nchw", "nhwc")
    ),
    *({"op": "batch_norm", "channels": channels, **IMAGES} for channels in (16, 64, 256)),
    *({"op": "attention", "heads": 8, "head_dim": 64, "seq_q": n, "seq_kv": n} for n in (128, 512)),
    *({"op": "copy", "bytes": size} for size in (1 << 18, 1 << 22, 1 << 26)),
]


def uniform(*shape):
    return torch.empty(shape).uniform_(-1, 1)


def call_of(op, **s):
    if op in ("rms_norm", "layer_norm"):
        vectors = [uniform(s["hidden"]) for _ in range(1 + (op == "layer_norm"))]
        arguments = uniform(s["rows"], s["hidden"]), [s["hidden"]], *vectors, 1e-5
        return functools.partial(getattr(functional, op), *arguments)
    if op.startswith("matmul"):
        a, b, c = (uniform(s[rows], s[columns]) for rows, columns in ("mk", "kn", "mn"))
        bias = uniform(s["n"])
        if op == "matmul":
            return lambda: torch.mm(a, b, out=c)
        return lambda: torch.addmm(bias, a, b, out=c).relu_()
    if op == "fft":
        return functools.partial(
            torch.fft.fft, torch.view_as_complex(uniform(s["batch"], s["n"], 2))
        )
    if op == "conv2d":
        layout = torch.channels_last if s["layout"] == "nhwc" else torch.contiguous_format
        x = uniform(s["batch"], s["in_channels"], s["size"], s["size"])
        w = uniform(s["out_channels"], s["in_channels"], s["kernel"], s["kernel"])
        return functools.partial(functional.conv2d, *(t.to(memory_format=layout) for t in (x, w)))
    if op == "batch_norm":
        x, scale = uniform(s["batch"], s["channels"], s["size"], s["size"]), uniform(s["channels"])
        return lambda: functional.batch_norm(x, None, None, scale, scale, training=True)
    if op == "attention":
        qkv = [uniform(1, s["heads"], s["seq_q"], s["head_dim"]) for _ in range(3)]
        return functools.partial(functional.scaled_dot_product_attention, *qkv)
    return functools.partial(uniform(s["bytes"] // 4).copy_, uniform(s["bytes"] // 4))


def plain_s(shape, threads, has_freed):
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])
    torch.set_num_threads(threads)
    if has_freed:
        torch.empty(31 << 20, dtype=torch.uint8)
    call, times_s = call_of(**shape), []
    while len(times_s) < 12 or sum(times_s[1:]) < CASE_S:
        start_s = time.perf_counter()
        call()
        times_s.append(time.perf_counter() - start_s)
    return statistics.median(times_s[len(times_s) // 2 :])


def ksweep_s(folder, threads):
    sweep, out = folder / "sweep.yaml", folder / "out.h5"
    sweep.write_text(json.dumps({"sweeps": [{"name": str(i), **s} for i, s in enumerate(SHAPES)]}))
    words = "backend=cpu", "impl=torch", f"threads={threads}", f"max_time={CASE_S}s", "--shuffle"
    run = functools.partial(subprocess.run, capture_output=True, check=True)
    run([KSWEEP, "run", sweep, *words, f"--python={sys.executable}", "-o", out, "--force"])
    rows = json.loads(run([KSWEEP, "show", out, "--format=json"]).stdout)
    return [row["time_s"] for row in sorted(rows, key=lambda row: int(row["sweep"]))]


def main(threads=1, rounds=4):
    def plain(has_freed):
        with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
            return pool.starmap(plain_s, [(shape, threads, has_freed) for shape in SHAPES], 1)

    with tempfile.TemporaryDirectory() as folder:
        turns = [(ksweep_s(Path(folder), threads), plain(i % 2)) for i in range(rounds)]
    ours, theirs = (list(zip(*side, strict=True)) for side in zip(*turns, strict=True))
    ratios = [min(our) / min(their) for our, their in zip(ours, theirs, strict=True)]
    print("ratio     ksweep, us         plain, us")
    for ratio, our, their, shape in zip(ratios, ours, theirs, SHAPES, strict=True):
        times = (f"{1e6 * each:8.0f}" for each in (min(our), max(our), min(their), max(their)))
        print(f"{ratio:5.2f}", *times, *(f"{key}={value}" for key, value in shape.items()))
    misses = sum(abs(ratio - 1) > 0.1 for ratio in ratios)
    print(
        f"ksweep over the plain program: {statistics.geometric_mean(ratios):.3f} "
        f"({min(ratios):.2f} to {max(ratios):.2f}); {misses} of {len(ratios)} are over 10% apart"
    )
    return misses > 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
