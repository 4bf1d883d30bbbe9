"""Complex products, solve, eigh, spmv, triad and gather on the CPU."""

import itertools
import sys

import h5py
import numpy as np
import pytest
import scipy.sparse

from harness import QUICK, ROOT, as_json, plugin
from op_probe import Probe

IN_NUMPY = (f"--plugin={ROOT}/tests/plugins/scientific_kernels.py", f"--python={sys.executable}")
ONCE = ("backend=cpu", "warmup=0", "samples=1")
EITHER = "false,true"


def assert_all_ok(rows):
    rows = rows[(rows.impl != "mkl") | (rows.status != "unavailable")]
    assert set(rows.status) == {"ok"}, rows[rows.status != "ok"][["problem", "impl", "message"]]
    assert set(rows.checked_share) == {1}


@pytest.mark.parametrize(
    ("words", "flops", "size"),
    [
        ("op=matmul m=3 n=5 k=7 batch=2 complex=true", 8 * 2 * 3 * 5 * 7, 16 * 2 * (21 + 35 + 15)),
        ("op=solve n=30", 2 * 30**3 / 3 + 1.5 * 30**2, 8 * (900 + 60)),
        ("op=solve n=30 complex=true", 8 * 30**3 / 3 + 6 * 30**2, 16 * (900 + 60)),
        ("op=eigh n=30 complex=true", 40 * 30**3 / 3, 16 * 2 * 900 + 8 * 30),
        ("op=spmv rows=1000 per_row=7", 14000, 12 * 7000 + 4 * 1001 + 16 * 1000),
        ("op=triad length=3e9", 6e9, 24 * 3e9),
        ("op=gather bytes=4Gi", 0, 8 * 2**26),
    ],
)
def test_the_work_is_counted_as_the_field_does(words, flops, size):
    (case,) = as_json("plan", *words.split(), "dtype=f64", "backend=cpu")
    assert (case["flop_count"], case["byte_count"]) == (flops, size)


@pytest.mark.parametrize(
    "words",
    [
        f"op=matmul m=1,35 n=1,17 k=129 batch=1,3 trans_a={EITHER} trans_b=true complex=true",
        f"op=solve,eigh n=1,2,3,131 complex={EITHER}",
        f"op=eigh n=37 complex={EITHER} verify=full",
        "op=spmv rows=1000 per_row=1,30 pattern=grid,random impl=csr,mkl cache=hot,cold",
        "op=spmv rows=300007 per_row=5 pattern=random impl=csr",
        "op=triad length=1,1001,9000001 impl=stream",
        "op=gather bytes=64,1000,70000000 reads=1,20011 impl=loads",
        "op=gather bytes=64,1000,1000000 reads=20011 dependent=true impl=loads",
    ],
    ids=lambda words: words.split()[0],
)
def test_our_kernels_are_right(run, words):
    impls = [] if "impl" in words else ["impl=openblas,mkl"]
    assert_all_ok(run(*words.split(), *impls, "dtype=f32,f64", *ONCE))


def test_a_product_that_does_not_know_of_complex_numbers_is_refused(run):
    words = ("op=matmul", "size=16", f"complex={EITHER}", "impl=unsound,unaware,aware")
    rows = run(*words, plugin("unsound"), *IN_NUMPY, *ONCE)
    refused = rows[rows.status != "ok"]
    assert len(rows) == 6 and sorted(refused.impl) == ["unaware", "unsound"]
    assert set(refused.status) == {"unsupported"} and set(refused.complex) == {1}


def sparse_pattern(**params):
    probe = Probe("spmv", "f64", **params)
    starts, columns, values, x = probe.input_buffers()
    matrix = scipy.sparse.csr_array((values, columns, starts), (len(x), len(x)))
    matrix.check_format()
    assert matrix.has_canonical_format and set(np.diff(starts)) == {params["per_row"]}
    np.testing.assert_allclose(probe.reference(), matrix @ x, atol=1e-13)
    return matrix.toarray() != 0


@pytest.mark.parametrize(("per_row", "reach"), [(7, 1), (19, 2), (27, 3)])
def test_a_grid_joins_each_point_to_its_nearest(per_row, reach):
    pattern = sparse_pattern(rows=6**3, per_row=per_row)
    steps = [s for s in itertools.product((-1, 0, 1), repeat=3) if np.abs(s).sum() <= reach]
    inside = {np.ravel_multi_index(np.add((2, 3, 4), step), (6, 6, 6)) for step in steps}
    assert set(np.flatnonzero(pattern[2 * 36 + 3 * 6 + 4])) == inside
    assert (pattern == pattern.T).all()


@pytest.mark.parametrize("pattern", ["grid", "random"])
@pytest.mark.parametrize(("rows", "per_row"), [(27, 27), (28, 2), (215, 100), (997, 600)])
def test_any_sparse_matrix_has_distinct_ascending_columns_and_uses_all(rows, per_row, pattern):
    used = sparse_pattern(rows=rows, per_row=per_row, pattern=pattern).any(0)
    assert used.mean() > 0.7


@pytest.mark.parametrize("lines", [1, 2, 3, 64, 1000, 4097])
def test_a_chain_is_one_cycle_through_every_line_with_no_steady_stride(lines):
    table, start = Probe("gather", bytes=64 * lines, dependent=True).input_buffers()
    places = list(itertools.accumulate(range(lines), lambda at, _: table[at], initial=start[0]))
    assert sorted(places[1:]) == list(range(0, 16 * lines, 16)) and places[-1] == places[0]
    assert lines < 64 or np.mean(np.diff(places, 2) == 0) < 0.1


def test_a_chain_reports_one_read(run, out):
    rows = run("op=gather", "bytes=4Ki", "dependent=true", "reads=1Ki,64Ki", "backend=cpu", *QUICK)
    assert list(rows.calls_per_sample % rows.reads) == [0, 0]
    assert rows.min_s.between(2e-10, 1e-6).all() and (rows.min_s <= rows.time_s).all()
    with h5py.File(out) as file:
        assert file["samples"][:].max() == rows.max_s.max()


def test_a_chain_that_would_stay_in_a_cache_is_refused(run):
    rows = run("op=gather", "bytes=1Mi", "dependent=true", "reads=100,16Ki", *ONCE)
    assert list(rows.status) == ["unsupported", "ok"] and "16384" in rows.message[0]


def test_other_methods_pass_and_one_bad_element_does_not(run, tmp_path):
    (tmp_path / "sweep.yaml").write_text("""
        defaults: {impl: scipy, dtype: [f32, f64]}
        sweeps:
          - {op: solve, n: 300, complex: [false, true], opt.error: [0, 0.003]}
          - {op: eigh, n: 90, complex: [false, true], opt.error: [0, 0.003], opt.driver: [ev, evr]}
          - {op: spmv, rows: 500}
          - {op: gather, impl: chain, bytes: 1Ki, dependent: true, reads: 64,
             opt.skipped: [0, 1, 16]}
    """)
    env = {"KSWEEP_KEEP_EXECUTOR": "1"}
    rows = run(tmp_path / "sweep.yaml", *IN_NUMPY, *ONCE, env=env, code=1)
    is_spoilt = rows.options.str.contains(r"error=0\.|skipped=1")
    assert_all_ok(rows[~is_spoilt])
    assert list(rows[is_spoilt].status) == ["wrong"] * 16


def test_every_row_of_the_sweep_hpc_runs_at_a_small_size(run):
    sizes = "m=32 n=16 k=32 n2=6 n3=6 rows=4Ki length=4Ki bytes=4Ki reads=4Ki repeats=1 load=burst"
    words = ("--only=backend=cpu", "--cpu-unit=core", "--share", "--strict", *ONCE[1:])
    rows = run("hpc", *sizes.split(), *words, ranks=2)
    assert_all_ok(rows)
    assert set(rows.op) >= {"solve", "eigh", "fft", "spmv", "triad", "gather", "send_recv"}


def test_the_error_of_solve_is_the_scaled_residual_of_hpl():
    probe = Probe("solve", "f64", n=50)
    a, b = probe.tensors()
    x = np.linalg.solve(a, b) + 1e-9
    scale = 2**-53 * 50 * (np.linalg.norm(a, np.inf) * abs(x).max() + abs(b).max())
    (found,) = probe.check([*probe.input_buffers(), x], [np.inf])
    assert found.worst_error == pytest.approx(abs(a @ x - b).max() / scale, rel=1e-3)
    assert probe.work.tolerance == 16
