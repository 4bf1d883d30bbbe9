"""--plugin FILE.py, with NumPy alone."""

import ctypes
import os
import signal
import subprocess
import sys

import pytest

import harness
import jobs
from harness import QUICK, ROOT

KERNELS = ROOT / "tests/plugins/numpy_kernels.py"
PYTHON = f"--python={sys.executable}"
MINE = (PYTHON, f"--plugin={KERNELS}", "backend=cpu")
MATMUL = ("op=matmul", "m=35", "n=17", "k=129")
HEAD = 'import ksweep\n@ksweep.implementation("matmul", arrays="numpy"'


@pytest.fixture
def counted(tmp_path):
    """An interpreter, and how it has been started."""
    python, log = tmp_path / "python", tmp_path / "starts"
    python.write_text(f'#!/bin/sh\necho $2 >>{log}\nexec {sys.executable} "$@"\n')
    python.chmod(0o755)
    log.touch()
    return python, lambda: log.read_text().split()


def by_fault(rows):
    return rows.set_index(rows.options.str.removeprefix("fault="))


def test_the_mirror_has_the_headers_layout(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "kernels/python")
    from ksweep import abi

    claims = [f"KS_{name} == {getattr(abi, name)}" for name in dir(abi) if name.isupper()]
    claims = [claim for claim in claims if claim.split()[-1].isdigit()]
    for enum in (abi.Status, abi.ParamType, abi.Role, abi.Memory, abi.Throttle):
        claims += [f"KS_{member.name} == {member.value}" for member in enum]
    types = [name.replace("bool", "mask").upper() for name in abi.DTYPES]
    claims += [f"KS_{name} == {number}" for number, name in enumerate(types)]
    for name, mirror in vars(abi).items():
        for field, kind in getattr(mirror, "_fields_", ()):
            struct = f"ks_{name.lower()}"
            claims.append(f"offsetof({struct}, {field}) == {getattr(mirror, field).offset}")
            claims.append(f"sizeof(({struct} *)0)->{field} == {ctypes.sizeof(kind)}")
    for made in (abi.Param, abi.Op, abi.Impl, abi.Backend, abi.Module):  # in Python, and so whole
        claims.append(f"sizeof(ks_{made.__name__.lower()}) == {ctypes.sizeof(made)}")
    assert len(claims) > 200
    source = tmp_path / "layout.c"
    source.write_text(
        "#include <ksweep/plugin.h>\n" + "".join(f'_Static_assert({c}, "{c}");\n' for c in claims)
    )
    subprocess.run(["cc", "-fsyntax-only", f"-I{ROOT}/src/include", source], check=True)


def test_nothing_links_python():
    files = [harness.KSWEEP, *(harness.BUILD / "lib/ksweep").glob("*executor*")]
    assert len(files) == 3 and b"libpython" not in subprocess.check_output(
        ["readelf", "-d", *files]
    )


def test_arrays_have_the_operands_shapes_strides_and_types(run):
    layouts = ("trans_a=false,true", "trans_b=false,true", "batch=1,3", "dtype=f64,f32")
    rows = run(*MINE, *MATMUL, *layouts, "impl=mine,giving", *QUICK)
    assert list(rows.status) == ["ok"] * 32 and rows.library.str.startswith("NumPy ").all()
    kinds = ("kind=c2c,r2c,c2r", "inverse=false,true", "n=12", "n2=1,5", "batch=3")
    assert list(run(*MINE, "op=fft", *kinds, "impl=mine", *QUICK).status) == ["ok"] * 8


def test_a_kernel_gets_every_setting(run):
    settings = ("residency=resident,alloc", "cache=hot,cold", "verify=sample,every,full")
    rows = run(*MINE, *MATMUL, *settings, "impl=mine,giving", "threads=1", *QUICK)
    assert list(rows.status) == ["ok"] * 24 and rows.digest.nunique() == 1


def test_options_and_parameters_arrive_typed(run):
    words = ("op=wait", "us=7", "impl=telling", "threads=1", *QUICK)
    rows = run(*MINE, *words, "opt.count=-3,1Ki", "opt.rate=1e-3", "opt.flag=true", "opt.way=down")
    assert sorted(rows.message) == [
        f"count={count} dtype='f32' flag=True rate=0.001 state={{}} threads=1 us=7 way='down'"
        for count in (-3, 1024)
    ]
    done = harness.ksweep("plan", *MINE, *words, "opt.count=many", code=2)
    assert "opt.count" in done.stderr
    assert "NumPy's product; \\ is no" in harness.ksweep("ops", "matmul", *MINE[:2]).stdout


def test_the_first_call_counts_as_setup(run):
    words = ("op=copy", "bytes=1Ki", "impl=slow_to_start", "warmup=0", "samples=1")
    (row,) = run(*MINE, *words).itertuples()
    assert row.setup_s > 0.5 > row.max_s


def test_each_fault_costs_its_own_row(run):
    expected = {
        "raises": "error",
        "exits": "error",
        "segfault": "crashed",
        "lacks": "unavailable",
        "declines": "unsupported",
        "greedy": "oom",
        "skips_row": "wrong",
        "spoils_input": "wrong",
        "remembers": "wrong",
        "none": "ok",
    }
    words = ("impl=mine", f"opt.fault={','.join(expected)}", *QUICK)
    rows = by_fault(run(*MINE, *MATMUL, *words, code=1))
    assert rows.status.to_dict() == expected
    line = 1 + KERNELS.read_text().partition("the line that tests")[0].count("\n")
    assert rows.message["raises"] == f"numpy_kernels.py:{line}: ValueError: no such luck"
    assert "no package no_such_package; install it" in rows.message["lacks"]
    assert rows.message["declines"] == "not today"


def test_a_hang_times_out(run):
    rows = run(*MINE, *MATMUL, "impl=mine", "opt.fault=hangs", "timeout=0.5s", code=1)
    assert list(rows.status) == ["timeout"]


def test_a_returned_result_is_checked_too(run):
    words = ("impl=giving", "opt.fault=remembers,skips_row", *QUICK)
    rows = by_fault(run(*MINE, *MATMUL, *words, code=1))
    assert rows.status.to_dict() == {"remembers": "wrong", "skips_row": "error"}
    assert "returned float32[1, 34, 17] for float32[1, 35, 17]" in rows.message["skips_row"]


def test_a_function_with_the_wrong_arguments_is_told_what_it_gets(run, tmp_path):
    (tmp_path / "short.py").write_text(HEAD + ")\ndef short(a, b): pass\n")
    rows = run(PYTHON, f"--plugin={tmp_path}/short.py", *MATMUL, "impl=short", code=1)
    assert "gets arrays of shape [1, 35, 129], [1, 129, 17], [1, 35, 17]" in rows.message[0]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("import ksweep\n\ndef f(:\n", "bad.py:3: SyntaxError"),
        ("x = 1\n1 / 0\n", "bad.py:2: ZeroDivisionError"),
        ("import os\nos._exit(0)\n", "ended before"),
        ("", "no function here has @ksweep.implementation"),
        ("import ksweep\n@ksweep.implementation\ndef f(): pass\n", "name the op"),
        (HEAD + ', options={"b": [32, 64]})\ndef f(b): pass\n', "opt.b=32,64"),
        (HEAD + ', options={"b": 1})\ndef f(): pass\n', "no argument for option 'b'"),
        (HEAD + ', backend="cuda")\ndef f(): pass\n', 'on the backend cpu "numpy"'),
        (HEAD + ")\ndef openblas(): pass\n", "for matmul on cpu; rename it"),
        (HEAD.replace("matmul", "all_reduce") + ")\ndef f(): pass\n", "is a collective"),
        (
            HEAD.replace("matmul", "matmull") + ")\ndef f(): pass\n",
            "the op matmull, which is unknown",
        ),
        (None, "No such file"),
    ],
)
def test_a_bad_file_is_bad_input(text, complaint, tmp_path):
    if text is not None:
        (tmp_path / "bad.py").write_text(text)
    done = harness.ksweep("plan", PYTHON, f"--plugin={tmp_path}/bad.py", *MATMUL, code=2)
    assert complaint in done.stderr


@pytest.mark.parametrize("python", ["/no/such/python", "too_old"])
def test_without_an_interpreter_rows_are_unavailable_and_the_rest_runs(python, run, tmp_path):
    (tmp_path / "too_old").write_text("#!/bin/sh\nexit 69\n")
    (tmp_path / "too_old").chmod(0o755)
    env = {"KSWEEP_PYTHON": str(tmp_path / python)}
    rows = run(*MINE[1:], *MATMUL, "impl=openblas,mine,giving,torch", *QUICK, env=env)
    rows = rows.set_index("impl")
    assert rows.status["openblas"] == "ok"
    assert list(rows.status.drop("openblas")) == ["unavailable"] * 3
    assert rows.message.drop("openblas").str.contains("with --python or KSWEEP_PYTHON").all()


def test_without_a_package_rows_are_unavailable(run, tmp_path):
    (tmp_path / "lacking.py").write_text(
        "import no_such_package\n"
        + HEAD
        + ',\n  name="other")\n@no_such_package.jit\ndef f(): pass'
    )
    words = (PYTHON, f"--plugin={tmp_path}/lacking.py", *MATMUL, "backend=cpu", "impl=all", *QUICK)
    row = run(*words).set_index("impl").loc["other"]
    assert row.status == "unavailable" and "no package no_such_package; install" in row.message


def test_a_sweep_that_names_no_python_starts_none(run, counted):
    python, starts = counted
    rows = run(f"--python={python}", *MATMUL, "impl=all", *QUICK)
    assert "torch" not in {*rows.impl, *rows.backend} and starts() == []


def test_one_rank_asks_and_an_interpreter_outlasts_the_turns_of_a_rival(run, counted):
    python, starts = counted
    words = ("op=matmul", "size=8..40/+8", "impl=openblas,mine", "--mode=replicate", *QUICK)
    words += ("env.TURN=a,b",)
    rows = run(f"--python={python}", *MINE[1:], *words, "--share", ranks=2)
    assert set(rows.status) == {"ok"} and len(rows) >= 10
    assert starts().count("describe") == 1 and 2 <= starts().count("serve") <= 4


def test_a_paused_interpreter_dies_with_its_rank(out):
    words = ("op=wait", "us=100000", "impl=telling,sleep", "samples=500", "warmup=0")
    command = harness.command("run", *MINE, *words, "-o", out)
    with subprocess.Popen(command, env=harness.environment()) as rank:
        try:
            paused = jobs.wait_until(
                lambda: [p for p in jobs.descendants(rank.pid) if b") T " in jobs.proc(p, "stat")]
            )
        finally:
            os.kill(rank.pid, signal.SIGKILL)
    jobs.wait_until(lambda: not any(map(jobs.is_alive, paused)))


def test_the_numpy_example_is_right(run):
    example = f"--plugin={ROOT}/examples/numpy_layer_norm.py"
    words = ("op=layer_norm", "rows=70", "hidden=131", "impl=numpy", "dtype=f64,f32", *QUICK)
    assert list(run(PYTHON, example, *words, "opt.rows_at_once=1,64").status) == ["ok"] * 4
