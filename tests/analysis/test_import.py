"""`import` turns a profile into a workload that holds all its time, and that ksweep runs."""

import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import harness
from traces import F32, Op, Tensor, trace

T, TRANSPOSED, NHWC = Tensor, (1, 0), (0, 2, 3, 1)
MM = Op("aten::mm", [T([35, 129]), T([129, 17], TRANSPOSED)])
IMAGE, FILTERS, OUTPUT = T([2, 6, 40, 90]), T([8, 3, 5, 20]), T([2, 8, 19, 24])
GEOMETRY = [[2, 3], [1, 0], [1, 1], False, [0, 0], 2]
CONV = (
    "batch=2 in_channels=6 height=40 width=90 out_channels=8 kernel_h=5 kernel_w=20 "
    "stride_h=2 stride_w=3 pad_h=1 groups=2"
)
UPSAMPLING = [T([2, 8, 19, 24]), T([8, 3, 5, 20])], [[2, 3], [1, 0], [1, 1], True, [1, 1], 2]
QKV = [T([2, 8, 5, 16]), T([2, 4, 7, 16]), T([2, 4, 7, 16])]
QKV_BY_SEQ = [T([2, 5, 8, 16]), T([2, 7, 4, 16]), T([2, 7, 4, 16])]
ATTENTION = "batch=2 heads=8 kv_heads=4 seq_q=5 seq_kv=7 head_dim=16"
SQUARE = [T([2, 8, 7, 16]), *QKV[1:]]
CAUSAL = ATTENTION.replace("seq_q=5", "seq_q=7") + " causal=true"
SDPA, COMPLEX = "aten::_scaled_dot_product_", "c10::complex<float>"


VALUES = Op("aten::values", [], [], [Op("aten::alias", [T([6200])], [])])


class Sparse(Tensor):
    strides = ()


def backward(mask, kernels=(("kernel", 10),)):
    arguments = [OUTPUT, IMAGE, FILTERS, [8], *GEOMETRY, mask]
    return Op("aten::convolution_backward", arguments, list(kernels))


@pytest.fixture
def imported(analyze):
    """The workload of a trace or a log, given as text."""

    def read(text, name="step.json"):
        Path(name).write_text(text)
        read.printed = analyze("import", name, "-o", "workload.csv")
        return pd.read_csv("workload.csv", dtype={"name": str}).query("name != 'power'")

    return read


def planned():
    """As ksweep reads the workload."""
    done = harness.ksweep("plan", "shapes=workload.csv", "backend=cpu", "--format=json")
    assert not done.stderr
    cases = (case for case in json.loads(done.stdout) if case["name"] != "power")
    return [f"{case['op']} {case['dtype']} {case['problem']}" for case in cases]


CALLS = [
    (MM, "matmul bf16 m=35 n=17 k=129 trans_b=true"),
    (
        Op("aten::addmm", [T([17]), T([35, 129], TRANSPOSED), T([129, 17]), 1, 1]),
        "matmul bf16 m=35 n=17 k=129 trans_a=true",
    ),
    (
        Op("aten::bmm", [T([6, 3, 5], (1, 0, 2)), T([6, 5, 7], (0, 2, 1))]),
        "matmul bf16 m=3 n=7 k=5 batch=6 trans_b=true",
    ),
    (Op("aten::addmv_", [T([3]), T([3, 5]), T([5])]), "matmul bf16 m=3 n=1 k=5"),
    (Op("aten::mm", [T([1, 5], TRANSPOSED), T([5, 7])]), "matmul bf16 m=1 n=7 k=5"),
    (
        Op("aten::mm", [T([3, 5], kind=F32), T([5, 7], kind=F32)], [("gemm_f32f32_tf32f32", 1)]),
        "matmul tf32 m=3 n=7 k=5",
    ),
    (
        Op(
            "aten::_scaled_mm",
            [T([3, 5], kind="c10::Float8_e5m2"), T([5, 7], kind="c10::Float8_e4m3fn")],
        ),
        "matmul fp8 m=3 n=7 k=5",
    ),
    (
        Op("aten::convolution", [T(IMAGE.dims, NHWC), FILTERS, T([8]), *GEOMETRY]),
        f"conv2d bf16 {CONV} bias=true layout=nhwc",
    ),
    (
        Op("aten::convolution", [T([2, 6, 90]), T([8, 6, 5]), None, [3], [1], [2], False, [0], 1]),
        "conv2d bf16 batch=2 in_channels=6 height=1 width=90 out_channels=8 kernel_h=1 kernel_w=5 "
        "stride_w=3 pad_w=1 dilation_w=2",
    ),
    (
        Op("aten::convolution", [*UPSAMPLING[0], None, *UPSAMPLING[1]]),
        f"conv2d_backward_data bf16 {CONV}",
    ),
    (
        Op(
            "aten::convolution_backward",
            [IMAGE, *UPSAMPLING[0], [0], *UPSAMPLING[1], [True, False, False]],
        ),
        f"conv2d bf16 {CONV}",
    ),
    (backward([False, True, True]), f"conv2d_backward_weights bf16 {CONV}"),
    (Op(SDPA + "flash_attention", [*SQUARE, 0.0, True, False]), f"attention bf16 {CAUSAL}"),
    (
        Op(SDPA + "efficient_attention", [*QKV, None, True, 0.0, False]),
        f"attention bf16 {ATTENTION}",
    ),
    (
        Op(
            SDPA + "flash_attention_for_cpu_backward",
            [SQUARE[0], *SQUARE, SQUARE[0], T([2, 8, 7]), 0.0, True],
        ),
        f"attention_backward bf16 {CAUSAL}",
    ),
    (
        Op("flash_attn::_flash_attn_forward", [*QKV_BY_SEQ, 0.0, 0.25, True, -1, -1]),
        f"attention bf16 {ATTENTION} causal=true",
    ),
    (
        Op("aten::mm", [T([3, 5], kind=COMPLEX), T([5, 7], kind=COMPLEX)]),
        "matmul f32 m=3 n=7 k=5 complex=true",
    ),
    (Op("aten::_linalg_eigh", [T([9, 9], kind=COMPLEX), None, True]), "eigh f32 n=9 complex=true"),
    (Op("aten::_linalg_solve_ex", [T([9, 9], kind=F32), T([9], kind=F32), True]), "solve f32 n=9"),
    (Op("aten::linalg_lu_factor_ex", [T([9, 9], kind=F32), True, False]), "solve f32 n=9"),
    (
        Op("aten::addmv_", [T([900]), Sparse([900, 900], kind=F32), T([900])], below=[VALUES]),
        "spmv f32 rows=900 per_row=7",
    ),
    (Op("aten::native_layer_norm", [T([2, 3, 5, 7]), [5, 7]]), "layer_norm bf16 rows=6 hidden=35"),
    (
        Op("aten::native_layer_norm_backward", [T([2, 3, 5]), T([2, 3, 5]), [5]]),
        "layer_norm_backward bf16 rows=6 hidden=5",
    ),
    (Op("aten::_fused_rms_norm", [T([2, 3, 5]), [5]]), "rms_norm bf16 rows=6 hidden=5"),
    (
        Op("aten::cudnn_batch_norm", [T([2, 3, 5, 7], NHWC), *[T([3])] * 4, True, 0.1]),
        "batch_norm bf16 batch=2 channels=3 height=5 width=7 layout=nhwc",
    ),
    (
        Op("aten::native_batch_norm_backward", [T([4, 3]), T([4, 3]), *[T([3])] * 5, True]),
        "batch_norm_backward bf16 batch=4 channels=3",
    ),
    (
        Op("aten::_fft_c2r", [T([3, 12, 11], kind=COMPLEX), [1, 2], 2, 20]),
        "fft f32 n=12 n2=20 batch=3 inverse=true kind=c2r",
    ),
    (
        Op("aten::_fft_c2c", [T([3, 12, 11], kind=COMPLEX), [1], 0, False]),
        "fft f32 n=12 batch=33 inverse=true",
    ),
]


@pytest.mark.parametrize(("op", "case"), CALLS, ids=lambda each: getattr(each, "name", ""))
def test_a_call_becomes_its_problem(imported, op, case):
    assert imported(trace([op, op]))["calls"].tolist() == [2]
    assert planned() == [case]


@pytest.mark.parametrize(
    "op",
    [
        Op("aten::mm", [Sparse([3, 5]), T([5, 7])]),
        Op(SDPA + "attention_math", [*QKV, None, 0.0, False]),
        Op("aten::_linalg_eigh", [T([4, 9, 9], kind=F32), None, True]),
        Op("aten::_linalg_eigh", [T([9, 9], kind=F32), None, False]),
        Op("aten::_linalg_solve_ex", [T([9, 9], kind=F32), T([9, 9], kind=F32), True]),
        Op("aten::convolution", [T([1, 2, 8, 8, 8]), T([2, 2, 3, 3, 3]), None, *GEOMETRY]),
        Op("aten::native_batch_norm", [T([2, 3, 5, 7]), *[T([3])] * 4, False, 0.1]),
        Op(SDPA + "flash_attention", [*QKV[:2], T([2, 4, 7, 8]), 0.0, False]),
        Op(SDPA + "efficient_attention", [*QKV, None, True, 0.0, True]),
        Op("flash_attn::_flash_attn_forward", [*QKV_BY_SEQ, 0.0, 0.25, True, 3, 0]),
        Op("aten::_fft_r2c", [T([2, 3, 4, 5], kind=F32), [0, 1, 2, 3], 0, True]),
    ],
    ids=lambda op: op.name,
)
def test_what_ksweeps_own_ops_cannot_do_is_not_given_to_them(imported, op):
    first = imported(trace([op])).iloc[0]
    assert first["traced_s"] == 1e-5
    assert first["op"] in ("aten", "other") or first["stand_in"] == np.True_


@pytest.mark.parametrize(
    ("name", "more", "gpu", "lack", "calls"),
    [
        ("cudnn_attention", [T([2, 1, 5, 7]), True, 0.0, False], True, "mask", 2),
        ("flash_attention_for_cpu", [0.0, False, T([5, 7]), 0.25], False, "mask", 1),
        ("flash_attention", [0.1, False, False, 0.25], True, "dropout", 1),
    ],
)
def test_attention_with_more_is_not_taken_for_the_plain_one(imported, name, more, gpu, lack, calls):
    row = imported(trace([Op(SDPA + name, [*QKV, *more])], gpu)).loc[0]
    assert row[["op", "stand_in", "calls"]].tolist() == ["attention", True, calls]
    assert lack in row["reason"]


def test_an_operator_that_does_more_than_compute_is_never_called(imported):
    rows = imported(trace([Op("aten::from_file", [T([3])], [("kernel", 90)])]))
    assert rows[["op", "reason"]].values.tolist() == [
        ["other", "not among the operators that aten may call"]
    ]


@pytest.mark.parametrize("gpu", [True, False])
def test_each_moment_counts_once(imported, gpu):
    wide = [T([35, 129], kind=F32), T([129, 17], TRANSPOSED, F32)]
    autocast = Op("aten::mm", wide, [], [Op("aten::copy_", kernels=[("cast", 3)]), MM])
    by_steps = Op("aten::rms_norm", [T([2, 5]), [5]], [], [Op("aten::pow"), Op("aten::mul")])
    ops = [
        Op("aten::linear", [], [], [autocast]),
        MM,
        by_steps,
        Op("aten::mul", [], [("a", 20), ("b", 7)]),
    ]
    rows = imported(trace(ops, gpu)).query("traced_s > 0").set_index("name")
    assert rows["calls"].to_dict() == {
        "aten::mm": 2,
        by_steps.name: 1,
        "aten::mul": 1,
        "aten::copy_": 1,
    }
    assert (rows["traced_s"] * 1e6).tolist() == approx([20, 20, 27, 3])
    assert rows.loc["aten::mm", "dtype"] == "bf16"
    assert (
        f"2 cases cover 57.1% of 0.07 ms of {'GPU' if gpu else 'CPU'} time" in imported.printed.out
    )
    assert "aten::mul     1      38.6%" in imported.printed.out


def test_the_copy_that_every_c2r_makes_is_part_of_it_and_its_scaling_is_not(imported):
    clone = Op("aten::clone", [], [], [Op("aten::copy_", kernels=[("Memcpy DtoD", 4)])])
    arguments = [T([3, 12, 11], kind=COMPLEX), [1, 2], 2, 20]
    c2r = Op("aten::_fft_c2r", arguments, below=[clone, Op("aten::mul", kernels=[("scale", 3)])])
    times_us = imported(trace([c2r])).query("traced_s > 0").set_index("op").traced_s * 1e6
    assert times_us.to_dict() == approx({"fft": 14, "other": 3})


@pytest.mark.parametrize(
    ("kernels", "data_us"),
    [
        ([("x_dgrad", 30), ("Memset", 2), ("x_wgrad", 8)], 31),
        ([("gemm", 32), ("x_wgrad", 8)], 32),
        ([("gemm", 32), ("gemm", 8)], 20),
    ],
)
def test_two_gradients_share_their_calls_time(imported, kernels, data_us):
    rows = imported(trace([backward([True, True, False], kernels)])).set_index("op")
    assert rows.loc["conv2d_backward_data", "traced_s"] * 1e6 == approx(data_us)
    assert rows.loc["conv2d_backward_weights", "traced_s"] * 1e6 == approx(40 - data_us)


def test_a_kernel_of_no_operator_is_kept_under_its_own_name(imported):
    replayed = [
        {"cat": "kernel", "name": name, "dur": 15}
        for name in ("void at::(anonymous namespace)::soft<float>(int)", "=1+1")
    ]
    rows = imported(trace([MM], more=replayed))
    gaps = rows.query("op == 'other'")
    assert gaps["name"].tolist() == ["at::soft", "'=1+1"]
    assert set(gaps["reason"]) == {"no operator launched it"}
    assert "no operator launched 75%" in imported.printed.err


def test_several_traces_add_up(analyze):
    Path("a.json").write_text(trace([MM]))
    Path("b.pt.trace.json.gz").write_bytes(gzip.compress(trace([MM, MM]).encode()))
    assert not analyze("import", "a.json", "b.pt.trace.json.gz").err
    assert pd.read_csv("workload.csv")["calls"].sum() == 3


GOOD = trace([MM]).encode()
LAUNCH = {"cat": "cuda_runtime", "name": "cudaLaunchKernel"}


def only_the_host(factors):
    """Of a product that is handed to an accelerator."""
    return trace([Op("aten::mm", factors, [("", 25)])], gpu=False).encode()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.json", GOOD.replace(b"Input Dims", b"x"), "recorded without shapes"),
        ("a.json", GOOD.replace(b"Input Strides", b"x"), "upgrade"),
        ("a.json", GOOD[:-30], "cut short"),
        ("a.json.gz", gzip.compress(GOOD)[:-30], "cut short"),
        ("a.json", b"", "cut short"),
        ("a.json", trace([MM], gpu=False, more=[LAUNCH]).encode(), "its kernels are missing"),
        ("a.json", only_the_host([T([4096, 4096])] * 2), "its kernels are missing"),
        ("a.json", only_the_host([T([1, 4096]), T([4096, 14336])]), "its kernels are missing"),
        ("a.json", GOOD.replace(b"cpu_op", b"x"), "has no operators"),
        ("a.json", b'{"traceEvents": [{"cat": "tensorflow", "ph": "X"}]}', "not a trace"),
        ("a.json", b'{"traceEvents": [1]}', "not a trace"),
        ("a.json", b"[]", "not a trace"),
        ("a.nsys-rep", bytes(range(256)), "MKL_VERBOSE=1"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_file_of_no_use_is_told_how_to_record_one(refusal, name, content, cause):
    Path(name).write_bytes(content)
    Path("workload.csv").write_text("kept")
    message = refusal("import", name)
    assert cause in message and "record_shapes=True" in message
    assert Path("workload.csv").read_text() == "kept"


def test_a_trace_is_never_written_over(refusal):
    Path("a.json").write_bytes(GOOD)
    Path("b.json").write_bytes(GOOD)
    assert "will not write over" in refusal("import", "a.json", "-o", "b.json")


TAIL = "CNR:OFF Dyn:1 FastMM:1 TID:0  NThr:2"
LOGGED = {  # a * stands for an address
    "DGEMM(T,N,17,35,129,*,*,129,*,129,*,*,17)": "matmul f64 m=35 n=17 k=129 trans_b=true",
    "SGEMM_64(n,c,3,5,7,*,*,3,*,5,*,*,3)": "matmul f32 m=5 n=3 k=7 trans_a=true",
    "HGEMM_BATCH_STRIDED(N,N,3,5,7,*,*,3,21,*,7,35,*,*,3,15,6)": "matmul f16 m=5 n=3 k=7 batch=6",
    "DGEMM_BATCH(N,N,3,5,7,*,*,3,*,7,*,*,3,1,4)": "matmul f64 m=5 n=3 k=7 batch=4",
    "GEMM_BF16BF16F32(N,N,3,5,7,*,*,3,*,7,*,*,3)": "matmul bf16 m=5 n=3 k=7",
    "GEMM_S8U8S32(N,N,F,3,5,7,*,*,3,*,*,7,*,*,*,3,*)": "matmul int8 m=5 n=3 k=7",
    "DGEMV(T,35,17,*,*,35,*,1,*,*,1)": "matmul f64 m=1 n=17 k=35 trans_b=true",
    "SGEMM_COMPUTE(P,N,17,35,129,*,129,*,129,*,*,17)": "matmul f32 m=35 n=17 k=129",
    "ZGEMM3M(C,N,3,5,7,*,*,7,*,7,*,*,3)": "matmul f64 m=5 n=3 k=7 trans_b=true complex=true",
    "CGETRF(20,20,*,30,*,0)": "solve f32 n=20 complex=true",
    "DGESV(40,2,*,40,*,*,40,0)": "solve f64 n=40",
    "ZHEEVD(V,U,20,*,20,*,*,900,*,900,*,90,0)": "eigh f64 n=20 complex=true",
    "ZAXPY(100,*,*,1,*,-1)": "triad f64 length=200",
    "SCOPY(100,*,1,*,1)": "copy f32 bytes=400",
    "FFT(dcbi20v12,input_strides:{0,12},tLim:2,desc:0x1)": "fft f64 n=20 batch=12 inverse=true",
    "FFT(srfo12:20:11x20:1:-1*5:240:132,tLim:1)": "fft f32 n=12 n2=20 batch=5 kind=r2c",
    "FFT(drbo4x6x10,bScale:0.5,tLim:1)": "fft f64 n=4 n2=6 n3=10 inverse=true kind=c2r",
}


@pytest.mark.parametrize("call", LOGGED)
def test_a_call_of_mkl_becomes_its_row_major_problem(imported, call):
    rows = imported(f"MKL_VERBOSE {call} 1.50ms {TAIL}\n".replace(",*", ",0x7f00") * 2, "mkl.log")
    assert rows[["calls", "traced_s"]].values.tolist() == [[2, 0.003]]
    assert planned() == [LOGGED[call]]


STAND_INS = {
    "ZTRSM(R,U,N,N,60,18,*,*,18,*,60)": "matmul f64 m=18 n=60 k=9 complex=true",
    "CHERK(U,C,18,60,*,*,60,*,*,18)": "matmul f32 m=18 n=18 k=30 trans_b=true complex=true",
    "DPOTRF(U,100,*,100,0)": "solve f64 n=79",
    "DGEQRF(400,100,*,400,*,*,9,0)": "solve f64 n=200",
    "DSYEV(N,U,100,*,100,*,*,900,0)": "eigh f64 n=74",
    "ZHEGVD(1,V,U,20,*,30,*,30,*,*,2000,*,2000,*,1000,0)": "eigh f64 n=22 complex=true",
    "DZNRM2(150,*,1)": "triad f64 length=100",
    "IDAMAX(300,*,1)": "triad f64 length=100",
    "ZGBTRF(20,20,2,2,*,30,*,0)": "matmul f64 m=192 n=192 k=192 trans_b=true complex=true",
}


@pytest.mark.parametrize("call", STAND_INS)
def test_a_routine_without_an_op_gets_a_stand_in_of_its_type(imported, call):
    rows = imported(f"MKL_VERBOSE {call} 1.50ms {TAIL}\n".replace(",*", ",0x7f00"), "mkl.log")
    assert rows.loc[0, ["stand_in", "traced_s"]].tolist() == [True, 0.0015]
    assert planned()[0] == STAND_INS[call]


def test_a_query_of_the_workspace_is_no_call(imported):
    rows = imported(f"MKL_VERBOSE DSYEVD(V,U,99,0x1,99,0x2,0x3,-1,0x4,-1,0) 9us {TAIL}", "a.log")
    assert rows["op"].tolist() == ["other"]
    assert "nothing can be run" in imported.printed.err


def test_a_sparse_call_is_read_from_its_two_lines(imported):
    def call(name, more):
        matrix = "A:[fmt:csr,dims:9000x9000,nnz:62000,indexing:0-based,mat_id:0],descr:[GEN/?/?]"
        return (
            f"MKL_VERBOSE BEGIN mkl_sparse_{name}(op:N,{matrix},{more})\n"
            f"MKL_VERBOSE END mkl_sparse_{name}() 2.00ms {TAIL}\n"
        )

    log = call("d_mv", "beta:0") * 2 + call("c_mm", "cols:4,beta:(0,0)")
    rows = imported(log + call("d_mv", "beta:0").splitlines()[0], "mkl.log")
    assert rows.loc[:1, ["calls", "traced_s"]].values.tolist() == [[2, 0.004], [8, 0.002]]
    assert planned()[:2] == ["spmv f64 rows=9000 per_row=7", "spmv f32 rows=9000 per_row=7"]
    assert "1 of 4 calls are cut short" in imported.printed.err


def test_a_log_may_hold_anything_else(imported):
    log = f"""step 1: énergie
MKL_VERBOSE oneMKL 2026 Product build for Intel(R) 64 architecture, Lnx 2.60GHz lp64 gnu_thread
[1,0]<stdout>:MKL_VERBOSE DGTSV(20,1,0x1,0x2,0x3,0x4,20,0) 2,00s {TAIL}
MKL_VERBOSE SGEMM_BATCH({{N,T}},{{N,N}},{{2,4}},{{3,3}},{{5,5}},0x1,{{9,9}},2,{{1,2}}) 500us {TAIL}
MKL_VERBOSE DGEMM(N,N,3,"""
    rows = imported(log, "slurm-1.out")
    assert rows["traced_s"].tolist() == approx([4e-4, 1e-4, 0, 0, 2])
    assert planned()[:2] == [
        "matmul f32 m=3 n=4 k=5 batch=2 trans_b=true",
        "matmul f32 m=3 n=2 k=5",
    ]
    assert "1 of 3 calls are cut short" in imported.printed.err


def test_a_workload_runs_and_weighs_as_it_is(imported, as_json):
    product = Op("aten::mm", [T([35, 129], kind=F32), T([129, 17], TRANSPOSED, F32)])
    transform = Op("aten::_fft_r2c", [T([3, 20], kind=F32), [1], 0, True])
    imported(trace([product, transform, Op("aten::add"), product]))
    small = "--only", "name=aten::mm,aten::_fft_r2c"
    done = harness.ksweep("run", "shapes=workload.csv", "backend=cpu", *small, *harness.QUICK)
    assert "warning" not in done.stderr
    assert harness.read("results.h5")["status"].tolist() == ["ok"] * 2
    document = as_json("compare", "results.h5", "results.h5", "--weights=workload.csv")
    (mix,) = (line for line in document["summary"] if line["scope"] == "mix")
    assert (mix["cases"], mix["covered_share"], mix["step_ratio"]) == approx((2, 0.75, 1))
