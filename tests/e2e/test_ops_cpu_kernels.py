"""Every CPU implementation gives the whole right output, through the real binary."""

import csv
import os
import random

import pytest

import harness

FULL = ("backend=cpu", "verify=full", *harness.QUICK)


@pytest.fixture
def check(run, tmp_path):
    """Runs one implementation, which must be right in every case, or else not built."""

    def run_and_check(op, impl, *args, shapes=(), **options):
        if shapes:
            with open(tmp_path / "shapes.csv", "w") as file:
                writer = csv.DictWriter(file, shapes[0])
                writer.writeheader()
                writer.writerows(shapes)
            args += (f"shapes={file.name}",)
        rows = run(f"op={op}", f"impl={impl}", *FULL, *args, code=None, **options)
        if rows.message.str.contains("not built").all():
            pytest.skip(rows.message[0])
        bad = rows[rows.status != "ok"]
        assert bad.empty, bad[["dtype", "problem", "status", "message", "algorithm"]].to_string()
        assert len(rows) >= max(1, len(shapes))
        return rows

    return run_and_check


def floats(impl):
    return "dtype=f32" if impl == "onednn" else "dtype=f32,f64"


def random_shapes(count, **ranges):
    draw = random.Random(7)
    shapes = [{key: draw.choice(values) for key, values in ranges.items()} for _ in range(count)]
    return list({str(shape): shape for shape in shapes}.values())


SIZES = [1, 1, 2, 7, 16, 33, 64, 100, 257]
PRODUCTS = [{"m": 35, "n": 17, "k": 129}, {"m": 1100, "n": 610, "k": 90}]
PRODUCTS += random_shapes(16, m=SIZES, n=SIZES, k=SIZES)


@pytest.mark.parametrize("impl", ["openblas", "mkl", "onednn"])
def test_matmul(check, impl):
    transposes = "trans_a=false,true", "trans_b=false,true"
    check("matmul", impl, floats(impl), "batch=1,3", *transposes, shapes=PRODUCTS)


@pytest.mark.parametrize("impl", ["openblas", "openblas_unfused", "onednn"])
def test_matmul_bias_relu(check, impl):
    check("matmul_bias_relu", impl, floats(impl), shapes=PRODUCTS)


@pytest.mark.parametrize(("impl", "dtypes"), [("simd", "f32,bf16"), ("onednn", "f32")])
def test_layer_norm(check, impl, dtypes):
    widths = "hidden=1,2,15,33,768,1023,9001"
    check("layer_norm", impl, f"dtype={dtypes}", "rows=1,37", widths, "input_mean=0,100")


def test_simd_is_exact_to_a_few_roundoffs_however_large_the_mean(check):
    rows = check("layer_norm", "simd", "rows=9", "hidden=77,100003", "input_mean=1000,1000000")
    assert rows.rel_error.max() < 5e-6


@pytest.fixture
def tiny_cache(tmp_path):
    """An environment in which each core seems to have a cache of 1 KiB."""
    for cpu in os.sched_getaffinity(0):
        cache = tmp_path / f"sys/devices/system/cpu/cpu{cpu}/cache/index0"
        cache.mkdir(parents=True)
        (cache / "size").write_text("1K\n")
        (cache / "shared_cpu_list").write_text(f"{cpu}\n")
    return {"KSWEEP_SYSFS": str(tmp_path / "sys")}


def test_layer_norm_keeps_its_digits_where_a_row_begins_with_a_peak(check):
    """The hard inputs of so many rows have several such."""
    rows = check("layer_norm", "simd", "rows=8192", "hidden=4096")
    assert list(rows.status) == ["ok"]


def test_layer_norm_out_of_cache(check, tiny_cache):
    shapes = [{"rows": 100_001, "hidden": 3}, {"rows": 301, "hidden": 1023}]
    rows = check("layer_norm", "simd", "dtype=f32,bf16", shapes=shapes, env=tiny_cache)
    assert rows.algorithm.str.contains("streaming").all()


def test_copy_in_and_out_of_cache(check, tiny_cache):
    rows = check("copy", "stream", "dtype=int8", "bytes=1,63,1000003", env=tiny_cache)
    assert list(rows.sort_values("bytes").algorithm.str.contains("streaming")) == [0, 0, 1]
    check("copy", "stream", "dtype=f64,f32,f16,bf16,fp8", "bytes=200008")


LENGTHS = [1, 2, 3, 8, 12, 19, 30]
TRANSFORMS = [{"n": n, "n2": 1, "n3": 1} for n in (1, 2, 5, 127, 1000, 1024, 10007, 65536)]
TRANSFORMS += [{"n": 300, "n2": 150, "n3": 1}]
TRANSFORMS += random_shapes(8, n=LENGTHS, n2=LENGTHS[1:], n3=[1, *LENGTHS])


@pytest.mark.parametrize(("impl", "options"), [("fftw", ["opt.plan=estimate"]), ("mkl", [])])
def test_fft(check, impl, options):
    kinds = "kind=c2c,r2c,c2r", "inverse=false,true"
    rows = check("fft", impl, floats(impl), "batch=1,3", *kinds, *options, shapes=TRANSFORMS)
    assert len(rows) == len(TRANSFORMS) * 2 * 2 * 4


def test_fftw_is_right_though_planning_and_c2r_destroy_the_input(check):
    rows = check("fft", "fftw", "n=24", "n2=1,10", "kind=c2c,c2r", "opt.plan=measure,patient")
    assert set(rows.algorithm.str.extract(r"(\w+)")[0]) == {"measure", "patient"}


def test_long_fftw_planning_is_cut_short_and_says_so(check):
    rows = check("fft", "fftw", "n=362880", "opt.plan=exhaustive", "opt.plan_time=200ms")
    assert rows.algorithm[0].startswith("exhaustive cut short by plan_time")
    assert rows.setup_s[0] >= 0.2


def convolutions():
    draw = random.Random(7)
    for _ in range(40):
        groups = draw.choice([1, 1, 1, 2, 8])
        shape = {
            "batch": draw.choice([1, 1, 3]),
            "groups": groups,
            "in_channels": groups * draw.choice([1, 3, 8, 17]),
            "out_channels": groups * draw.choice([1, 5, 16, 40]),
        }
        pointwise = draw.random() < 0.2
        for extent, axis in ("height", "h"), ("width", "w"):
            kernel, dilation = 1 if pointwise else draw.randint(1, 5), draw.choice([1, 1, 2, 3])
            pad = 0 if pointwise else draw.choice([0, 1, 2, 6])
            shape |= {
                extent: max(1, dilation * (kernel - 1) + 1 - 2 * pad) + draw.choice([0, 3, 30]),
                f"kernel_{axis}": kernel,
                f"stride_{axis}": 1 if pointwise else draw.randint(1, 3),
                f"pad_{axis}": pad,
                f"dilation_{axis}": dilation,
            }
        yield shape


@pytest.mark.parametrize("impl", ["onednn", "im2col"])
def test_conv2d(check, impl):
    variants = floats(impl), "layout=nchw,nhwc", "bias=false,true"
    check("conv2d", impl, *variants, shapes=list(convolutions()))
    lopsided = "height=40", "width=90", "kernel_h=5", "kernel_w=20", "stride_h=2", "stride_w=3"
    check("conv2d", impl, *variants, "in_channels=3", "out_channels=4", *lopsided)
    few_pixels = "size=5", "kernel=3", "in_channels=64", "out_channels=100"
    check("conv2d", impl, *variants, *few_pixels)


@pytest.mark.parametrize("op", ["conv2d_backward_data", "conv2d_backward_weights"])
def test_conv2d_gradients(check, op):
    check(op, "onednn", "layout=nchw,nhwc", "bias=false,true", shapes=list(convolutions()))


def test_attention(check):
    lengths = [1, 2, 31, 128, 300]
    shapes = random_shapes(
        30, batch=[1, 3], heads=[6], kv_heads=[1, 2, 6], seq_q=lengths, seq_kv=lengths,
        head_dim=[1, 24, 64], causal=[0, 1],
    )  # fmt: skip
    shapes = [each for each in shapes if not each["causal"] or each["seq_q"] <= each["seq_kv"]]
    check("attention,attention_backward", "openblas", shapes=shapes)


def test_training_norms(check):
    sizes = "rows=1,37,2000", "hidden=1,2,15,768,1023"
    check("rms_norm", "simd", "dtype=f32,bf16", *sizes)
    check("layer_norm_backward", "onednn", *sizes)
    images = "batch=1,2,9", "channels=1,17,64", "height=1,7", "width=1,30", "layout=nchw,nhwc"
    check("batch_norm,batch_norm_backward", "onednn", *images)


@pytest.mark.parametrize("impl", ["spin", "sleep"])
def test_a_wait_lasts_at_least_as_long_as_asked(check, impl):
    rows = check("wait", impl, "us=0,300,2000")
    assert (rows.min_s >= rows.us * 1e-6).all()


@pytest.mark.parametrize("ranks", [1, 3])
def test_collectives(check, ranks):
    sizes = "bytes=100,300004"
    sums = check("all_reduce,reduce_scatter", "mpi", "dtype=f32,f64", sizes, "--share", ranks=ranks)
    types = "dtype=f64,f32,f16,int8"
    moves = check("all_gather,broadcast,all_to_all", "mpi", types, sizes, "--share", ranks=ranks)
    assert (len(sums), len(moves)) == (8, 24)
    assert set(moves.member_count) == {ranks}
    assert moves.library[0].startswith("Open MPI")


SMALL = {
    "matmul": {"m": 35, "n": 17, "k": 129},
    "matmul_bias_relu": {"m": 35, "n": 17, "k": 129},
    "layer_norm": {"rows": 3, "hidden": 70},
    "fft": {"n": 30, "kind": "c2r"},
    "conv2d": {"in_channels": 8, "out_channels": 16, "size": 9, "kernel": 3, "bias": "true"},
    "copy": {"bytes": 4096},
    "attention": {"heads": 4, "kv_heads": 2, "seq": 20, "head_dim": 16, "causal": "true"},
    "batch_norm": {"batch": 3, "channels": 20, "size": 5},
    "rms_norm": {"rows": 3, "hidden": 70},
}
SMALL |= {f"{op}_backward": SMALL[op] for op in ("attention", "layer_norm", "batch_norm")}
SMALL |= {f"conv2d_backward_{side}": SMALL["conv2d"] for side in ("data", "weights")}


def available(rows):
    if rows.message.str.contains("not built").any() and "ok" not in set(rows.status):
        pytest.skip(rows.message[0])
    return rows[rows.status != "unavailable"]


def small(op):
    return [f"op={op}", "impl=all", *(f"{key}={value}" for key, value in SMALL[op].items()), *FULL]


@pytest.mark.parametrize("op", SMALL)
def test_each_type_is_right_or_else_unsupported_with_a_reason(run, op):
    rows = available(run(*small(op), "dtype=f64,f32,tf32,f16,bf16,fp8,int8", code=None))
    assert set(rows.status) == {"ok", "unsupported"}
    assert (rows[rows.dtype == "f32"].status == "ok").all()
    assert (rows[rows.dtype == "tf32"].status == "unsupported").all()
    assert (rows[rows.status == "unsupported"].message != "").all()


@pytest.mark.parametrize("op", SMALL)
def test_a_call_works_on_the_buffers_it_is_handed(run, op):
    rows = available(run(*small(op), "cache=hot,cold", "residency=resident,alloc", code=None))
    assert set(rows.status) == {"ok"}


def test_flop_counts_do_not_overflow(run):
    rows = run("op=matmul", "size=2048", "backend=cpu", "warmup=0", "samples=1")
    assert list(rows.flop_count) == [17179869184]
    assert list(rows.status) == ["ok"]


@pytest.mark.parametrize(
    "case",
    [
        ("op=matmul", "impl=openblas", "m=1", "n=1", "k=4294967297"),
        ("op=conv2d", "impl=im2col", "size=65537", "kernel=1", "in_channels=1", "out_channels=1"),
        ("op=all_reduce", "bytes=17179869188"),
    ],
    ids=lambda case: case[0],
)
def test_a_size_past_32_bits_is_unsupported_rather_than_truncated(run, case):
    rows = run(*case, "backend=cpu", code=1)
    assert list(rows.status) == ["unsupported"]
    assert "32-bit" in rows.message[0]


@pytest.mark.full
@pytest.mark.alone
@pytest.mark.parametrize(
    "case",
    [
        ("op=copy", "dtype=int8", "bytes=2147483777"),
        ("op=matmul", "impl=openblas", "m=46400", "n=46400", "k=2"),
    ],
    ids=lambda case: case[0],
)
def test_an_operand_of_more_than_2_to_the_31_elements_works_or_is_oom(run, case):
    rows = run(*case, "backend=cpu", "warmup=0", "samples=1", code=None)
    assert list(rows.status) in (["ok"], ["oom"])
