"""The CUDA FFTs `row` and `packed`."""

import pytest

from harness import QUICK

pytestmark = pytest.mark.gpu

NATIVE = ("op=fft", "backend=cuda", "impl=row,packed", *QUICK)

# Of the largest error over the RMS: far tighter than the op's tolerance, which has to admit every
# library's algorithms.
F32_ACCURACY = 2e-6


def test_every_length_is_accurate_both_ways_with_whole_and_partial_blocks(run):
    rows = run(*NATIVE, "n=2..2048/x2", "batch=1,3,128,259", "inverse=false,true", "verify=full")
    assert len(rows) == 2 * 11 * 4 * 2
    assert set(rows.status) == {"ok"}
    assert rows.rel_error.max() < F32_ACCURACY


def test_the_device_timer_records_the_kernels(run):
    rows = run(*NATIVE, "n=8,1024", "batch=37", "timer=device", "verify=full")
    assert list(rows.status) == ["ok"] * 4


def test_the_algorithm_says_how_many_rows_share_a_block(run):
    rows = run(*NATIVE, "n=32", "batch=64").set_index("impl")
    assert rows.algorithm["row"] == "radix 2, block 256 threads x 1"
    assert rows.algorithm["packed"] == "radix 4, block 8 threads x 16"


@pytest.mark.parametrize(
    ("problem", "reason"),
    [
        (["n=1,12,2047,4096"], "power of two from 2 to 2048"),
        (["n=64", "dtype=f64,f16"], "only f32"),
        (["n=64", "kind=r2c,c2r"], "only c2c"),
        (["n=8", "n2=8"], "only 1-D"),
    ],
)
def test_other_transforms_are_unsupported_with_the_reason(run, problem, reason):
    rows = run(*NATIVE, *problem, code=1)
    assert set(rows.status) == {"unsupported"}
    assert rows.message.str.contains(reason).all()


@pytest.mark.full
@pytest.mark.parametrize(
    ("n", "batch"),
    [(2048, 2**20 + 1), (2, 2**31 + 3)],
    ids=["more points than 32 bits count", "more rows than a grid has blocks"],
)
def test_huge_batches(run, n, batch):
    rows = run(*NATIVE, f"n={n}", f"batch={batch}", code=None)
    if set(rows.status) == {"oom"}:
        pytest.skip("the GPU has too little memory")
    assert list(rows.status) == ["ok"] * 2
