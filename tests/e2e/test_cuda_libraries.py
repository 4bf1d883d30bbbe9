"""NVIDIA's libraries and our own kernels compute what the row says, on shapes that hide nothing."""

import pytest

from harness import QUICK

pytestmark = pytest.mark.gpu

FULL = ("backend=cuda", "verify=full", *QUICK)
TRANSPOSES = ("trans_a=false,true", "trans_b=false,true")
COLLECTIVES = "op=all_reduce,all_gather,reduce_scatter,broadcast,all_to_all"


def assert_all_ok(rows, count):
    others = rows[rows.status != "ok"]
    assert others.empty, others[["impl", "dtype", "problem", "status", "message"]].to_string()
    assert len(rows) == count
    assert (rows.algorithm != "").all() and rows.library.str.contains(r"\d+\.\d+").all()


def test_lopsided_matmul_in_every_transposition(run):
    words = ("m=35", "n=17", "k=129", "batch=1,3", "dtype=f64,f32,tf32,f16,bf16")
    assert_all_ok(run("op=matmul", *words, *TRANSPOSES, *FULL), 40)


def test_complex_matmul_in_every_transposition(run):
    words = ("m=35", "n=17", "k=129", "batch=1,3", "dtype=f64,f32,tf32", "complex=true")
    assert_all_ok(run("op=matmul", *words, *TRANSPOSES, *FULL), 24)


def test_solvers_are_right_and_say_how_they_were_timed(run):
    words = ("n=1,131,1100", "complex=false,true", "dtype=f64,f32", "timer=device")
    rows = run("op=solve,eigh", *words, "cache=hot,cold", *FULL)
    assert_all_ok(rows, 48)
    assert set(rows.query("op == 'eigh'").timed_by) == {"span"}


def test_a_sparse_product_follows_its_buffers(run):
    words = ("rows=127,100003", "per_row=1,27,100", "pattern=grid,random", "dtype=f64,f32")
    assert_all_ok(run("op=spmv", *words, "timer=device", "cache=hot,cold", *FULL), 48)


@pytest.mark.parametrize(
    "problem",
    [
        ("op=triad", "length=1,7,1024,1000003"),
        ("op=gather", "bytes=64,1000008", "reads=1,5001"),
        ("op=gather", "bytes=64,300008", "reads=5001", "dependent=true"),
    ],
)
def test_our_memory_kernels_reach_the_last_element(run, problem):
    rows = run(*problem, "dtype=f64,f32", "timer=sync,device", *FULL)
    assert set(rows.status) == {"ok"} and set(rows.checked_share) == {1}


def test_8_bit_matmul_is_right_or_says_what_it_needs(run):
    rows = run("op=matmul", "m=48", "n=80", "k=2064", "dtype=fp8,int8", *TRANSPOSES, *FULL)
    assert set(rows.status) <= {"ok", "unsupported"}
    assert rows.query("status != 'ok'").message.str.contains("trans_b=true|capability").all()
    integers = rows.query("dtype == 'int8' and trans_a == 0 and trans_b == 1")
    assert list(integers.rel_error) == [0]


def test_every_candidate_that_wins_a_search_is_right(run):
    words = ("m=8,264", "n=136", "k=8200", "dtype=f32,f16", "opt.candidates=16", "timer=device")
    assert_all_ok(run("op=matmul", *words, *FULL), 4)


@pytest.mark.parametrize(
    "problem",
    [
        ("op=matmul", "size=512"),
        ("op=conv2d", "batch=8", "in_channels=64", "out_channels=64", "size=32", "kernel=3"),
    ],
)
def test_f32_is_never_tf32(run, problem):
    rows = run(*problem, "backend=cuda", "dtype=f32,tf32", *QUICK).set_index("dtype")
    assert rows.rel_error["f32"] < 2e-5 < 2e-4 < rows.rel_error["tf32"]
    assert "FMA" in rows.algorithm["f32"] and "tensor cores" in rows.algorithm["tf32"]


def test_a_matmul_output_past_2_to_the_31_elements_works(run):
    words = ("m=46400", "n=46400", "k=16", "dtype=f16")
    assert_all_ok(run("op=matmul", "backend=cuda", *words, *QUICK), 1)


def test_linear_layer_fused_and_in_three_launches(run):
    words = ("m=35", "n=17,72", "k=129", "dtype=f32,tf32,f16,bf16", "cache=hot,cold")
    assert_all_ok(run("op=matmul_bias_relu", "impl=cublas,cublas_unfused", *words, *FULL), 32)


def test_fft_of_every_kind_length_and_rank(run):
    words = ("n=1,6,127", "n2=1,10", "n3=1,9", "batch=3", "kind=c2c,r2c,c2r", "inverse=false,true")
    assert_all_ok(run("op=fft", "impl=cufft", *words, "dtype=f32,f64", *FULL), 96)


def test_a_consumed_input_is_fresh_for_every_recorded_call(run):
    words = ("n=48", "n2=64", "batch=2", "kind=c2r", "timer=device")
    rows = run("op=fft", "impl=cufft", *words, *FULL)
    assert_all_ok(rows, 1)


def test_16_bit_fft_needs_a_power_of_two(run):
    rows = run("op=fft", "impl=cufft", "n=256,100", "batch=4", "dtype=f16,bf16", *FULL)
    assert_all_ok(rows[rows.n == 256], 2)
    assert rows[rows.n == 100].message.str.contains("powers of two").all()


@pytest.mark.parametrize(
    "shape",
    [
        "in_channels=3 out_channels=5 kernel_h=5 kernel_w=20 stride_h=2 stride_w=3",
        "in_channels=16 out_channels=24 kernel=3 pad_h=2 pad_w=1 dilation_h=2 dilation_w=3",
        "in_channels=12 out_channels=18 kernel_h=3 kernel_w=2 groups=3 pad=1",
        "in_channels=8 out_channels=8 kernel=3 groups=8",
        "in_channels=16 out_channels=8 kernel=1",
        "in_channels=16 out_channels=8 kernel=1 stride=2 pad=3",
    ],
)
def test_lopsided_convolution_in_both_layouts(run, shape):
    words = ("batch=3", "height=40", "width=90", "layout=nchw,nhwc", "bias=false,true")
    words += ("dtype=f64,f32,tf32,f16,bf16", "opt.candidates=2")
    assert_all_ok(run("op=conv2d", "impl=cudnn,im2col", *shape.split(), *words, *FULL), 40)


def test_convolution_follows_its_buffers_from_call_to_call(run):
    words = ("batch=2", "in_channels=16", "out_channels=32", "size=14", "kernel=3", "bias=true")
    settings = ("dtype=f16", "layout=nchw,nhwc", "cache=cold", "timer=sync,device")
    assert_all_ok(run("op=conv2d", "impl=cudnn,im2col", *words, *settings, *FULL), 8)


def test_cudnn_reduces_in_16_bits_only_on_request(run):
    stem = ("batch=8", "in_channels=3", "out_channels=64", "size=224", "kernel=7", "stride=2")
    words = ("pad=3", "dtype=f16", "layout=nhwc", "opt.narrow_reduction=false,true")
    rows = run("op=conv2d", "impl=cudnn", *stem, *words, *FULL)
    assert_all_ok(rows, 2)
    (strict,) = rows[~rows.options.str.contains("true")].algorithm
    assert "narrow" not in strict


def test_im2col_takes_a_large_batch_in_steps(run):
    words = ("batch=6", "in_channels=3", "out_channels=5", "size=511", "kernel=11", "bias=true")
    rows = run("op=conv2d", "backend=cuda", "impl=im2col", *words, "layout=nchw,nhwc", *QUICK)
    assert_all_ok(rows, 2)


def test_collectives_on_one_rank(run):
    assert_all_ok(run(COLLECTIVES, "bytes=4100", "dtype=f32,bf16", "timer=sync,device", *FULL), 20)


def test_collectives_on_two_ranks_that_may_share_a_gpu(run):
    rows = run(COLLECTIVES, "bytes=4100,1Mi", "timer=sync,device", "--share", *FULL, ranks=2)
    assert_all_ok(rows, 20)
    assert (rows.member_count == 2).all() and (rows.busbw_gbytes_s > 0).all()


def test_a_deterministic_convolution_takes_the_same_engine_and_gives_the_same_bits(run):
    words = ("op=conv2d", "batch=8", "size=28", "kernel=3", "in_channels=64", "out_channels=64")
    words += ("bias=true", "dtype=bf16", "layout=nhwc", "opt.deterministic=true")
    rows = run(*words, "backend=cuda", "verify=every", "warmup=1", "samples=2,3,4")
    assert_all_ok(rows, 3)
    assert rows.algorithm.nunique() == rows.digest.nunique() == 1 and rows.digest[0]
