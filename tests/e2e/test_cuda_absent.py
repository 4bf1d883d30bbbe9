"""One build serves machines that have no GPU, no driver or no toolkit."""

import subprocess

import harness


def test_without_a_gpu_the_cpu_runs_and_cuda_rows_say_why(run):
    words = ("op=matmul", "size=16", "backend=cpu,cuda", *harness.QUICK)
    rows = run(*words, env={"CUDA_VISIBLE_DEVICES": ""}).set_index("backend")
    assert rows.status.to_dict() == {"cpu": "ok", "cuda": "unavailable"}
    reasons = ("NVIDIA driver", "CUDA_VISIBLE_DEVICES", "not built")
    assert any(reason in rows.message["cuda"] for reason in reasons)


def test_nothing_links_the_driver():
    files = [harness.KSWEEP, *(harness.BUILD / "lib/ksweep").glob("*.so")]
    listed = subprocess.run(["readelf", "-d", *files], capture_output=True, text=True, check=True)
    assert "libc.so" in listed.stdout
    assert "libcuda.so" not in listed.stdout and "libnvidia-ml" not in listed.stdout
