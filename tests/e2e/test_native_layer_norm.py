"""The CUDA layer norm `onepass`."""

import pytest

from harness import QUICK

pytestmark = pytest.mark.gpu

ONEPASS = ("op=layer_norm", "backend=cuda", "impl=onepass", *QUICK)

# Of the largest error over the RMS, whatever the width and the mean; the op's tolerance grows
# with both. For the narrow types it is the rounding of an output below 4.
ACCURACY = {"f32": 2e-6, "f16": 2e-3, "bf16": 1.6e-2}

# Between them, every kernel and every kind of block, for rows that are aligned and rows that are
# not. The last of each are read twice.
ALIGNED = [8, 16, 24, 128, 136, 264, 512, 768, 1024, 4104, 16384, 16392, 32768, 32776, 262152]
UNALIGNED = [1, 2, 3, 17, 31, 33, 65, 127, 130, 511, 1001, 16383, 16385, 32767, 32769, 100003]


def hidden(widths):
    return "hidden=" + ",".join(map(str, widths))


def assert_accurate(rows, count):
    assert list(rows.status) == ["ok"] * count
    assert rows[~(rows.rel_error < rows.dtype.map(ACCURACY))].problem.tolist() == []


@pytest.mark.parametrize("widths", [ALIGNED, UNALIGNED], ids=["aligned", "unaligned"])
def test_every_width_is_accurate_in_every_type(run, widths):
    rows = run(*ONEPASS, hidden(widths), "rows=1,7", "dtype=f32,f16,bf16", "verify=full")
    assert_accurate(rows, len(widths) * 2 * 3)


def test_rows_that_share_blocks_are_accurate_to_the_last(run):
    rows = run(*ONEPASS, "hidden=1,3,8,40,136", "rows=1031", "dtype=f32,f16", "verify=full")
    assert_accurate(rows, 10)


@pytest.mark.parametrize(("dtype", "mean"), [("f32", 10**6), ("f16", 200), ("bf16", 30)])
def test_a_mean_that_dwarfs_the_spread_costs_no_accuracy(run, dtype, mean):
    widths = [5, 768, 1001, 8192, 65536, 100003]
    problem = (hidden(widths), "rows=9", f"dtype={dtype}", f"input_mean={mean}")
    assert_accurate(run(*ONEPASS, *problem, "verify=full"), len(widths))


def test_a_row_of_millions_is_as_accurate_as_a_short_one(run):
    assert_accurate(run(*ONEPASS, "hidden=8Mi,8000001", "rows=1", "input_mean=0,1000"), 4)


def test_a_row_is_read_once_while_it_fits_in_registers(run):
    rows = run(*ONEPASS, "hidden=32767,32768,32769,32776", "rows=2", "dtype=f32,f16")
    assert list(rows.algorithm.str.startswith("reads once")) == list(rows.hidden <= 32768)


def test_the_device_timer_records_the_kernels(run):
    rows = run(*ONEPASS, "hidden=768,40000", "rows=5", "timer=device", "verify=full")
    assert_accurate(rows, 2)


def test_f64_is_unsupported_rather_than_computed_in_f32(run):
    [row] = run(*ONEPASS, "hidden=64", "rows=4", "dtype=f64", code=1).itertuples()
    assert row.status == "unsupported"
    assert "only f32, f16 and bf16" in row.message


@pytest.mark.full
def test_more_elements_than_32_bits_count(run):
    rows = run(*ONEPASS, "hidden=32768,32769", "rows=131073", "dtype=f16", code=None)
    if set(rows.status) == {"oom"}:
        pytest.skip("the GPU has too little memory")
    assert_accurate(rows, 2)
