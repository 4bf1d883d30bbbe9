import os
import shutil
import subprocess
import sys
import tempfile

import pytest

import harness
import planning


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="also run the tests marked full")


def pytest_runtest_setup(item):
    if item.get_closest_marker("full") and not item.config.getoption("--full"):
        pytest.skip("needs --full")
    if item.get_closest_marker("gpu") and not harness.has_gpu():
        pytest.skip("no CUDA device")


@pytest.fixture(scope="session", autouse=True)
def own_temporary_folder():
    """Open MPI jobs that start together race to make and remove one folder there."""
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("TMPDIR", folder)
        yield


@pytest.fixture
def out(tmp_path):
    """Where a test's results file goes."""
    return tmp_path / "results.h5"


@pytest.fixture
def run(out):
    """run("op=wait", ranks=2, code=1) gives the rows that `ksweep run` wrote."""

    def run_and_read(*args, **options):
        harness.ksweep("run", *args, "-o", out, "--force", **options)
        return harness.read(out)

    return run_and_read


@pytest.fixture(scope="session")
def torch_python():
    """An interpreter that has PyTorch."""
    for python in (harness.BUILD / "torch/bin/python", sys.executable, shutil.which("python3")):
        look = "import importlib.util, sys; sys.exit(not importlib.util.find_spec('torch'))"
        if python and os.path.exists(python) and not subprocess.call([python, "-c", look]):
            return str(python)
    pytest.skip("no PyTorch; `scripts/setup --full` installs it where there is micromamba")


@pytest.fixture
def plan(tmp_path):
    """plan.cases("n=8", sweep="op: fft") gives what `ksweep plan` printed."""
    return planning.Planner(tmp_path)
