"""Each row ran the library that it names, with the right kernels, on all of its cores."""

import os
import platform
import re
import subprocess
import time
from pathlib import Path

import pytest

import harness

CPU = ("backend=cpu", *harness.QUICK)
MATMUL = ("op=matmul", "m=350", "n=170", "k=129", *CPU)
FFT = ("op=fft", "n=4096", "batch=256", "opt.plan=estimate", *CPU)
CONV = ("op=conv2d", "size=32", "kernel=3", "in_channels=32", "out_channels=32", *CPU)
LAYER_NORM = ("op=layer_norm", "rows=512", "hidden=512", *CPU)

MODULES = harness.BUILD / "lib/ksweep"


def preload(name):
    return f"env.LD_PRELOAD={harness.BUILD}/tests/plugins/{name}.so"


def require(impl):
    if impl in ("mkl", "onednn") and not (MODULES / f"{impl}.so").exists():
        pytest.skip(f"{impl} is not built")


def require_two_cores():
    if all(each["cores"] < 2 for each in harness.as_json("devices") if each["backend"] == "cpu"):
        pytest.skip("needs two cores")


def test_each_module_is_bound_to_its_own_library_when_all_run_in_one_sweep(out, tmp_path):
    """As the dynamic loader itself reports it."""
    sweep = tmp_path / "sweep.yaml"
    sweep.write_text(
        "defaults: {impl: all, backend: cpu, warmup: 1, samples: 3, repeats: 2}\n"
        "sweeps:\n"
        "  - {op: matmul, size: 40}\n"
        "  - {op: fft, n: 64}\n"
        "  - {op: conv2d, size: 8, kernel: 3, in_channels: 2, out_channels: 2}\n"
    )
    done = harness.ksweep("run", sweep, "env.LD_DEBUG=bindings", "-o", out)
    bound = {}
    pattern = r"file \S+/ksweep/(\w+)\.so \S+ to \S*/(lib[a-z]+)\S* .*`(?:cblas_|Dfti|fftw|dnnl_)"
    for module, library in re.findall(pattern, done.stderr):
        bound.setdefault(module, set()).add(library)
    own = {
        "openblas": ("libopenblas", "OpenBLAS"),
        "im2col": ("libopenblas", "OpenBLAS"),
        "fftw": ("libfftw", "FFTW"),
        "mkl": ("libmkl", "MKL"),
        "onednn": ("libdnnl", "oneDNN"),
    }
    rows = harness.read(out).query("status != 'unavailable'")
    assert set(rows.impl) >= {"openblas", "im2col", "fftw"}
    for row in rows.itertuples():
        file, name = own[row.impl]
        assert bound[row.impl] == {file}
        assert re.match(rf"{name} \d+\.\d+", row.library)


@pytest.mark.parametrize(
    ("impl", "variable", "trace"),
    [("mkl", "MKL_VERBOSE", "MKL_VERBOSE SGEMM"), ("onednn", "DNNL_VERBOSE", "exec,cpu,matmul")],
)
def test_a_library_logs_calls_for_its_own_rows_alone(out, impl, variable, trace):
    require(impl)
    for each in "openblas", "mkl", "onednn":
        arguments = "run", *MATMUL, f"impl={each}", "-o", out, "--force"
        done = harness.ksweep(*arguments, env={variable: "1"}, code=None)
        assert (trace in done.stdout + done.stderr) == (each == impl)


@pytest.mark.parametrize(
    ("case", "impl"), [(MATMUL, "openblas"), (MATMUL, "mkl"), (CONV, "im2col"), (FFT, "fftw")]
)
def test_a_preloaded_library_is_not_measured_under_another_name(run, case, impl):
    require(impl)
    rows = run(*case, f"impl={impl}", preload("impostor_library"), code=1)
    assert list(rows.status) == ["error"]
    assert "impostor_library" in rows.message[0]


def test_onednn_keeps_f32_when_the_environment_allows_bf16(run):
    require("onednn")
    rows = run(*MATMUL, "impl=onednn", "env.ONEDNN_DEFAULT_FPMATH_MODE=BF16")
    assert rows.rel_error[0] < 1e-5


chooses_kernels = pytest.mark.skipif(
    platform.machine() != "x86_64"
    or " avx2 " not in Path("/proc/cpuinfo").read_text()
    or "OPENBLAS_CORETYPE" in os.environ,
    reason="needs an x86 CPU with AVX2, and a free choice of OpenBLAS's kernels",
)


@chooses_kernels
def test_openblas_gets_kernels_by_features_for_a_cpu_that_it_does_not_know(run):
    rows = run(*MATMUL, "impl=openblas", "dtype=f32,f64", "verify=full", preload("stranger_cpu"))
    assert list(rows.status) == ["ok", "ok"]
    chosen = r"(?:Haswell|SkylakeX) kernels \(by CPU features; OpenBLAS chose (?:Prescott|Katmai)\)"
    assert rows.algorithm.str.contains(chosen).all()


@chooses_kernels
def test_the_users_choice_of_openblas_kernels_is_kept_and_recorded(run):
    rows = run(*MATMUL, "impl=openblas", "env.OPENBLAS_CORETYPE=Nehalem")
    assert "Nehalem kernels (set by OPENBLAS_CORETYPE)" in rows.algorithm[0]


def descendants(pid):
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    children = [child for each in lists for child in each.read_text().split()]
    return children + [more for child in children for more in descendants(child)]


def busy_threads(pid):
    """The CPUs allowed to each thread that has had 0.2 s of CPU time, for each child process."""
    for child in descendants(pid):
        yield [
            os.sched_getaffinity(int(task.name))
            for task in Path(f"/proc/{child}/task").iterdir()
            if sum(map(int, (task / "stat").read_text().rpartition(")")[2].split()[11:13])) >= 20
        ]


# LD_LIBRARY_PATH points this at another OpenBLAS, such as an OpenMP build from conda-forge.
@pytest.mark.full
@pytest.mark.parametrize(
    ("case", "impl"),
    [
        (MATMUL, "openblas"),
        (MATMUL, "mkl"),
        (MATMUL, "onednn"),
        (FFT, "fftw"),
        (CONV, "im2col"),
        (LAYER_NORM, "simd"),
    ],
)
@pytest.mark.parametrize("binding", [{}, {"OMP_PROC_BIND": "true"}], ids=["unbound", "bound"])
def test_two_threads_work_on_two_cores_whatever_the_environment_says(out, case, impl, binding):
    require(impl)
    require_two_cores()
    ones = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
    endless = [word for word in case if word not in harness.QUICK] + ["warmup=100000000"]
    process = subprocess.Popen(
        harness.command("run", *endless, f"impl={impl}", "threads=2", "-o", out),
        env=harness.environment(ones | binding),
    )
    try:
        deadline, threads = time.monotonic() + 60, []
        while len(threads) < 2 and process.poll() is None and time.monotonic() < deadline:
            time.sleep(0.05)
            try:
                threads = max(busy_threads(process.pid), key=len, default=[])
            except OSError:  # a thread ended while it was being read
                continue
    finally:
        process.terminate()
        process.wait()
    assert len(threads) == 2
    assert len(threads[0] | threads[1]) == 2
    assert impl == "fftw" or min(map(len, threads)) == 1, "a worker that spins must be pinned"


@pytest.mark.parametrize(
    ("impl", "limit"),
    [
        ("openblas", preload("small_openblas")),
        ("mkl", "env.OMP_THREAD_LIMIT=1"),
        ("onednn", "env.OMP_THREAD_LIMIT=1"),
    ],
    ids=["openblas", "mkl", "onednn"],
)
def test_a_library_that_takes_fewer_threads_says_so(run, impl, limit):
    require(impl)
    require_two_cores()
    (held,) = run(*MATMUL, f"impl={impl}", "threads=2", limit).itertuples()
    assert held.status == "ok" and "on 1 of 2 threads" in held.algorithm
    assert "used 1 of 2 threads" in held.message
    (free,) = run(*MATMUL, f"impl={impl}", "threads=2").itertuples()
    assert free.message == "" and "threads" not in free.algorithm


@pytest.mark.parametrize(("build", "message"), [("serial", "used 1 of 2 threads"), ("openmp", "")])
def test_openblas_works_in_its_other_builds(run, build, message):
    require_two_cores()
    folder = next(Path("/usr/lib").glob(f"*/openblas-{build}"), None)
    if not folder:
        pytest.skip(f"needs libopenblas0-{build}")
    words = ("impl=openblas", "threads=2", f"env.LD_LIBRARY_PATH={folder}", "env.OMP_NUM_THREADS=1")
    (row,) = run(*MATMUL, *words).itertuples()
    assert row.status == "ok" and message in row.message and bool(row.message) == bool(message)
