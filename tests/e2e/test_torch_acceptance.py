"""From a bid to a signed acceptance on the backend torch, by the shipped sweeps in miniature."""

import re
import subprocess
import sys

import pytest
import yaml

import harness
from harness import ROOT, level_times

BRIEF = {"load": "burst", "repeats": 1, "warmup": 1, "samples": 8}


def shrink(value):
    if isinstance(value, dict):
        return {key: shrink(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(shrink, value))
    if isinstance(value, str):
        return re.sub(r"^(\d+)[MG]i$", r"\1Ki", value)
    return max(value // 64, 16) if value > 16 else value


def miniature(name, folder):
    sweep = shrink(yaml.safe_load((ROOT / f"sweeps/{name}.yaml").read_text()))
    entries = [each for each in sweep["sweeps"] if each.get("backend") != "cpu"]
    sweep["sweeps"] = [each | BRIEF | {"backend": "torch"} for each in entries]
    for entry in sweep["sweeps"]:
        entry |= {"bytes": "1Mi"} if entry["op"] == "memory_test" else {}
    (folder / f"{name}.yaml").write_text(yaml.safe_dump(sweep))
    return folder / f"{name}.yaml"


def analyze(*words):
    command = [sys.executable, "-m", "ksweep_analysis", *words]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize(
    "env",
    [
        pytest.param(
            {"KSWEEP_TORCH_DEVICE": "cpu", "OMP_WAIT_POLICY": "passive"},
            id="on_host",
            marks=pytest.mark.full,
        ),
        pytest.param({}, id="on_gpu", marks=pytest.mark.gpu),
    ],
)
def test_accept_signs_a_delivery_and_its_later_check(env, torch_python, tmp_path):
    files = {}
    for name in "procurement", "acceptance", "burn_in", "check":
        files[name] = tmp_path / f"{name}.h5"
        words = miniature(name, tmp_path), "--mode=replicate", f"--python={torch_python}"
        harness.ksweep("run", *words, "-o", files[name], env=env, timeout=600)
        rows = harness.read(files[name])
        skipped = rows[rows.status != "ok"]
        assert set(skipped.reason) <= {"no_type", "no_group"}, list(skipped.message)
        level_times(files[name])
    contract, record = tmp_path / "contract.yaml", tmp_path / "record.html"
    analyze("contract", files["procurement"], "--count=1", "-o", contract)
    verdict = analyze("accept", contract, files["acceptance"], files["burn_in"], "-o", record)
    assert "PASS" in verdict and "memory_test" not in verdict and record.exists()
    assert "PASS" in analyze("accept", contract, files["check"], "--partial")
