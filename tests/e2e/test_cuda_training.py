"""The training ops on the cuda backend compute what the row says."""

import json

import pytest

from harness import QUICK

pytestmark = pytest.mark.gpu

ALL_TYPES = ["f64", "f32", "f16", "bf16"]
LAYOUTS = ["nchw", "nhwc"]
GRADIENTS = ("conv2d_backward_data", "conv2d_backward_weights")
BATCH_NORMS = ("batch_norm", "batch_norm_backward")
ATTENTIONS = ("attention", "attention_backward")

IMAGES = {"batch": 3, "in_channels": 6, "out_channels": 10, "height": 20, "width": 31}
LOPSIDED = IMAGES | {"kernel_h": 5, "kernel_w": 8, "stride_h": 2, "stride_w": 3, "pad_w": 2}
GROUPED = IMAGES | {"kernel_h": 3, "kernel_w": 2, "dilation_h": 2, "pad_h": 4, "groups": 2}
HEADS = {"batch": 2, "heads": 6, "kv_heads": 2, "head_dim": 64}

# Each attention and each layer norm is compiled, so they are few.
ODD = [
    ("rms_norm", {"rows": 7, "hidden": [1, 33, 136, 4104, 32769], "dtype": ALL_TYPES[1:]}),
    ("layer_norm_backward", {"rows": 70, "hidden": 1031, "dtype": "f32"}),
    ("layer_norm_backward", {"rows": 1100, "hidden": 24, "dtype": "f16"}),
    ("layer_norm_backward", {"rows": 3, "hidden": 40000, "dtype": "bf16"}),
    *(
        (op, {"batch": 9, "height": 7, "width": 11, "layout": LAYOUTS} | each)
        for op in BATCH_NORMS
        for each in ({"channels": 35, "dtype": ALL_TYPES}, {"channels": 72, "dtype": "bf16"})
    ),
    *(
        (op, {"layout": LAYOUTS, "bias": True, "opt.candidates": 2} | each)
        for op in GRADIENTS
        for each in (LOPSIDED | {"dtype": ALL_TYPES}, GROUPED | {"dtype": "bf16"})
    ),
    ("conv2d", LOPSIDED | {"layout": LAYOUTS, "bias": True, "dtype": "f16", "opt.candidates": 2}),
    *(
        (op, HEADS | each)
        for op in ATTENTIONS
        for each in (
            {"seq_q": 37, "seq_kv": 256, "head_dim": 24, "dtype": "f16"},
            {"seq_q": 70, "seq_kv": 301, "causal": True, "dtype": "bf16"},
        )
    ),
    ("attention", HEADS | {"seq_q": 1, "seq_kv": 1000, "head_dim": 128, "dtype": "bf16"}),
]

LLAMA = {"batch": 2, "heads": 32, "kv_heads": 8, "seq": 2048, "head_dim": 128, "causal": True}
RESNET = {"batch": 128, "layout": "nhwc"}
REAL = [
    *((op, LLAMA) for op in ATTENTIONS),
    ("rms_norm", {"rows": 4096, "hidden": 4096}),
    ("layer_norm_backward", {"rows": 4096, "hidden": 4096, "opt.candidates": [1, 4]}),
    *(
        (op, RESNET | each)
        for op in BATCH_NORMS
        for each in ({"channels": 64, "size": 112}, {"channels": 512, "size": 7})
    ),
    *(
        (op, RESNET | {"in_channels": 64, "out_channels": 64, "size": 56} | each)
        for op in GRADIENTS
        for each in ({"kernel": 3, "pad": 1}, {"kernel": 1, "bias": True})
    ),
]


@pytest.fixture
def run_all(run, tmp_path):
    """Asserts that every case of the entries is `ok`, in one launch; -s shows all the rows."""

    def run_entries(entries, *words):
        sweep = tmp_path / "sweep.yaml"
        sweep.write_text(json.dumps({"sweeps": [{"op": op} | keys for op, keys in entries]}))
        rows = run(sweep, "backend=cuda", "timer=device", *words, *QUICK, code=None)
        figures = ["median_s", "setup_s", "wall_s", "rel_error"]
        print(rows[["op", "dtype", "problem", *figures, "algorithm"]].to_csv(float_format="%.3g"))
        failures = [
            f"{row.op} {row.dtype} {row.problem}: {row.status}: {row.message}"
            for row in rows[rows.status != "ok"].itertuples()
        ]
        assert not failures, "\n".join(failures)
        assert set(rows.op) == {op for op, _ in entries}
        assert (rows.algorithm != "").all()

    return run_entries


def test_every_op_is_right_on_odd_shapes(run_all):
    run_all(ODD, "verify=full")


def test_every_op_is_right_at_a_real_size(run_all):
    run_all(REAL, "dtype=bf16", "cache=cold")


def test_every_candidate_that_wins_a_search_of_attention_is_right(run_all):
    shape = HEADS | {"seq": 200, "causal": True, "dtype": "f16", "opt.candidates": 2}
    run_all([(op, shape) for op in ATTENTIONS], "verify=full")


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (("op=attention", "heads=2", "seq=64", "head_dim=64", "dtype=f32"), "only f16 and bf16"),
        (("op=attention", "heads=2", "seq=64", "head_dim=63", "dtype=f16"), "multiple of 8"),
        (("op=layer_norm_backward", "rows=2", "hidden=8", "dtype=f64"), "only f32, f16 and bf16"),
    ],
)
def test_what_cudnn_lacks_is_unsupported_and_says_why(run, words, reason):
    [row] = run(*words, "backend=cuda", code=1).itertuples()
    assert row.status == "unsupported" and reason in row.message
