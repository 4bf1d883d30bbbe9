"""PyTorch's builds for other vendors, and its oldest version that the manual names."""

import subprocess

import pytest

import harness
from harness import ROOT

pytestmark = pytest.mark.full

# Each is asked for with hasattr() first.
NEWER = {
    "torch._grouped_mm",
    "self.api.XPUGraph",
    "card.pci_bus_id",
    "card.pci_device_id",
    "card.pci_domain_id",
}


@pytest.fixture
def oldest():
    python = harness.BUILD / "torch-oldest/bin/python"
    if not python.exists():
        pytest.skip("`scripts/setup --full` installs the oldest PyTorch where there is micromamba")
    return python


def run_file(python, name, *arguments):
    env = harness.environment({"PYTHONPATH": str(ROOT / "kernels/python")})
    command = [python, ROOT / "tests" / name, *arguments]
    return subprocess.run(command, env=env, check=True, stdout=subprocess.PIPE, text=True).stdout


def test_amds_and_intels_ways_are_allowed_for(torch_python):
    run_file(torch_python, "as_other_vendors.py")


def test_the_oldest_has_every_name_that_the_code_for_gpus_uses(oldest):
    assert set(run_file(oldest, "torch_names.py", ROOT / "kernels/python").split()) <= NEWER


def test_the_oldest_runs_every_op(oldest, run, tmp_path):
    sweep = tmp_path / "sweep.yaml"
    sweep.write_text(
        (ROOT / "tests/torch_ops.yaml").read_text()
        + "  - {op: [memory_test, all_reduce], bytes: 4Ki}\n"
        + "  - {op: matmul, size: 8, impl: compiled}\n"
    )
    words = sweep, "backend=torch", "timer=device", "--only=dtype=f32", f"--python={oldest}"
    rows = run(*words, env={"KSWEEP_TORCH_DEVICE": "cpu"}, code=None)
    failed = rows[(rows.status != "ok") & ~rows.message.str.contains("no fused kernel")]
    assert failed.empty, failed[["op", "status", "message"]].to_csv()
    assert set(rows[rows.status == "ok"].op) == set(rows.op)
    (version,) = rows[rows.status == "ok"].library.str.extract(r"(PyTorch \d+\.\d+)")[0].unique()
    assert f"{version} or later" in (ROOT / "docs/pytorch.md").read_text()
