"""Each op's reference and work, against NumPy and SciPy on lopsided shapes."""

import itertools

import numpy as np
import pytest
import scipy.fft
import scipy.signal

from op_probe import Probe

BOOLS = (False, True)


def assert_agrees(probe, output):
    """For all elements, for a range that starts and ends inside rows, and for a scattered few."""
    stated = probe.outputs[0]
    in_memory = sorted(range(stated.axes), key=lambda axis: -stated.strides[axis])
    assert tuple(stated.dims[i] for i in in_memory if stated.dims[i] > 1) == output.squeeze().shape
    flat = output.ravel()
    random = np.random.default_rng(1)
    everything = np.arange(flat.size)
    scattered = np.unique([0, flat.size - 1, *random.integers(flat.size, size=20)])
    for indices in everything, everything[flat.size // 3 : -1], scattered:
        np.testing.assert_allclose(
            probe.reference(indices), flat[indices], rtol=0, atol=2e-14 * probe.work.expected_rms
        )
    if flat.size > 1000:
        assert 0.6 < np.sqrt(np.mean(flat**2)) / probe.work.expected_rms < 1.1


@pytest.mark.parametrize(("trans_a", "trans_b"), list(itertools.product(BOOLS, BOOLS)))
@pytest.mark.parametrize(("batch", "m", "n", "k"), [(3, 35, 17, 129), (1, 30, 52, 700)])
def test_matmul(batch, m, n, k, trans_a, trans_b):
    probe = Probe("matmul", "f64", batch=batch, m=m, n=n, k=k, trans_a=trans_a, trans_b=trans_b)
    a, b = probe.inputs()
    a = a.reshape(batch, k, m).swapaxes(1, 2) if trans_a else a.reshape(batch, m, k)
    b = b.reshape(batch, n, k).swapaxes(1, 2) if trans_b else b.reshape(batch, k, n)
    assert_agrees(probe, a @ b)
    assert probe.work.flop_count == 2 * batch * m * n * k
    assert probe.work.byte_count == 8 * batch * (m * k + k * n + m * n)


@pytest.mark.parametrize("dtype", ["f32", "tf32", "f16", "bf16", "fp8", "int8"])
def test_matmul_in_each_type(dtype):
    probe = Probe("matmul", dtype, m=70, n=17, k=129)
    a, b = probe.inputs()
    assert_agrees(probe, a.reshape(1, 70, 129) @ b.reshape(129, 17))


def test_matmul_bias_relu():
    probe = Probe("matmul_bias_relu", m=70, n=17, k=129)
    x, w, bias = probe.inputs()
    assert_agrees(probe, np.maximum(x.reshape(1, 70, 129) @ w.reshape(129, 17) + bias, 0))
    assert probe.work.flop_count == 2 * 70 * 17 * 129 + 2 * 70 * 17


@pytest.mark.parametrize(("hidden", "input_mean"), [(1, 0), (3, 0), (1031, 0), (1031, 10000)])
def test_layer_norm(hidden, input_mean):
    probe = Probe("layer_norm", "f64", rows=7, hidden=hidden, input_mean=input_mean)
    x, scale, shift = probe.inputs()
    x = x.reshape(7, hidden) - input_mean
    assert np.abs(x).max() <= 1
    centred = x - x.mean(1, keepdims=True)
    assert_agrees(probe, centred / np.sqrt(x.var(1, keepdims=True) + 1e-5) * scale + shift)
    assert probe.work.byte_count == 8 * (2 * 7 * hidden + 2 * hidden)


def as_pairs(numbers):
    return np.stack([numbers.real, numbers.imag], -1)


@pytest.mark.parametrize(
    ("kind", "inverse"), [("c2c", False), ("c2c", True), ("r2c", True), ("c2r", False)]
)
@pytest.mark.parametrize(
    "extents",
    [(1,), (2,), (19,), (512,), (1000,), (4099,), (300, 6), (1, 70), (4, 9, 10), (6, 1, 263)],
    ids=str,
)
def test_fft(extents, kind, inverse):
    params = dict(zip(("n", "n2", "n3"), extents, strict=False))
    probe = Probe("fft", "f64", batch=3, kind=kind, inverse=inverse, **params)
    (x,) = probe.inputs()
    axes = range(1, 1 + len(extents))
    if kind == "r2c":
        output = as_pairs(scipy.fft.rfftn(x.reshape(3, *extents), axes=axes))
    elif kind == "c2r":
        spectrum = x.view(complex).reshape(3, *extents[:-1], -1)
        output = scipy.fft.irfftn(spectrum, extents, axes, norm="forward")
        hermitian = scipy.fft.rfftn(output, axes=axes, norm="forward")
        np.testing.assert_allclose(spectrum, hermitian, atol=1e-13)
    elif inverse:
        signal = x.view(complex).reshape(3, *extents)
        output = as_pairs(scipy.fft.ifftn(signal, axes=axes, norm="forward"))
    else:
        output = as_pairs(scipy.fft.fftn(x.view(complex).reshape(3, *extents), axes=axes))
    assert_agrees(probe, output)
    points = np.prod(extents)
    per_point = 5 if kind == "c2c" else 2.5
    assert probe.work.flop_count == pytest.approx(per_point * points * np.log2(points) * 3)
    assert probe.operands[0].consumed == (kind == "c2r")


def test_a_long_fft_reference_is_much_more_exact_than_its_tolerance():
    probe = Probe("fft", "f64", n=1_000_003)
    output = as_pairs(scipy.fft.fft(probe.inputs()[0].view(complex))).ravel()
    indices = np.arange(0, output.size, 100_001)
    error = np.abs(probe.reference(indices) - output[indices]).max()
    assert error < probe.work.tolerance * probe.work.expected_rms / 3


def correlate(x, w, stride, pad, dilation, groups):
    x = np.pad(x, [(0, 0), (0, 0), (pad[0],) * 2, (pad[1],) * 2])
    dilated = np.zeros((*w.shape[:2], *((np.array(w.shape[2:]) - 1) * dilation + 1)))
    dilated[..., :: dilation[0], :: dilation[1]] = w
    planes = [
        [
            scipy.signal.correlate(channels, each, "valid")[0]
            for channels, filters in zip(
                np.split(image, groups), np.split(dilated, groups), strict=True
            )
            for each in filters
        ]
        for image in x
    ]
    return np.array(planes)[..., :: stride[0], :: stride[1]]


@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
@pytest.mark.parametrize(
    ("channels", "kernel", "stride", "pad", "dilation", "groups", "bias"),
    [
        ((3, 4), (5, 20), (2, 3), (0, 0), (1, 1), 1, False),
        ((6, 4), (3, 2), (1, 2), (4, 1), (2, 3), 2, True),
        ((5, 5), (3, 3), (1, 1), (1, 1), (1, 1), 5, True),
        ((130, 3), (1, 1), (2, 2), (3, 3), (1, 1), 1, False),
    ],
)
def test_conv2d(layout, channels, kernel, stride, pad, dilation, groups, bias):
    axes = {"kernel": kernel, "stride": stride, "pad": pad, "dilation": dilation}
    params = {f"{key}_{axis}": pair[i] for key, pair in axes.items() for i, axis in enumerate("hw")}
    params |= {"batch": 2, "in_channels": channels[0], "height": 40, "width": 90}
    probe = Probe(
        "conv2d", out_channels=channels[1], groups=groups, bias=bias, layout=layout, **params
    )
    x, w, *offsets = probe.inputs()
    if layout == "nchw":
        x, w = x.reshape(2, -1, 40, 90), w.reshape(channels[1], -1, *kernel)
    else:
        x = x.reshape(2, 40, 90, -1).transpose(0, 3, 1, 2)
        w = w.reshape(channels[1], *kernel, -1).transpose(0, 3, 1, 2)
    y = correlate(x, w, stride, pad, dilation, groups)
    if bias:
        y = y + offsets[0][:, None, None]
    assert_agrees(probe, y if layout == "nchw" else y.transpose(0, 2, 3, 1))
    assert probe.work.flop_count == 2 * y.size * w[0].size


@pytest.mark.parametrize(("direction", "crossings"), [("d2d", 2), ("h2d", 1), ("d2h", 1)])
def test_copy(direction, crossings):
    probe = Probe("copy", bytes=4004, direction=direction)
    assert_agrees(probe, probe.inputs()[0])
    assert probe.work.byte_count == crossings * 4004


@pytest.mark.parametrize(
    ("op", "received", "byte_count", "bus_factor"),
    [
        ("all_reduce", lambda sent, rank: sent.sum(0), 4004, 4 / 3),
        ("all_gather", lambda sent, rank: sent.ravel(), 3984, 2 / 3),
        ("reduce_scatter", lambda sent, rank: sent.sum(0).reshape(3, -1)[rank], 3984, 2 / 3),
        ("broadcast", lambda sent, rank: sent[0], 4004, 1),
        ("all_to_all", lambda sent, rank: sent.reshape(3, 3, -1)[:, rank].ravel(), 3984, 2 / 3),
    ],
)
def test_collectives(op, received, byte_count, bus_factor):
    probes = [Probe(op, bytes=4006, rank=rank, ranks=3) for rank in range(3)]
    before = probes[0].inputs()[0]
    for probe in probes:
        probe.change_activations()
    sent = np.array([probe.inputs()[0] for probe in probes])
    assert len({tuple(row) for row in [before, *sent]}) == 4
    for rank, probe in enumerate(probes):
        assert_agrees(probe, received(sent, rank))
        assert probe.work.byte_count == byte_count
        assert probe.work.bus_factor == pytest.approx(bus_factor)


def test_send_recv():
    first, second = (Probe("send_recv", bytes=4004, rank=rank, ranks=2) for rank in range(2))
    assert_agrees(first, second.inputs()[0])
    assert_agrees(second, first.inputs()[0])


@pytest.mark.parametrize(
    ("dtype", "size", "share"),
    [("f32", 2**20, 349_520), ("int8", 95, 16), ("f64", 96, 32), ("f32", 40, 12)],
)
def test_a_share_is_a_multiple_of_16_bytes_unless_it_is_smaller(dtype, size, share):
    assert Probe("all_gather", dtype, bytes=size, ranks=3).work.byte_count == 3 * share


def conv_by_shapes(x, w, bias):
    return correlate(x, w, (1, 1), (0, 0), (1, 1), 2) + bias[:, None, None]


def layer_norm_by_shapes(x, scale, shift):
    return (x - x.mean(1)[:, None]) / np.sqrt(x.var(1)[:, None] + 1e-5) * scale + shift


CONV = {"batch": 3, "in_channels": 4, "out_channels": 10, "height": 9, "width": 13, "groups": 2}
CONV |= {"kernel_h": 3, "kernel_w": 7, "bias": True}
PRODUCT = {"m": 5, "n": 7, "k": 11}
VOLUMES = {"batch": 3, "n": 4, "n2": 5, "n3": 12}


@pytest.mark.parametrize(
    ("op", "params", "formula"),
    [
        ("matmul", PRODUCT, np.matmul),
        ("matmul", PRODUCT | {"batch": 3, "trans_a": True}, np.matmul),
        ("matmul", PRODUCT | {"batch": 3, "trans_b": True}, np.matmul),
        ("matmul_bias_relu", PRODUCT, lambda x, w, bias: np.maximum(x @ w + bias, 0)),
        ("conv2d", CONV, conv_by_shapes),
        ("conv2d", CONV | {"layout": "nhwc"}, conv_by_shapes),
        ("layer_norm", {"rows": 5, "hidden": 7}, layer_norm_by_shapes),
        ("fft", {"batch": 3, "n": 7}, lambda x: as_pairs(scipy.fft.fft(x @ [1, 1j]))),
        ("fft", VOLUMES | {"kind": "r2c"}, lambda x: as_pairs(scipy.fft.rfftn(x, axes=(1, 2, 3)))),
        (
            "fft",
            VOLUMES | {"kind": "c2r"},
            lambda x: scipy.fft.irfftn(x @ [1, 1j], axes=(1, 2, 3), norm="forward"),
        ),
        ("copy", {"bytes": 56}, np.copy),
        ("all_reduce", {"bytes": 56}, np.copy),
    ],
)
def test_the_operands_shapes_and_seeds_are_all_that_numpy_needs(op, params, formula):
    probe = Probe(op, "f64", **params)
    probe.change_activations()
    expected = probe.outputs[0].flatten(formula(*probe.tensors()))
    np.testing.assert_allclose(probe.reference(), expected, rtol=0, atol=1e-12)
    for operand in probe.operands:
        assert operand.is_complex == (op == "fft" and operand.dims[operand.axes - 1] == 2)


def test_a_reference_reaches_past_32_bit_indices():
    last = 70_000**2 - 1
    (product,) = Probe("matmul", m=70_000, n=70_000, k=3).reference([last])
    a, b = Probe("matmul", m=70_000, n=70_000, k=3).inputs()
    assert product == pytest.approx(a[-3:] @ b.reshape(3, -1)[:, -1], abs=1e-15)


IMAGE = {"in_channels": 4, "out_channels": 6, "height": 5, "width": 5, "kernel_h": 3, "kernel_w": 3}


@pytest.mark.parametrize(
    ("op", "params", "status"),
    [
        ("conv2d", IMAGE | {"groups": 4}, "error"),
        ("conv2d", IMAGE | {"dilation_w": 3}, "error"),
        ("conv2d", IMAGE | {"dilation_w": 3, "pad_w": 1}, "ok"),
        ("conv2d", IMAGE | {"dtype": "int8"}, "unsupported"),
        ("fft", {"n": 8, "dtype": "tf32"}, "unsupported"),
        ("layer_norm", {"rows": 1, "hidden": 8, "dtype": "f16", "input_mean": 1e5}, "unsupported"),
        ("copy", {"bytes": 7}, "unsupported"),
        ("all_to_all", {"bytes": 8, "ranks": 3}, "unsupported"),
    ],
)
def test_what_makes_no_sense_is_refused_or_skipped(op, params, status):
    assert Probe(op, **params).status == status
