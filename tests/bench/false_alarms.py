"""Counts the honest kernels that the checks call wrong, on random problems and settings.

    python tests/bench/false_alarms.py BACKEND PROBLEMS [KEY=VALUE...] [--ranks N] [--seed N]

Each of PROBLEMS problems of each op runs on all its implementations. Most are small, though long
along some axis. Several ranks share one device, which loads it, and also run the collectives. It
prints how near each implementation came to its limit, and exits with 1 if a row fails.
`impl=torch --python PY` tries PyTorch.
"""

import argparse
import json
import math
import random
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import harness

FLOATS = ["f64", "f32", "f32", "f16", "bf16"]
WIDE = ["f64", "f32"]
PRODUCT = dict(m=2000, n=2000, k=20_000)
ROWS = dict(rows=20_000, hidden=40_000, dtype=FLOATS)
LAYOUTS = ["nchw", "nhwc"]
EITHER = [False, True]
IMAGES = dict(batch=32, channels=300, height=60, width=60, layout=LAYOUTS, dtype=FLOATS)
CONV = dict(
    batch=16, in_channels=300, out_channels=300, height=60, width=60, groups=[1, 1, 1, 2, 5]
)
CONV |= dict(kernel_h=5, kernel_w=5, stride_h=3, stride_w=3, dilation=[1, 1, 2], pad=[0, 1, 2])
CONV |= dict(bias=EITHER, layout=LAYOUTS, dtype=[*FLOATS, "tf32"])
ATTENTION = dict(batch=2, heads=4, kv_heads=2, seq_q=500, seq_kv=4000, causal=EITHER, dtype=FLOATS)
ATTENTION |= dict(head_dim=[3, 16, 40, 64, 128])
FFT = dict(n=100_000, n2=[1, 1, 1, 6, 17], n3=[1, 1, 1, 1, 10], batch=1000, inverse=EITHER)
COLLECTIVES = ["all_reduce", "all_gather", "reduce_scatter", "broadcast", "all_to_all", "send_recv"]

# A number is the most that a key gets, and anything else holds its values.
KEYS = {
    "matmul": PRODUCT
    | dict(batch=[1, 1, 3], trans_a=EITHER, trans_b=EITHER, dtype=[*FLOATS, "tf32", "int8", "fp8"])
    | dict(complex=[False, False, True]),
    "solve": dict(n=1500, complex=EITHER, dtype=WIDE),
    "eigh": dict(n=500, complex=EITHER, dtype=WIDE),
    "spmv": dict(rows=100_000, per_row=300, pattern=["grid", "random"], dtype=WIDE),
    "triad": dict(length=1 << 23, dtype=WIDE),
    "gather": dict(bytes=range(64, 1 << 22), reads=[1 << 16, 70001], dependent=EITHER, dtype=WIDE),
    "matmul_bias_relu": PRODUCT | dict(dtype=[*FLOATS, "tf32"]),
    "fft": FFT | dict(kind=["c2c", "c2c", "r2c", "c2r"], dtype=["f64", *FLOATS]),
    "copy": dict(bytes=1 << 23, dtype=["int8"]),
    "memory_test": dict(bytes=range(1 << 12, 1 << 22, 1 << 12)),
    "layer_norm": ROWS | dict(input_mean=[0, 0, 0, 10]),
    **dict.fromkeys(["layer_norm_backward", "rms_norm"], ROWS),
    **dict.fromkeys(["batch_norm", "batch_norm_backward"], IMAGES),
    **dict.fromkeys(["conv2d", "conv2d_backward_data", "conv2d_backward_weights"], CONV),
    **dict.fromkeys(["attention", "attention_backward"], ATTENTION),
}

# The most that the product of a problem's sizes comes to, and how much more for one in LARGE.
VOLUMES = dict(matmul=2e7, conv2d=2e7, attention=2e7, copy=1e7, memory=1e7, fft=2e5)
VOLUMES |= dict(spmv=3e6, gather=3e11)
VOLUME, LARGE = 3e5, 30
SETTINGS = dict(
    timer=["sync", "device"],
    verify=["sample"] * 4 + ["every"],
    cache=["hot"] * 9 + ["cold"],
    residency=["resident"] * 9 + ["alloc", "upload", "roundtrip"],
)


def draw(chooser: random.Random, keys: dict) -> dict:
    return {
        key: round(limit ** chooser.random()) if isinstance(limit, int) else chooser.choice(limit)
        for key, limit in keys.items()
    }


def draw_problem(chooser: random.Random, op: str) -> dict:
    most = VOLUMES.get(op.split("_")[0], VOLUME) * (1 if chooser.randrange(LARGE) else LARGE)
    while True:
        p = draw(chooser, KEYS[op])
        if op == "fft" and chooser.random() < 0.5:  # ours take only powers of two
            p["n"] = 1 << p["n"].bit_length()
        if "groups" in p:
            for side in "in_channels", "out_channels":
                p[side] += -p[side] % p["groups"]
            for extent, kernel in ("height", "kernel_h"), ("width", "kernel_w"):
                p[extent] = max(p[extent], p["dilation"] * (p[kernel] - 1) + 1 - 2 * p["pad"])
        if "heads" in p:
            p["heads"] *= p["kv_heads"]
            p["seq_q"] = chooser.choice([p["seq_q"], min(p["seq_q"], p["seq_kv"]), p["seq_kv"]])
        if math.prod(size for size in p.values() if isinstance(size, int) and size) <= most:
            return {"op": op, **p, **draw(chooser, SETTINGS)}


def sweep_of(backend: str, problems: int, ranks: int, seed: int) -> dict:
    chooser = random.Random(seed)
    entries = [draw_problem(chooser, op) for op in KEYS for _ in range(problems)]
    if ranks > 1 and backend == "cpu":
        sizes = dict(bytes=range(1 << 10, 1 << 20, 1 << 10))
        entries += [{"op": op, **draw(chooser, sizes)} for op in COLLECTIVES * (problems // 10)]
    defaults = {"backend": backend, "impl": "all", "max_time": "5ms"}
    defaults |= {"opt.plan": "estimate"} if backend == "cpu" else {"opt.candidates": 1}
    return {"defaults": defaults, "sweeps": entries}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backend")
    parser.add_argument("problems", type=int)
    parser.add_argument("--ranks", type=int, default=1)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--python")
    parser.add_argument("words", nargs="*")
    given = parser.parse_intermixed_args()
    with tempfile.TemporaryDirectory() as folder:
        sweep, out = Path(folder, "sweep.yaml"), Path(folder, "results.h5")
        sweep.write_text(
            json.dumps(sweep_of(given.backend, given.problems, given.ranks, given.seed))
        )
        words = ["run", sweep, *given.words, "--share", "-o", out]
        words += [f"--python={given.python}"] if given.python else []
        done = harness.ksweep(*words, ranks=given.ranks, code=None, timeout=None)
        assert done.returncode in (0, 1), done.stderr
        rows = harness.read(out)
        tried = [rows, harness.read(out, "attempts")]
    groups = rows.assign(nearest=rows.rel_error / rows.tolerance).groupby(["op", "impl"])
    counts = groups.status.value_counts().unstack(fill_value=0)
    print(
        counts.assign(
            nearest=groups.nearest.max().round(2), share=groups.checked_share.min()
        ).to_string()
    )
    failures = [
        row
        for part in tried
        for row in part.query("status not in ('ok', 'unsupported', 'unavailable')").itertuples()
    ]
    for row in failures:
        print(
            row.status, row.op, row.impl, row.dtype, row.problem, row.timer, row.verify, row.message
        )
    print(f"{len(failures)} failed, and {sum(rows.status == 'ok')} passed")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
