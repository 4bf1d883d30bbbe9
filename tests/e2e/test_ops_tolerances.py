"""A tolerance passes the plainest honest arithmetic of its type, and fails the next cheaper one."""

import numpy as np
import pytest
import scipy.fft

from op_probe import Probe
from training import to_bits


def matmul(dtype, m, n, k):
    probe = Probe("matmul", dtype, m=m, n=n, k=k)
    a, b = probe.inputs()
    return probe, a.reshape(m, k), b.reshape(k, n)


SHAPES = [(200, 200, 1), (200, 200, 16), (35, 17, 4096), (4, 4, 500_000)]


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_f32_passes_products_added_one_by_one(shape):
    probe, a, b = matmul("f32", *shape)
    products = np.float32(a)[:, :, None] * np.float32(b)
    assert probe.rel_error(np.cumsum(products, 1)[:, -1]) < probe.work.tolerance / 2


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_f32_fails_tf32(shape):
    probe, a, b = matmul("f32", *shape)
    assert probe.rel_error(to_bits(a, 11) @ to_bits(b, 11)) > 1.5 * probe.work.tolerance


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_f64_fails_f32(shape):
    probe, a, b = matmul("f64", *shape)
    assert probe.rel_error(np.float32(a @ b)) > 1000 * probe.work.tolerance


def test_an_f32_convolution_fails_tf32_though_it_allows_for_winograd():
    sizes = {"height": 3, "width": 3, "kernel_h": 3, "kernel_w": 3}
    probe = Probe("conv2d", batch=4, in_channels=64, out_channels=4, **sizes)
    x, w = (to_bits(each.reshape(4, -1), 11) for each in probe.inputs())
    assert 5e-5 < probe.work.tolerance < probe.rel_error(x @ w.T) / 2


@pytest.mark.parametrize(("dtype", "bits"), [("f16", 11), ("bf16", 8), ("fp8", 8)])
@pytest.mark.parametrize("k", [1, 8, 64])
def test_narrow_types_pass_the_rounding_of_many_outputs(dtype, bits, k):
    probe, a, b = matmul(dtype, 1000, 1000, k)
    assert probe.rel_error(to_bits(a @ b, bits)) < probe.work.tolerance / 2


def test_tf32_passes_truncated_inputs():
    probe, a, b = matmul("tf32", 1000, 1000, 64)
    output = to_bits(a, 11, np.trunc) @ to_bits(b, 11, np.trunc)
    assert probe.rel_error(output) < probe.work.tolerance * 0.7


def accumulate(a, b, step, bits, how):
    sums = 0
    for first in range(0, len(b), step):
        sums = to_bits(sums + a[:, first : first + step] @ b[first : first + step], bits, how)
    return sums


def test_f16_passes_a_long_truncating_accumulation():
    probe, a, b = matmul("f16", 4, 4, 500_000)
    output = to_bits(accumulate(a, b, 16, 24, np.trunc), 11)
    assert probe.rel_error(output) < probe.work.tolerance / 4


def test_f16_fails_accumulating_in_f16():
    probe, a, b = matmul("f16", 64, 64, 4096)
    assert probe.rel_error(accumulate(a, b, 16, 11, np.round)) > probe.work.tolerance


def test_int8_must_be_exact():
    assert Probe("matmul", "int8", m=1, n=1, k=4096).work.tolerance == 0


@pytest.mark.parametrize("n", [2, 127, 4099])
def test_an_f32_fft_passes_any_length_and_fails_16_bits(n):
    probe = Probe("fft", n=n, batch=20_000 // n)
    spectra = scipy.fft.fft(np.float32(probe.inputs()[0]).view(np.complex64).reshape(-1, n))
    output = spectra.view(np.float32)
    assert probe.rel_error(output) < probe.work.tolerance / 4
    assert probe.rel_error(to_bits(output, 11)) > 10 * probe.work.tolerance


def layer_norm(variance_of, rows, hidden, input_mean):
    probe = Probe("layer_norm", rows=rows, hidden=hidden, input_mean=input_mean)
    x, scale, shift = map(np.float32, probe.inputs())
    x = x.reshape(rows, hidden)
    mean = x.mean(1, keepdims=True)
    variance = np.maximum(variance_of(x, mean).mean(1, keepdims=True), 0)
    output = (x - mean) / np.sqrt(variance + np.float32(1e-5)) * scale + shift
    return probe.rel_error(output) / probe.work.tolerance


@pytest.mark.parametrize("input_mean", [0, 100, 10_000])
@pytest.mark.parametrize(("rows", "hidden"), [(100_000, 2), (100_000, 5), (100, 8191)])
def test_layer_norm_passes_two_passes_in_f32(rows, hidden, input_mean):
    assert layer_norm(lambda x, mean: (x - mean) ** 2, rows, hidden, input_mean) < 1


@pytest.mark.parametrize("input_mean", [100, 10_000])
def test_layer_norm_fails_a_variance_that_cancels(input_mean):
    assert layer_norm(lambda x, mean: x**2 - mean**2, 100, 768, input_mean) > 2
