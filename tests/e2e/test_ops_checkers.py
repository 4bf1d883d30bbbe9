"""The host's checkers, on outputs that NumPy computed: with and without faults planted in them."""

import random

import numpy as np
import pytest
import scipy.fft

import training
from op_probe import DTYPES, STORAGE, Probe

EITHER = (False, True)
LAYOUTS = ("nchw", "nhwc")
FLOATS = ("f64", "f32", "f16", "bf16")


def conv2d(x, w, *offsets, groups=1, pad_h=0, pad_w=0, y=None, **params):
    x = training.in_groups(np.pad(x, [(0, 0), (0, 0), (pad_h,) * 2, (pad_w,) * 2]), groups)
    w, y = w.reshape(groups, -1, *w.shape[1:]), training.in_groups(np.zeros(y), groups)
    for tap, window in training.windows(y[:, 0], params):
        y += np.einsum("ngihw,goi->ngohw", x[window], w[tap], optimize=True)
    return (y.reshape(len(y), -1, *y.shape[3:]) + sum(each[:, None, None] for each in offsets),)


def fft(x, kind="c2c", inverse=False, y=None, **_):
    x = x if kind == "r2c" else x @ [1, 1j]
    axes = range(1, x.ndim)
    if kind == "c2r":
        return (scipy.fft.irfftn(x, y[1:], axes, norm="forward"),)
    if kind == "r2c":
        z = scipy.fft.rfftn(x, axes=axes)
    else:
        z = (
            scipy.fft.ifftn(x, axes=axes, norm="forward")
            if inverse
            else scipy.fft.fftn(x, axes=axes)
        )
    return (np.stack([z.real, z.imag], -1),)


def matmul(a, b, complex=False, **_):
    if not complex:
        return (a @ b,)
    c = (a @ [1, 1j]) @ (b @ [1, 1j])
    return (np.stack([c.real, c.imag], -1),)


def layer_norm(x, scale, shift, **_):
    centred = x - x[:, :1]
    centred -= centred.mean(1, keepdims=True)
    return (centred / np.sqrt(centred.var(1, keepdims=True) + training.EPS) * scale + shift,)


FORMULAS = vars(training) | {
    "matmul": matmul,
    "matmul_bias_relu": lambda x, w, bias, **_: (np.maximum(x @ w + bias, 0),),
    "conv2d": conv2d,
    "fft": fft,
    "layer_norm": layer_norm,
    "triad": lambda b, c, **_: (b + 3 * c,),
    "copy": lambda x, **_: (x,),
}


def stored(values, dtype):
    if DTYPES[dtype] != "bf16":
        return values.astype(STORAGE[dtype])
    return (training.to_bits(values, 8).astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)


class Case:
    def __init__(self, op, dtype, **params):
        self.probe = probe = Probe(op, dtype, **params)
        assert probe.status == "ok"
        last = probe.outputs[-1]
        tensors = FORMULAS[op](*probe.tensors(), y=last.dims[: last.axes], **params)
        self.inputs = probe.input_buffers()
        self.right = [
            each.flatten(tensor) for each, tensor in zip(probe.outputs, tensors, strict=True)
        ]
        self.limits = [
            each.tolerance * max(each.expected_rms, np.sqrt(np.mean(flat**2)))
            for each, flat in zip(probe.outputs, self.right, strict=True)
        ]

    def check(self, outputs, **settings):
        probe = self.probe
        buffers = [
            stored(flat, each.dtype) for flat, each in zip(outputs, probe.outputs, strict=True)
        ]
        found = probe.check(self.inputs + buffers, self.limits, **settings)
        assert [each.checked for each in found] == [each.count for each in probe.outputs]
        return found

    def assert_finds(self, which, box, **settings):
        """The elements in `box` of one output are off by four times the limit, and no others."""
        output, outputs = self.probe.outputs[which], [flat.copy() for flat in self.right]
        spoilt = output.view(outputs[which])[tuple(slice(a, b + 1) for a, b in box)]
        spoilt -= np.copysign(4 * self.limits[which] or 1, spoilt)
        found = self.check(outputs, **settings)
        assert [each.bad_count for each in found] == [
            spoilt.size * (index == which) for index in range(len(found))
        ]
        assert list(zip(found[which].first, found[which].last, strict=True))[: len(box)] == box
        assert (
            outputs[which][found[which].worst_index] != self.right[which][found[which].worst_index]
        )

    def assert_sound(self, chooser, **settings):
        assert not any(each.bad_count for each in self.check(self.right, **settings))
        for which, output in enumerate(self.probe.outputs):
            dims = output.dims[: output.axes]
            self.assert_finds(which, [(chooser.randrange(dim),) * 2 for dim in dims], **settings)
            self.assert_finds(which, [(dim - 1,) * 2 for dim in dims], **settings)
            box = [tuple(sorted(chooser.choices(range(dim), k=2))) for dim in dims]
            self.assert_finds(which, box, **settings)


def draw(chooser, **limits):
    """A number is the most that a key gets, and anything else holds its values."""
    return {
        key: round(limit ** chooser.random()) if isinstance(limit, int) else chooser.choice(limit)
        for key, limit in limits.items()
    }


def draw_convolution(chooser):
    params = draw(chooser, batch=3, groups=3, bias=EITHER, layout=LAYOUTS, dtype=FLOATS)
    for side in "in_channels", "out_channels":
        params[side] = params["groups"] * chooser.choice([1, 2, 5, 33])
    for axis, extent in ("h", "height"), ("w", "width"):
        drawn = draw(chooser, kernel=5, stride=4, dilation=3, pad=(0, 0, 1, 4))
        reach = (drawn["kernel"] - 1) * drawn["dilation"] + 1 - 2 * drawn["pad"]
        params[extent] = max(reach, 1) + chooser.choice([0, 1, 6, 23])
        params |= {f"{key}_{axis}": value for key, value in drawn.items()}
    return params


def draw_attention(chooser):
    params = draw(chooser, batch=2, kv_heads=3, seq_q=150, head_dim=70, causal=EITHER, dtype=FLOATS)
    params["heads"] = params["kv_heads"] * chooser.choice([1, 3])
    return params | {"seq_kv": params["seq_q"] + chooser.choice([0, 1, 130])}


def draw_fft(chooser):
    extents = chooser.choice([{"n": 5000}, {"n": 150, "n2": 150}, {"n": 20, "n2": 20, "n3": 20}])
    kinds = ("c2c", "r2c", "c2r")
    return draw(chooser, **extents, batch=9, kind=kinds, inverse=EITHER, dtype=FLOATS[:2])


def drawing(**limits):
    return lambda chooser: draw(chooser, **limits)


PRODUCTS = {"m": 200, "n": 600, "k": 600}
ROWS = drawing(rows=700, hidden=(1, 5, 64, 513, 1100), dtype=FLOATS)
IMAGES = drawing(batch=5, channels=600, height=30, width=(1, 7), layout=LAYOUTS, dtype=FLOATS)
SHAPES = {
    "matmul": drawing(**PRODUCTS, batch=3, trans_a=EITHER, trans_b=EITHER, dtype=DTYPES[:-1]),
    "matmul_bias_relu": drawing(**PRODUCTS, dtype=FLOATS),
    "fft": draw_fft,
    "triad": drawing(length=100_000, dtype=FLOATS[:2]),
    "copy": drawing(bytes=range(8, 2 << 20, 8), dtype=(*FLOATS[:2], "int8")),
    **dict.fromkeys(
        ["conv2d", "conv2d_backward_data", "conv2d_backward_weights"], draw_convolution
    ),
    **dict.fromkeys(["attention", "attention_backward"], draw_attention),
    **dict.fromkeys(["layer_norm", "rms_norm", "layer_norm_backward"], ROWS),
    **dict.fromkeys(["batch_norm", "batch_norm_backward"], IMAGES),
}


@pytest.mark.parametrize("op", SHAPES)
def test_exactly_the_bad_elements_are_found_at_random_shapes(op):
    chooser = random.Random(op)
    for _ in range(25):
        params = SHAPES[op](chooser)
        print(params)
        Case(op, **params).assert_sound(chooser, threads=chooser.choice([1, 2, 7]))


IMAGE = {"batch": 3, "in_channels": 38, "out_channels": 70, "height": 41, "width": 37, "groups": 2}
IMAGE |= {"kernel_h": 5, "kernel_w": 3, "pad_h": 2, "stride_w": 2, "bias": True}
HEADS = {"batch": 2, "heads": 4, "kv_heads": 2, "seq_q": 150, "seq_kv": 201, "head_dim": 72}
TRANSPOSED = {"trans_a": True, "trans_b": True}
LARGE = [
    ("matmul", "bf16", {"m": 301, "n": 1030, "k": 517}),
    ("matmul", "int8", {"m": 3100, "n": 70, "k": 99, "trans_a": True, "batch": 2}),
    ("matmul", "f64", {"m": 19, "n": 600, "k": 1100, "trans_b": True}),
    ("matmul", "f32", {"m": 301, "n": 530, "k": 300, "complex": True}),
    ("matmul", "f64", {"m": 270, "n": 70, "k": 333, "batch": 2, "complex": True} | TRANSPOSED),
    *(
        (op, dtype, IMAGE | {"layout": layout})
        for op in ("conv2d", "conv2d_backward_data", "conv2d_backward_weights")
        for dtype, layout in (("f32", "nchw"), ("f16", "nhwc"))
    ),
    ("attention", "f32", HEADS | {"causal": True}),
    ("attention", "bf16", HEADS),
    ("attention_backward", "f64", HEADS | {"causal": True}),
    ("attention_backward", "f16", HEADS),
    ("fft", "f32", {"n": 60, "batch": 5001, "kind": "r2c"}),
    ("fft", "f64", {"n": 6, "n2": 131, "n3": 5, "batch": 67, "kind": "c2r"}),
    ("fft", "f32", {"n": 2 * 3 * 5 * 7 * 11 * 13 * 3, "batch": 1, "inverse": True}),
    ("fft", "f64", {"n": 100_003}),
]


@pytest.mark.parametrize(("op", "dtype", "params"), LARGE)
def test_checksums_hide_no_bad_element(op, dtype, params):
    case = Case(op, dtype, **params)
    case.assert_sound(random.Random(1))
    for each, limit in zip(case.check(case.right, exact=True), case.limits, strict=True):
        assert each.worst_error <= limit / 2
        assert each.worst_error > 0 or dtype == "int8"


def test_errors_do_not_cancel_within_a_checksum():
    case = Case("matmul", "f32", m=256, n=200, k=200)
    for first in range(31):
        for second in range(first + 1, 32, 3):
            swapped = case.right[0].reshape(256, 200).copy()
            swapped[[first, second], 7] = swapped[[second, first], 7]
            assert case.check([swapped.ravel()])[0].bad_count == 2


def test_a_lost_term_that_is_just_past_the_limit_shows_in_few_rows():
    case = Case("matmul", "f32", m=32, n=600, k=600)
    random = np.random.default_rng(1)
    for _ in range(100):
        lost = np.outer(random.uniform(-1.6, 1.6, 32), random.choice([-1, 1], 600)).ravel()
        assert case.check([case.right[0] - lost * case.limits[0]])[0].bad_count > 0


def test_the_gradients_of_many_keys_are_checked_in_bands():
    params = {"heads": 1, "kv_heads": 1, "seq_q": 3, "seq_kv": 1000, "head_dim": 1024}
    Case("attention_backward", "f32", causal=True, **params).assert_sound(
        random.Random(1), exact=True
    )


@pytest.mark.parametrize("kind", ["c2c", "r2c", "c2r"])
@pytest.mark.parametrize("extents", [{"n": 3 * 5 * 4096}, {"n": 35, "n2": 1801}], ids=str)
def test_a_transform_larger_than_the_memory_left_is_checked_in_rounds(extents, kind):
    Case("fft", "f64", kind=kind, **extents).assert_sound(random.Random(1), bytes_left=0)


@pytest.mark.parametrize(
    "op", ["all_reduce", "all_gather", "reduce_scatter", "broadcast", "all_to_all", "send_recv"]
)
def test_each_member_of_a_collective_holds_what_it_received(op):
    ranks = 2 if op == "send_recv" else 3
    for rank in range(ranks):
        probe = Probe(op, "f64", bytes=1_000_000, rank=rank, ranks=ranks)
        received = probe.reference()
        received[[5, 40_000]] += 1e-9
        (found,) = probe.check([*probe.input_buffers(), received], [1e-12])
        assert (found.checked, found.bad_count) == (received.size, 2)
        assert (found.first[0], found.last[0]) == (5, 40_000)
