"""@ksweep.op. test_mutants.py tries the tolerance that it derives."""

import shutil
import subprocess
import sys

import pytest

import harness
from harness import QUICK, ROOT, as_json, ksweep, plugin

OPS = ROOT / "tests/plugins/numpy_ops.py"
PYTHON = f"--python={sys.executable}"
NUMPY = (PYTHON, f"--plugin={OPS}", "backend=cpu")
GLU = ("op=glu", "rows=5", "hidden=9")
KEEP = {"KSWEEP_KEEP_EXECUTOR": "1"}


@pytest.fixture
def sweep(run, tmp_path):
    def run_entries(entries, *words, env=KEEP):
        path = tmp_path / "sweep.yaml"
        path.write_text("sweeps:\n" + "".join(f"- {{{entry}}}\n" for entry in entries))
        return run(path, *words, *QUICK, code=None, env=env)

    return run_entries


def assert_all_right(rows):
    bad = rows[(rows.status != "ok") | (rows.checked_share != 1)]
    assert bad.empty, bad[["op", "impl", "dtype", "problem", "status", "message"]].to_csv()


def test_a_function_is_an_op_with_every_setting(sweep):
    entries = [
        "op: glu, rows: 5, hidden: 9, impl: all, dtype: [f64, f32, f16]",
        "op: lookup, vocab: 50, t: 12, order: [up, down], gain: 2, verify: every",
        "op: in_place, rows: 3, n: 8, cache: [hot, cold], residency: [resident, alloc]",
        "op: head, batch: 2, in: 400",
        "op: transpose, rows: 500, n: 400, impl: numpy",
        "op: largest, rows: 20, n: 4000, dtype: f16, impl: all",
        "op: tight, rows: 9, n: 7, impl: all",
        "op: phases, rows: 9, n: 7, impl: all",
        "op: phases, rows: 9, n: 7, dtype: f64",
    ]
    rows = sweep(entries, *NUMPY)
    assert_all_right(rows)
    assert len(rows) == 21 and (rows.rel_error <= rows.tolerance).all()
    glu = rows.query("op == 'glu' and dtype == 'f32'")
    assert set(glu.impl) == {"by_tanh", "numpy"}
    assert set(glu.flop_count) == {180} and set(glu.byte_count) == {4 * 5 * 27}
    lookup = rows.query("op == 'lookup'").iloc[0]
    assert (lookup.state, lookup.gain, lookup.byte_count) == (8, 2, 864)
    assert rows.query("op == 'transpose'").time_s.item() > 10e-6  # and not the view's


def test_rows_that_old_indices_find_in_the_cache_are_no_skipped_work(sweep):
    rows = sweep(["op: embedding, vocab: 16000, hidden: 512, tokens: 64, impl: all"], *NUMPY)
    assert dict(zip(rows.impl, rows.status, strict=True)) == {"numpy": "ok", "remembers": "wrong"}


def test_a_wrong_row_names_the_element(sweep):
    entries = [
        "op: glu, rows: 5, hidden: 9, opt.fault: [element, nothing]",
        "op: largest, rows: 20, n: 4000, dtype: f16, opt.shift: 1",
        "op: tight, rows: 9, n: 7, opt.error: 0.5",
        "op: loose, n: 99, opt.factor: [2.01, 2.1]",
        "op: phases, rows: 9, n: 7, opt.error: 0.001",
    ]
    rows = sweep(entries, *NUMPY).set_index("options")
    assert list(rows.index[rows.status != "wrong"]) == ["factor=2.01"]
    assert (
        "1 of 45 elements is wrong, in rows 3, hidden 5; element 32"
        in rows.message["fault=element"]
    )
    assert "45 of 45" in rows.message["fault=nothing"]
    assert "in rows 5, n 2; element 37 is" in rows.message["error=0.5"]
    assert "in rows 2, n 1, part 1" in rows.message["error=0.001"]


def test_what_cannot_be_checked_blames_no_kernel(sweep):
    entries = ["op: root, n: 9", "op: dropout, n: 9999", "op: tight, rows: 9, n: 7, down: true"]
    rows = sweep([*entries, "op: transpose, rows: 5, n: 4"], *NUMPY).set_index("op")
    assert rows.status["transpose"] == "error" and "not row-major" in rows.message["transpose"]
    assert rows.status["root"] == "error" and "fill=" in rows.message["root"]
    assert rows.status["dropout"] == "error" and "random numbers" in rows.message["dropout"]
    assert rows.status["tight"] == "unsupported" and "joins its rows" in rows.message["tight"]


def test_an_implementation_may_be_in_c_or_in_another_file(run, tmp_path):
    shutil.copy(OPS, tmp_path)
    (tmp_path / "other.py").write_text(
        "import ksweep, numpy_ops\n"
        '@ksweep.implementation("glu", arrays="numpy", returns=True)\n'
        "def other(x, hidden): return numpy_ops.glu(x, hidden)\n"
    )
    files = [f"--plugin={tmp_path}/{name}.py" for name in ("other", "numpy_ops")]
    words = (plugin("glu"), *files, PYTHON, *GLU, "impl=all", "opt.skipped=0,1", *QUICK)
    rows = run(*words, ranks=2, code=1)
    assert sorted(rows.impl[rows.status == "ok"]) == ["by_tanh", "in_c", "numpy", "other"]
    assert "element 44 is" in rows.message[rows.status == "wrong"].item()
    assert "the op glu, which is unknown" in ksweep("plan", plugin("glu"), *GLU, code=2).stderr


def test_an_edited_op_is_not_resumed_even_under_a_kernel_in_c(out, tmp_path):
    first, second = tmp_path / "first.py", tmp_path / "second.py"
    shutil.copy(OPS, first)
    second.write_text(OPS.read_text().replace("(1 + np.exp", "(2 + np.exp"))
    words = (plugin("glu"), PYTHON, *GLU, "impl=in_c", *QUICK, "-o", out)
    ksweep("run", f"--plugin={first}", *words)
    ksweep("run", f"--plugin={first}", *words, "--resume")
    assert "has changed" in ksweep("run", f"--plugin={second}", *words, "--resume", code=2).stderr


def test_results_need_no_plugin_to_be_shown_reported_and_accepted(run, out, tmp_path):
    from ksweep_analysis.cli import main

    (tmp_path / "shapes.csv").write_text("op,rows,hidden\nglu,64,32\nglu,128,32\n")
    run(*NUMPY, f"shapes={tmp_path}/shapes.csv", "impl=all", "repeats=3", "max_time=10ms")
    assert len(as_json("show", out, "--only", "rows=64")) == 6
    harness.level_times(out)
    contract, page = str(tmp_path / "contract.yaml"), tmp_path / "page.html"
    assert not main(["report", str(out), "-o", str(page)]) and "glu" in page.read_text()
    assert not main(["contract", str(out), "--count", "1", "-o", contract])
    assert not main(["accept", contract, str(out)])


def declared(tmp_path, arguments, function="def f(x): return x"):
    path = tmp_path / "mine.py"
    path.write_text(f'import ksweep, random\n@ksweep.op({arguments}, arrays="numpy")\n{function}\n')
    return PYTHON, f"--plugin={path}"


@pytest.mark.parametrize(
    ("arguments", "function", "complaint"),
    [
        ('"m n -> m n"', "def f(x): return x.T", "returns the shape [6, 4] for out"),
        ('"n -> n, n"', "def f(x): return x", "its signature has 2"),
        ('"n -> n"', "def f(x): x *= 2", "returns 0 arrays"),
        ('"m n -> m"', "def f(x): return x.argmax(1)", 'types={"out": "int64"}'),
        ('"n -> n"', "def f(x): return 1j * x", 'types={"out": "complex"}'),
        ('"n -> n", fill={"x": random.random}', "def f(x): return x", "differs each time"),
        ('"n, n -> n"', "def f(x): return x", "gives f() 2 inputs"),
        ('"n -> n"', "def f(x, y): return x", "missing a required argument: 'y'"),
        ('"n n"', "def f(x): return x", "needs one arrow"),
        ('"... n -> n"', "def f(x): return x", "cannot read '...'"),
        ('"n N -> n N"', "def f(x): return x", "differ only in their case"),
        ('"n -> n", flops="2*m"', "def f(x): return x", "names m, which is no axis"),
        ('"n -> n", types={"x": "int64"}', "def f(x): return x", "say what the integers of x are"),
        ('"n -> n", weights=["w"]', "def f(x): return x", "names 'w', which is none of x"),
        ('"rank -> rank"', "def f(x): return x", '"rank" has the name of a column'),
        ('"threads -> threads"', "def f(x): return x", '"threads" has the name of a column'),
        ('"causal -> causal"', "def f(x): return x", "has another type in attention"),
        ('"n -> n"', "def matmul(x): return x", 'op "matmul" is defined already'),
    ],
)
def test_a_bad_declaration_is_refused_with_its_line(tmp_path, arguments, function, complaint):
    message = ksweep("plan", *declared(tmp_path, arguments, function), "op=f", code=2).stderr
    assert complaint in message and "mine.py:2: " in message


def test_ranks_reckon_a_formula_as_python_does(tmp_path):
    flops = "ceil(n/3) + 10*(n//4) + 100*min(n, 7) + 1000*max(2**3, n) + floor(log2(n)) - 0.5*n"
    words = (*declared(tmp_path, f'"n / 2 -> n/2", flops="{flops}"'), "op=f")
    assert [case["flop_count"] for case in as_json("plan", *words, "n=4,16")] == [8412, 16742]
    assert "the axis n/2 is 3.5" in ksweep("plan", *words, "n=7", code=2).stderr


def test_shipped_ops_are_planned_without_python():
    words = ("op=grouped_matmul", "groups=4", "m=5", "n=6", "k=7", "dtype=bf16", "backend=cpu")
    (case,) = as_json("plan", *words, "--python=/nonexistent")
    assert (case["impl"], case["flop_count"]) == ("torch", 2 * 4 * 5 * 6 * 7)


@pytest.mark.full
def test_the_shipped_description_is_current(torch_python):
    folder = ROOT / "kernels/python"
    command = [torch_python, folder / "start.py", "describe", folder / "ksweep/ops/products.py"]
    assert subprocess.check_output(command) == (folder / "ksweep/ops/products.ini").read_bytes()


@pytest.mark.parametrize(
    ("backend", "env"),
    [
        pytest.param("torch", {"KSWEEP_TORCH_DEVICE": "cpu"}, marks=pytest.mark.full, id="host"),
        pytest.param("cuda", {}, marks=pytest.mark.gpu, id="cuda"),
    ],
)
def test_references_as_people_write_them_in_pytorch(sweep, torch_python, backend, env):
    timers = "timer: sync" if env else "timer: [sync, device]"
    entries = [
        f"op: add_and_norm, rows: 33, hidden: 300, dtype: [f32, bf16], {timers}",
        f"op: doubled, n: 1000, cache: [hot, cold], {timers}",
        "op: loss, rows: 40, n: 100, dtype: [f32, bf16], residency: [resident, roundtrip]",
        "op: glu, rows: 5, hidden: 9",
        "op: gate, rows: 64, hidden: 512, impl: all",
        "op: grouped_matmul, groups: 5, m: 16, n: 32, k: 64, uneven: [false, true], dtype: bf16",
        "op: scaled_matmul, m: 32, n: 192, k: 384, dtype: fp8",
    ]
    words = [f"--python={torch_python}", f"--plugin={OPS.parent}/pytorch_ops.py"]
    if backend == "cuda":
        entries.append("op: glu, rows: 5, hidden: 9, impl: on_device")
        words.append(plugin("cuda_glu"))
    rows = sweep(entries, *words, f"backend={backend}", env=env)
    assert_all_right(rows)
    assert rows.op.nunique() == 7 and {"torch", "compiled"} <= set(rows.impl[rows.op == "gate"])


@pytest.mark.gpu
def test_the_example(run, torch_python):
    words = ("op=swiglu", "rows=300", "hidden=1001", "dtype=bf16,f32", "impl=fused,torch")
    example = f"--plugin={harness.ROOT}/examples/swiglu.py"
    assert_all_right(run(example, f"--python={torch_python}", *words, "backend=gpu", *QUICK))
