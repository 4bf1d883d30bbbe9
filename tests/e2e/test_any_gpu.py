"""What `backend: gpu` means on each kind of machine, and when PyTorch is asked."""

import pytest

import harness
from harness import as_json

MATMUL = ("op=matmul", "size=8")
NO_GPU = {"CUDA_VISIBLE_DEVICES": "", "KSWEEP_PYTHON": "/no/such/python"}


def test_without_a_gpu_it_means_cuda_and_the_warning_has_both_causes(out):
    plans = [as_json("plan", *MATMUL, f"backend={name}", env=NO_GPU) for name in ("GPU", "cuda")]
    assert plans[0] == plans[1]
    done = harness.ksweep("run", *MATMUL, "backend=gpu,cpu", "samples=1", "-o", out, env=NO_GPU)
    assert "backend cuda is unavailable" in done.stderr and "with --python" in done.stderr


def test_a_native_backend_that_finds_devices_keeps_its_ids_and_pytorch_is_not_asked(tmp_path):
    python = tmp_path / "python"
    python.write_text(f"#!/bin/sh\ntouch {tmp_path}/asked\n")
    python.chmod(0o755)
    words = ("plan", harness.plugin("fleet"), *MATMUL, f"--python={python}")
    named = as_json(*words, "backend=fake,cuda" if harness.has_gpu() else "backend=fake")
    assert as_json(*words, "backend=gpu") == named and not (tmp_path / "asked").exists()
    assert as_json(*words, "backend=fake,cpu", "--only", "backend=gpu") == named[-1:]


@pytest.mark.parametrize(
    ("words", "variants"),
    [
        (["backend=cpu", "impl=all"], {"cpu/openblas", "cpu/mkl", "cpu/onednn"}),
        (["backend=cuda"], {"cuda/cublas"}),
        (["backend=torch"], {"torch/torch"}),
        (["impl=torch"], {"cpu/torch"}),
        (["backend=cuda", "impl=cublas,torch"], {"cuda/cublas", "cuda/torch"}),
        ([], {"cpu/openblas"}),
    ],
)
def test_pytorch_runs_only_where_it_is_named(words, variants):
    cases = as_json("plan", *MATMUL, *words, env=NO_GPU)
    planned = {f"{case['backend']}/{case['impl']}" for case in cases}
    assert planned == variants or ("impl=all" in words and planned < variants)


@pytest.mark.parametrize("env", [NO_GPU, {}], ids=["without a gpu", "as the machine is"])
@pytest.mark.parametrize("name", ["procurement", "acceptance", "burn_in", "peak", "llama3_8b"])
def test_a_shipped_sweep_has_the_ids_that_it_had_with_cuda(name, env, tmp_path):
    text = (harness.ROOT / f"sweeps/{name}.yaml").read_text()
    assert "backend: gpu" in text and "backend: cuda" not in text
    (tmp_path / "old.yaml").write_text(text.replace("backend: gpu", "backend: cuda"))
    assert as_json("plan", name, env=env) == as_json("plan", tmp_path / "old.yaml", env=env)


@pytest.mark.parametrize(
    ("only", "variants"),
    [
        ("backend=torch", {"torch": [1, 3, 4]}),
        (" backend = [fake, TORCH]", {"fake": [1, 3, 4], "torch": [1, 3, 4]}),
        ("backend=gpu", {"fake": [1, 3, 4]}),
        ("backend!=torch", {"fake": [1, 3, 4], "cpu": [2, 3, 4]}),
    ],
)
def test_only_asks_for_torch_beside_a_native_backend_and_moves_no_cpu_entry(only, variants, out):
    sweep = out.with_suffix(".yaml")
    sweep.write_text(
        "defaults: {op: matmul}\nsweeps: [{size: 1, backend: gpu}, {size: 2, backend: cpu},"
        " {size: 3, backend: [gpu, cpu]}, {size: 4}]"
    )
    env = {"KSWEEP_PYTHON": "/no/such/python"}
    words = (sweep, harness.plugin("fleet"), "--only", only, "--only=backend!=cuda")
    planned = {(case["backend"], case["m"]) for case in as_json("plan", *words, env=env)}
    assert planned == {(backend, m) for backend, sizes in variants.items() for m in sizes}


def test_expect_counts_whichever_backend_has_the_gpus():
    words = ("devices", harness.plugin("fleet"))
    harness.ksweep(*words, "--expect=gpu=1")
    done = harness.ksweep(*words, "--expect=gpu=5", code=1)
    assert "expected 5 fake devices, and found 4" in done.stderr
