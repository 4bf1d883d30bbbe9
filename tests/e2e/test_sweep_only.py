"""One table of --only conditions, to which `plan`, `show` and `ksweep-analyze` are all held."""

import json

import pytest

import harness
from planning import exported

TUNABLE = harness.plugin("tunable")
SWEEP = """
defaults: {backend: cpu, warmup: 0, samples: 1}
sweeps:
  - {op: matmul, impl: openblas, shapes: [
      {name: a, size: 64}, {name: also a, size: 64},
      {name: b, m: 64, n: 8, k: 1000, trans_b: true, dtype: f64, warmup: auto}]}
  - {op: conv2d, impl: im2col, in_channels: 1, out_channels: 1, shapes: [
      {name: c, size: 64, kernel: 3, layout: nhwc},
      {name: Ünï, height: 8, width: 9, kernel_h: 1, kernel_w: 3, precision: 0.7%}]}
  - {op: fft, impl: fftw, opt: {plan: estimate}, elements: 4Ki, shapes: [
      {name: "e,f", n: 1Ki, max_time: 3min}, {name: "[g]", n: 96, n2: 2, timeout: 70100ms}]}
  - {op: wait, us: 1, impl: tiled, shapes: [
      {name: "7", opt: {tile: 1Ki, fast: yes, alpha: 0.5}, env: {A: "0,2"}},
      {name: "7.50", opt: {tile: 16, patience: 5ms}, env: {A: 4, B: x y}}]}
"""
ROWS = "a", "b", "c", "Ünï", "e,f", "[g]", "7", "7.50"
LETTERS = dict(zip(ROWS, "abcdefgh", strict=True))
ALL, REFUSED = "abcdefgh", None

# A condition, and the rows above that it keeps, lettered in order.
OF_CASES = {
    "op=matmul": "ab",
    " op = MatMul , fft ": "abef",
    "op=[wait, 'fft']": "efgh",
    "impl!=openblas": "cdefgh",
    "impl!=openblas,tiled,nobody": "cdef",
    "dtype=torch.float64": "b",
    "dtype=np.DOUBLE": "b",
    "dtype!=FP32,nothing": "b",
    "tier=l0": "gh",
    "problem=m=64 n=64 k=64": "a",
    # Numbers and ranges
    "n=1Ki": "e",
    "n=1 KiB,8B": "be",
    "k=1e3": "b",
    "k=+1_000.0": "b",
    "n=8..96": "abf",
    "n=8 .. 1Ki / X2": "abe",
    "n=8..1Ki/*8": "ab",
    "n=0..1Ti/32": "aef",
    "n=64..200/x1.5": "af",
    "n=8.5..1e30": "aef",
    "n!=8..96": "cdegh",
    "n=-1": "",
    "warmup=auto": "b",
    "warmup=-1..0": ALL,
    "warmup!=AUTO": "acdefgh",
    "precision=0.7%": "d",
    "precision=0.001..0.009/0.003": "d",
    "max_time=3m": "e",
    "max_time_s=2sec..1Ki": "e",
    "timeout=70.1": "f",
    "timeout=70100000µs": "f",
    # Flags
    "trans_b=T": "b",
    "trans_b=0.0": "a",
    "trans_b=0..1": "ab",
    "trans_b!=yes": "acdefgh",
    "pinned=off": ALL,
    "n2=true": "e",
    # Shorthands
    "size=64": "ac",
    "size=8..64": "ac",
    "size!=64": "bdefgh",
    "kernel=3": "c",
    "stride=1": "cd",
    "elements=4Ki": "ef",
    "elements=1Ki..4Mi/x2": "ef",
    "elements=5000": "e",
    "elements!=5000": "abcdfgh",
    "elements=1..1Mi": REFUSED,
    # Texts
    "name=B": "b",
    "name=üNÏ": "d",
    "name=also a": "a",
    "name=a | also a": "a",
    "name=E,f": "e",
    "name=[g]": "f",
    "name=7.5": "",
    "name=1..9": "gh",
    "name=a..b,c": "c",
    "layout=NHWC": "c",
    "layout=": "abefgh",
    "layout=,nchw": "abdefgh",
    # Options and variables
    "opt.tile=1Ki": "g",
    "opt.tile=big,1..32": "h",
    "opt.tile=": "abcdef",
    "opt.tile!=": "gh",
    "opt.fast=on": "g",
    "opt.fast=1..2": "g",
    "opt.alpha=50%": "g",
    "opt.patience=5ms": "h",
    "opt.plan=Estimate": "ef",
    "options=plan=estimate": "ef",
    "env.A=0,2": "g",
    "env.A=['0,2', 5]": "g",
    "env.A=2..8/x2": "h",
    "env.B=x y": "h",
    "env=A=4 B='x y'": "h",
    "env=": "abcdef",
    # Nothing, and slips
    "n=5": "",
    "op=layer_norm": "",
    "op!=matmul,conv2d,fft,wait": "",
    "op=matmull": REFUSED,
    "bacth=1": REFUSED,
    "bacth!=1": REFUSED,
    "opt.tiel=1": REFUSED,
    "op": REFUSED,
    "=fft": REFUSED,
    "n=big,8": REFUSED,
    "n!=big": REFUSED,
    "size=big": REFUSED,
    "n=": REFUSED,
    "n=8,1K": REFUSED,
    "n=1..1m": REFUSED,
    "max_time=1..3M": REFUSED,
    "n=8,096": REFUSED,
    "n2=1.000": REFUSED,
    "n=96..8": REFUSED,
    "n=1...96": REFUSED,
    "n=8..96/0": REFUSED,
    "n=0..96/x2": REFUSED,
}
OF_RESULTS = {
    "status=OK": ALL,
    "status!=ok": "",
    "median_s=1ns..1h": ALL,
    "gflops=0..1Mi": ALL,
    "shared=no": ALL,
    "members=": ALL,
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("only")
    (folder / "sweep.yaml").write_text(SWEEP, encoding="utf-8")
    harness.ksweep("run", "sweep.yaml", TUNABLE, cwd=folder)
    return folder


def lettered(rows):
    return "".join(sorted(LETTERS[row["name"].split(" | ")[0]] for row in rows))


def kept_by_ksweep(folder, *words):
    done = harness.ksweep(*words, TUNABLE, "--format=json", cwd=folder, code=None)
    assert done.returncode in (0, 2), done.stderr
    return lettered(json.loads(done.stdout)) if done.returncode == 0 else REFUSED


@pytest.mark.parametrize(("condition", "kept"), (OF_CASES | OF_RESULTS).items())
def test_every_command_keeps_the_same_rows(folder, condition, kept):
    only = f"--only={condition}"
    if condition in OF_CASES:
        assert kept_by_ksweep(folder, "plan", "sweep.yaml", only) == kept
    assert kept_by_ksweep(folder, "show", "results.h5", only) == kept
    rows = exported(folder / "results.h5", only)  # the analysis refuses to work on nothing
    assert (rows and lettered(rows)) == (kept or REFUSED)


def test_run_keeps_what_meets_every_condition(folder, run):
    rows = run(folder / "sweep.yaml", TUNABLE, "--only=size=64", "--only", "op!=conv2d")
    assert lettered(rows.to_dict("records")) == "a"
