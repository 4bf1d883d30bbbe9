"""The training ops' references are their formulas, and their tolerances tell right from wrong."""

import numpy as np
import pytest
import scipy.special

import training
from op_probe import DTYPES, Probe
from training import to_bits

HEADS = {"batch": 2, "heads": 6, "kv_heads": 2, "head_dim": 24}
ATTENTIONS = [
    HEADS | {"seq_q": 37, "seq_kv": 19},
    HEADS | {"seq_q": 300, "seq_kv": 300, "causal": True},
    HEADS | {"seq_q": 5, "seq_kv": 70, "causal": True},
    {"heads": 3, "seq_q": 1, "seq_kv": 1000, "head_dim": 128},
]
IMAGE = {"batch": 3, "in_channels": 6, "out_channels": 10, "height": 20, "width": 31}
FILTERS = [
    {"kernel_h": 5, "kernel_w": 8, "stride_h": 2, "stride_w": 3, "pad_w": 2},
    {"kernel_h": 3, "kernel_w": 2, "dilation_h": 2, "dilation_w": 3, "stride_h": 2, "pad_h": 4},
    {"kernel_h": 1, "kernel_w": 1, "stride_h": 2, "stride_w": 2, "groups": 2, "bias": True},
]
LAYOUTS = [{"layout": "nchw"}, {"layout": "nhwc"}]
ROWS = [{"rows": 70, "hidden": 1031}, {"rows": 1100, "hidden": 2}]
BATCH = {"batch": 9, "channels": 70, "height": 7, "width": 11}
ODD_BATCHES = [{"batch": 3, "channels": 500}, {"channels": 1, "height": 40, "width": 30}]
PROBLEMS = [
    *((op, each) for op in ("attention", "attention_backward") for each in ATTENTIONS),
    *(
        (f"conv2d_backward_{side}", IMAGE | each | layout)
        for side in ("data", "weights")
        for each in FILTERS
        for layout in LAYOUTS
    ),
    *((op, each) for op in ("rms_norm", "layer_norm_backward") for each in ROWS),
    *(
        (op, each)
        for op in ("batch_norm", "batch_norm_backward")
        for each in (BATCH, BATCH | {"layout": "nhwc"}, *ODD_BATCHES)
    ),
]
BITS = {"f64": 53, "f32": 24, "f16": 11, "bf16": 8}


@pytest.mark.parametrize(("op", "params"), PROBLEMS)
def test_every_outputs_reference_is_the_formula(op, params):
    probe = Probe(op, "f64", **params)
    probe.change_activations()
    tensors = getattr(training, op)(*probe.tensors(), **params)
    for number, (output, tensor) in enumerate(zip(probe.outputs, tensors, strict=True)):
        flat, everything = output.flatten(tensor), np.arange(output.count)
        scattered = np.unique(np.random.default_rng(1).integers(output.count, size=20))
        for indices in everything, everything[output.count // 3 :], scattered:
            error = np.abs(probe.reference(indices, number) - flat[indices]).max()
            assert error <= output.tolerance * max(output.expected_rms, np.sqrt(np.mean(flat**2)))
        assert output.tolerance < 1e-9
        if output.count > 1000 and params not in (ROWS[1], *ODD_BATCHES):
            assert 0.45 < np.sqrt(np.mean(flat**2)) / output.expected_rms < 1.4


def saved_by_attention(q, k, v, dy, **params):
    lse = scipy.special.logsumexp(training.scores(q, k, params["causal"]), 3)
    return q, k, v, *training.attention(q, k, v, **params), lse, dy


def saved_by_batch_norm(x, scale, shift, dy):
    return dy, x, scale, *training.batch_norm(x, scale, shift)[1:]


@pytest.mark.parametrize(
    ("op", "params", "saved"),
    [
        ("attention", {"causal": True}, saved_by_attention),
        ("batch_norm", {}, saved_by_batch_norm),
    ],
)
def test_given_what_the_forward_op_saves_a_backward_formula_is_its_derivative(op, params, saved):
    inputs = Probe(op, "f64", **(ATTENTIONS[2] if params else BATCH)).tensors()
    forward, random = getattr(training, op), np.random.default_rng(1)
    dy = random.normal(size=inputs[0].shape)
    gradients = getattr(training, f"{op}_backward")(*saved(*inputs, dy, **params), **params)
    for i, gradient in enumerate(gradients):
        step = 1e-6 * random.normal(size=gradient.shape)
        ahead, behind = (
            forward(*inputs[:i], inputs[i] + sign * step, *inputs[i + 1 :], **params)[0]
            for sign in (1, -1)
        )
        assert np.sum((ahead - behind) * dy) / 2 == pytest.approx(np.sum(gradient * step), rel=1e-5)


def errors(op, dtype, params, formula=None):
    """Of each output over its tolerance, if computed in f32 and rounded to the output's type."""
    probe = Probe(op, dtype, **params)
    inputs = map(np.float32, probe.tensors())
    formula = formula or getattr(training, op)
    tensors = formula(*inputs, narrow=lambda values: to_bits(values, BITS[dtype]), **params)
    return [
        probe.rel_error(output.flatten(to_bits(tensor, BITS[DTYPES[output.dtype]])), number)
        / output.tolerance
        for number, (output, tensor) in enumerate(zip(probe.outputs, tensors, strict=True))
    ]


@pytest.mark.parametrize("dtype", ["f32", "f16", "bf16"])
@pytest.mark.parametrize(("op", "params"), PROBLEMS)
def test_honest_arithmetic_passes_with_room_to_spare(op, params, dtype):
    assert max(errors(op, dtype, params)) < 0.7


def last_tile_unmasked(q, k, v, **params):
    (o,) = training.attention(q, k, v, **params)
    o[:, :, -64:] = training.attention(q[:, :, -64:], k, v)[0]
    return (o,)


def altered(op, position, change):
    """The formula, with one input changed."""

    def formula(*inputs, **params):
        inputs = list(inputs)
        inputs[position] = change(inputs[position])
        return getattr(training, op)(*inputs, **params)

    return formula


def without_last(axis, count):
    def change(tensor):
        tensor = tensor.copy()
        np.moveaxis(tensor, axis, 0)[-count:] = 0
        return tensor

    return change


def without_means(op):
    def formula(dy, x, scale, mean, rstd, **params):
        sums = getattr(training, op)(dy, x, scale, mean, rstd)[1:]
        gain = np.outer(rstd, scale) if x.ndim == 2 else (rstd * scale)[:, None, None]
        return dy * gain, *sums

    return formula


def uncentred(x, scale, shift, **params):
    y, mean, rstd = training.batch_norm(x, scale, shift)
    return y + (mean * rstd * scale)[:, None, None], mean, rstd


def unbiased(x, scale, shift, **params):
    return *training.batch_norm(x, scale, shift)[:2], 1 / x.std((0, 2, 3), ddof=1)


LONG = {"heads": 2, "kv_heads": 1, "seq_q": 1024, "seq_kv": 1024, "head_dim": 32, "causal": True}
WIDE = {"rows": 64, "hidden": 4096}
CONV = IMAGE | FILTERS[0]


@pytest.mark.parametrize(
    ("op", "params", "formula", "output"),
    [
        ("attention", LONG, last_tile_unmasked, 0),
        ("attention", LONG, altered("attention", 0, lambda q: 1.1 * q), 0),
        ("attention", LONG, altered("attention", 2, without_last(2, 16)), 0),
        ("attention_backward", LONG, altered("attention_backward", 3, np.zeros_like), 0),
        ("attention_backward", LONG, altered("attention_backward", 3, np.zeros_like), 1),
        ("attention_backward", LONG, altered("attention_backward", 5, without_last(2, 16)), 2),
        ("conv2d_backward_data", CONV, altered("conv2d_backward_data", 1, without_last(0, 1)), 0),
        ("conv2d_backward_weights", CONV, altered("conv2d_backward_weights", 0, np.flip), 0),
        ("rms_norm", WIDE, altered("rms_norm", 1, lambda scale: 1.05 * scale), 0),
        ("layer_norm_backward", WIDE, without_means("layer_norm_backward"), 0),
        ("layer_norm_backward", WIDE, altered("layer_norm_backward", 0, without_last(0, 1)), 1),
        ("batch_norm", BATCH, uncentred, 0),
        ("batch_norm", BATCH, unbiased, 2),
        ("batch_norm_backward", BATCH, without_means("batch_norm_backward"), 0),
        ("batch_norm_backward", BATCH, altered("batch_norm_backward", 0, np.flip), 2),
    ],
)
def test_a_planted_fault_fails_even_in_bf16(op, params, formula, output):
    assert errors(op, "bf16", params, formula)[output] > 1


@pytest.mark.parametrize("op", ["attention", "attention_backward"])
def test_f32_attention_fails_tf32(op):
    assert errors(op, "f32", LONG, altered(op, 1, lambda k: to_bits(k, 11)))[0] > 1.5


def test_attention_counts_flops_as_flashattention_does():
    shape = {"batch": 2, "heads": 32, "kv_heads": 8, "seq_q": 4096, "seq_kv": 4096, "head_dim": 128}
    whole = 4 * 2 * 32 * 4096**2 * 128
    assert Probe("attention", **shape).work.flop_count == whole
    assert Probe("attention", causal=True, **shape).work.flop_count == whole / 2
    assert Probe("attention_backward", causal=True, **shape).work.flop_count == 2.5 * whole / 2
    assert Probe("attention", causal=True, **shape | {"seq_q": 1}).work.flop_count == whole / 4096


@pytest.mark.parametrize(
    ("op", "params", "status"),
    [
        ("attention", ATTENTIONS[0] | {"kv_heads": 4}, "error"),
        ("attention", ATTENTIONS[0] | {"causal": True}, "unsupported"),
        ("layer_norm_backward", {"rows": 300_000, "hidden": 8, "dtype": "f16"}, "unsupported"),
        ("conv2d_backward_data", CONV | {"groups": 4}, "error"),
    ],
)
def test_what_makes_no_sense_is_refused_or_skipped(op, params, status):
    assert Probe(op, **params).status == status
