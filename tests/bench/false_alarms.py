"""Counts the honest kernels that the checks call wrong, on random problems and settings.

    python tests/bench/false_alarms.py BACKEND PROBLEMS [--ranks N] [--seed N]

Each of PROBLEMS problems of each op runs on all its implementations. Several ranks share one
device, which loads it, and also run the collectives. Exits with 1 if a row fails.
"""

import argparse
import json
import random
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import harness

FLOATS = ["f64", "f32", "f32", "f16", "bf16"]
PRODUCT = dict(m=500, n=500, k=700)
ROWS = dict(rows=300, hidden=3000, dtype=FLOATS)
LAYOUTS = ["nchw", "nhwc"]
EITHER = [False, True]
IMAGES = dict(batch=8, channels=32, size=range(2, 20), layout=LAYOUTS, dtype=FLOATS)
CONV = dict(batch=4, in_channels=48, out_channels=48, size=range(3, 30), kernel=3, stride=2)
CONV |= dict(pad=[0, 1], bias=EITHER, layout=LAYOUTS, dtype=[*FLOATS, "tf32"])
ATTENTION = dict(batch=2, heads=[2, 4], kv_heads=[1, 2], seq=100, head_dim=[16, 64], causal=EITHER)
COLLECTIVES = ["all_reduce", "all_gather", "reduce_scatter", "broadcast", "all_to_all", "send_recv"]

# A number is the most that a key gets, and anything else holds its values.
KEYS = {
    "matmul": PRODUCT | dict(trans_a=EITHER, trans_b=EITHER, dtype=[*FLOATS, "tf32", "int8"]),
    "matmul_bias_relu": PRODUCT | dict(dtype=[*FLOATS, "tf32"]),
    "fft": dict(n=4096, batch=64, kind=["c2c", "c2c", "r2c", "c2r"], dtype=["f64", "f32"]),
    "copy": dict(bytes=1 << 23, dtype=["int8"]),
    "memory_test": dict(bytes=range(1 << 12, 1 << 22, 1 << 12)),
    **dict.fromkeys(["layer_norm", "layer_norm_backward", "rms_norm"], ROWS),
    **dict.fromkeys(["batch_norm", "batch_norm_backward"], IMAGES),
    **dict.fromkeys(["conv2d", "conv2d_backward_data", "conv2d_backward_weights"], CONV),
    **dict.fromkeys(["attention", "attention_backward"], ATTENTION),
}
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


def sweep_of(backend: str, problems: int, ranks: int, seed: int) -> dict:
    chooser = random.Random(seed)
    planned = [op for op in KEYS if f"  {backend} " in harness.ksweep("ops", op).stdout]
    entries = [
        {"op": op, **draw(chooser, KEYS[op] | SETTINGS)} for op in planned for _ in range(problems)
    ]
    for entry in entries:
        if entry["op"] == "fft" and chooser.random() < 0.5:  # ours take only powers of two
            entry["n"] = 1 << entry["n"].bit_length()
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
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        sweep, out = Path(folder, "sweep.yaml"), Path(folder, "results.h5")
        sweep.write_text(json.dumps(sweep_of(**vars(given))))
        words = ("run", sweep, "--share", "-o", out)
        done = harness.ksweep(*words, ranks=given.ranks, code=None, timeout=None)
        assert done.returncode in (0, 1), done.stderr
        rows = harness.read(out)
        tried = [rows, harness.read(out, "attempts")]
    print(rows.groupby(["op", "impl"]).status.value_counts().unstack(fill_value=0).to_string())
    failures = [
        row
        for part in tried
        for row in part.query("status not in ('ok', 'unsupported')").itertuples()
    ]
    for row in failures:
        print(
            row.status, row.op, row.impl, row.dtype, row.problem, row.timer, row.verify, row.message
        )
    print(f"{len(failures)} failed, and {sum(rows.status == 'ok')} passed")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
