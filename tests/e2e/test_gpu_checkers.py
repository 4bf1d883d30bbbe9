"""The checkers of the backends cuda and torch, on ragged shapes that take several pieces."""

import json
import re

import pytest

from harness import ROOT

pytestmark = [pytest.mark.gpu, pytest.mark.parametrize("backend", ["cuda", "torch"])]

CONVS = ["conv2d", "conv2d_backward_data", "conv2d_backward_weights"]
ROW_NORMS = ["layer_norm", "rms_norm", "layer_norm_backward"]
WINDOW = dict(kernel_h=3, kernel_w=2, stride_h=2, stride_w=3, pad_h=2, pad_w=1, dilation_w=2)
CONV = dict(batch=5, height=23, width=31, **WINDOW)
HEADS = dict(heads=4, kv_heads=2, head_dim=64, dtype="bf16")
PROBLEMS = [
    (["matmul"], dict(m=70, n=40001, k=5003, trans_b=True, dtype="bf16")),
    (["matmul"], dict(m=9001, n=2300, k=77, trans_a=True, batch=3, dtype="f64")),
    (["matmul"], dict(m=3000, n=1032, k=2048, trans_b=True, dtype="int8")),
    (["matmul"], dict(m=301, n=2300, k=177, trans_a=True, batch=2, complex=True, dtype="f64")),
    (["matmul"], dict(m=3001, n=130, k=1077, trans_a=True, trans_b=True, complex=True)),
    (["triad"], dict(length=20000003)),
    (["gather"], dict(bytes=1 << 24, reads=9000001, dtype="f64")),
    (["spmv"], dict(rows=700001, per_row=19, dtype="f64")),
    (["matmul_bias_relu"], dict(m=4500, n=2100, k=130, dtype="f16")),
    (CONVS, dict(CONV, in_channels=280, out_channels=300, groups=2, bias=True, dtype="f32")),
    (CONVS, dict(CONV, in_channels=12, out_channels=18, groups=3, layout="nhwc", dtype="f16")),
    (ROW_NORMS, dict(rows=3001, hidden=4099, dtype="bf16")),
    (ROW_NORMS, dict(rows=7000001, hidden=5, dtype="f64")),
    (["batch_norm", "batch_norm_backward"], dict(batch=31, channels=70, size=67, layout="nhwc")),
    (["batch_norm", "batch_norm_backward"], dict(batch=31, channels=70, size=3, dtype="f16")),
    (["attention", "attention_backward"], dict(HEADS, batch=2, seq=3072, causal=True)),
    (["attention", "attention_backward"], dict(HEADS, batch=70, seq_q=32, seq_kv=1024)),
    (["fft"], dict(n=360, batch=30011, inverse=True, dtype="f64")),
    (["fft"], dict(n=6, n2=131, n3=35, batch=3, kind="c2r")),
    (["fft"], dict(n=4000037, kind="r2c")),
    (["copy"], dict(bytes=1 << 26, dtype="f16")),
]
CASES = [dict(problem, op=op) for ops, problem in PROBLEMS for op in ops]


@pytest.fixture
def sweep(run, torch_python, backend, tmp_path):
    def run_cases(cases, *words):
        path = tmp_path / "sweep.yaml"
        defaults = {"backend": backend, "warmup": 0, "samples": 1}
        path.write_text(json.dumps({"defaults": defaults, "sweeps": cases}))
        env = {"BOXES": str(tmp_path), "KSWEEP_KEEP_EXECUTOR": "1"}
        return run(path, f"--python={torch_python}", *words, env=env, code=None)

    return run_cases


def test_sound_outputs_pass_whole(sweep):
    rows = sweep(CASES, "impl=torch", "verify=sample,full")
    failed = rows[(rows.status != "ok") | (rows.checked_share != 1)]
    assert failed.empty, failed[["op", "dtype", "problem", "status", "message"]].to_csv()
    assert len(rows) == 2 * len(CASES)


def test_wrong_elements_are_counted_and_located_exactly(sweep, tmp_path):
    cases = [case | {"opt.seed": seed} for seed, case in enumerate(CASES * 2)]
    for case in cases[len(CASES) :]:  # the other kind of box
        case["opt.seed"] += len(CASES) + 1
    rows = sweep(cases, "impl=boxed", f"--plugin={ROOT}/tests/plugins/boxes.py")
    astray = []
    for row in rows.itertuples():
        box = json.loads((tmp_path / row.options.removeprefix("seed=")).read_text())
        told = re.match(r"(\d+) of \d+ elements.* wrong(?:, in (.*))?; element", row.message)
        axes = re.sub(r"axis \d at", "", told[2]).split(",") if told and told[2] else []
        extents = [list(map(int, re.findall(r"\d+", axis))) for axis in axes]
        if row.status != "wrong" or not told or [int(told[1]), extents] != box:
            astray.append(f"{row.op} {row.problem} {box}: {row.status} {row.message}")
    assert not astray, "\n".join(astray)
    assert len(rows) == len(cases)
