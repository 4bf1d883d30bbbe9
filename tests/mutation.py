"""Runs the mutants of tests/plugins/mutants.py, and finds those that got the wrong verdict."""

import re

import yaml

import harness

PLUGIN = f"--plugin={harness.ROOT}/tests/plugins/mutants.py"
FUNCTIONS_PLUGIN = f"--plugin={harness.ROOT}/tests/plugins/function_mutants.py"

CONV = dict(in_channels=256, out_channels=256, size=28, kernel=3, pad=1, layout="nhwc")
IMAGES = dict(batch=32, channels=64, size=56)
GROUPED = dict(heads=32, kv_heads=8, head_dim=128)
NARROW, BOTH, WIDE = ["bf16"], ["bf16", "f32"], ["f32", "f64"]

REAL = [
    ("matmul", ["bf16", "f16", "f32"], dict(size=4096)),
    ("matmul", NARROW, dict(m=512, n=512, k=14369, trans_a=True)),  # cuBLAS 13.1 fails at 14337
    ("matmul", NARROW, dict(m=1, n=4096, k=14337, trans_b=True)),
    ("matmul_bias_relu", NARROW, dict(m=512, n=4096, k=4096)),
    *((op, BOTH, dict(rows=1024, hidden=4096)) for op in ("layer_norm", "rms_norm")),
    *((op, NARROW, dict(rows=256, hidden=16384)) for op in ("layer_norm", "rms_norm")),
    ("layer_norm_backward", BOTH, dict(rows=4096, hidden=4096)),
    *((op, BOTH, IMAGES) for op in ("batch_norm", "batch_norm_backward")),
    ("attention", BOTH, dict(heads=8, seq=2048, head_dim=128, causal=True)),
    ("attention", NARROW, dict(batch=2, seq_q=1, seq_kv=8192, **GROUPED)),
    ("attention_backward", NARROW, dict(heads=8, seq=2048, head_dim=128)),
    ("fft", ["f32", "f64"], dict(n=4096, batch=1024)),
    ("fft", ["f32"], dict(n=1024, n2=1024, kind="r2c")),
    *(
        (op, BOTH, dict(batch=16, **CONV))
        for op in ("conv2d", "conv2d_backward_data", "conv2d_backward_weights")
    ),
    ("copy", ["f32"], dict(bytes=1 << 26)),
    ("matmul", WIDE, dict(size=2048, complex=True)),
    ("solve", WIDE, dict(n=4096)),
    *((op, ["f64"], dict(n=1024, complex=True)) for op in ("solve", "eigh")),
    ("eigh", WIDE, dict(n=1024)),
    ("spmv", WIDE, dict(rows=64**3)),
    ("spmv", ["f64"], dict(rows=1 << 18, per_row=16, pattern="random")),
    ("triad", WIDE, dict(length=1 << 24)),
    ("gather", ["f64"], dict(bytes=1 << 28, reads=1 << 20)),
]

# The sums are as long, but there are few of them.
QUICK = [
    ("matmul", BOTH, dict(m=160, n=160, k=4096)),
    ("matmul", NARROW, dict(m=2, n=64, k=14337)),
    ("matmul_bias_relu", NARROW, dict(m=32, n=64, k=4096)),
    *((op, NARROW, dict(rows=16, hidden=16384)) for op in ("layer_norm", "rms_norm")),
    ("layer_norm_backward", ["f32"], dict(rows=64, hidden=4096)),
    *(
        (op, NARROW, dict(batch=8, channels=8, size=28))
        for op in ("batch_norm", "batch_norm_backward")
    ),
    ("attention", NARROW, dict(heads=2, seq_q=2, seq_kv=4096, head_dim=64)),
    ("attention_backward", NARROW, dict(heads=2, seq=256, head_dim=32)),
    ("fft", ["f32"], dict(n=4096, batch=16)),
    ("conv2d", NARROW, dict(in_channels=512, out_channels=256, size=7, kernel=3, pad=1)),
    ("conv2d_backward_data", NARROW, dict(in_channels=256, out_channels=512, size=9, kernel=3)),
    (
        "conv2d_backward_weights",
        NARROW,
        dict(batch=8, in_channels=16, out_channels=16, size=30, kernel=3),
    ),
    ("copy", ["f32"], dict(bytes=1 << 20)),
    ("matmul", ["f32"], dict(m=40, n=72, k=4096, complex=True)),
    *((op, ["f32"], dict(n=200)) for op in ("solve", "eigh")),
    *((op, ["f64"], dict(n=100, complex=True)) for op in ("solve", "eigh")),
    ("spmv", ["f32"], dict(rows=4096)),
    ("triad", ["f32"], dict(length=1 << 16)),
    ("gather", ["f64"], dict(bytes=1 << 16, reads=1 << 16)),
]


def functions(rows, types=BOTH):
    """The ops in Python, whose tolerance is derived. Their sums have a real length."""
    return [
        ("swiglu", types, dict(rows=rows, hidden=1024)),
        *((op, types, dict(rows=rows, n=4096)) for op in ("softmax", "argmax")),
        *((op, types, dict(rows=rows, n=256)) for op in ("masked", "quantise")),
        ("growth", BOTH, dict(rows=rows, n=256)),
        ("rope", BOTH, dict(seq=4096, head_dim=max(rows // 8, 8))),
        ("norm", BOTH, dict(rows=rows, hidden=4096)),
        ("linear_relu", types, dict(m=rows, n=rows, k=4096)),
        ("attend", types, dict(seq_q=rows, seq_kv=1024, head_dim=64)),
        *((op, types, dict(rows=rows, n=4096)) for op in ("scan", "loss")),
        ("spectrum", ["f32"], dict(rows=rows, n=256)),
        ("dot", types, dict(n=4096)),
        ("route", types, dict(m=8 * rows, n=64, k=32)),
        ("scatter", types, dict(rows=8 * rows, n=rows, hidden=64)),
    ]


def is_sound(rows):
    return rows.mutant.str.match("sound|plain")


def faults_by_op(python, plugin):
    listing = harness.ksweep("ops", plugin, f"--python={python}").stdout
    found = re.findall(
        r"^(\w+) \(L\d\)(?:(?!\n\n).)*?opt\.fault +([\w, ]+?)  ", listing, re.M | re.S
    )
    return {op: faults.split(", ") for op, faults in found}


def run(problems, backend, python, folder, seeds=(1,), env=None, plugin=PLUGIN, words=()):
    faults = faults_by_op(python, plugin)
    assert {op for op, _, _ in problems} <= set(faults)
    defaults = dict(backend=backend, impl="mutant", warmup=0, samples=1, timeout="600s")
    sweeps = [
        {
            "op": op,
            "dtype": list(dtypes),
            **params,
            "opt.fault": [
                each for each in faults[op] if "complex" in params or "complex" not in each
            ],
            "opt.seed": list(seeds),
        }
        for op, dtypes, params in problems
    ]
    sweep, out = folder / "mutants.yaml", folder / "mutants.h5"
    sweep.write_text(yaml.safe_dump({"defaults": defaults, "sweeps": sweeps}))
    words = (sweep, plugin, *words, f"--python={python}", "-o", out, "--force")
    env = {"KSWEEP_KEEP_EXECUTOR": "1", **(env or {})}  # a new one takes seconds to import PyTorch
    harness.ksweep("run", *words, env=env, code=None, timeout=None)
    rows = harness.read(out)
    return rows.assign(mutant=rows.options.str.extract(r"fault=(\w+)")[0].fillna("sound"))


def misjudged(rows):
    """As a table to print; empty if there are none. A kernel that PyTorch lacks is neither."""
    is_right = (rows.status == "ok") & (rows.checked_share == 1)
    is_right = is_right.where(is_sound(rows), rows.status == "wrong")
    problem = [rows.op, rows.dtype, rows.problem]
    is_lacking = ((rows.mutant == "sound") & (rows.status == "unsupported")).groupby(problem)
    bad = rows[~is_right & ~is_lacking.transform("any")]
    shown = ["op", "dtype", "problem", "options", "status", "message"]
    return bad[shown].to_csv(index=False) if len(bad) else ""
