"""The collectives of the backend torch: over gloo on PyTorch's CPU device, and over NCCL."""

import os
import signal
from collections import Counter

import pytest

from harness import read
from jobs import Job, descendants, wait_until

PLACES = [
    pytest.param("gloo", marks=pytest.mark.full),
    pytest.param("nccl", marks=pytest.mark.gpu),
]


@pytest.fixture
def words(library, torch_python, monkeypatch):
    if library == "gloo":
        monkeypatch.setenv("KSWEEP_TORCH_DEVICE", "cpu")
    return "backend=torch", f"--python={torch_python}", "--share", "timeout=40s"


@pytest.mark.parametrize("library", PLACES)
def test_each_is_right_in_groups_that_change(run, words, library, tmp_path):
    (tmp_path / "sweep.yaml").write_text("""
        defaults: {warmup: 1, samples: 3, bytes: 100002}
        sweeps:
          - op: [all_reduce, all_gather, reduce_scatter, broadcast, all_to_all]
            dtype: [f32, bf16]
            timer: [sync, device]
          - {op: all_reduce, verify: every, residency: [resident, roundtrip], cache: [hot, cold]}
          - {op: all_gather, dtype: [fp8, int8]}
          - {op: send_recv, both_ways: [false, true], timer: [sync, device]}
          - {name: refused, op: send_recv, group: world}
    """)
    rows = run(tmp_path / "sweep.yaml", *words, ranks=3, code=None)
    ran = rows[rows.sweep != "refused"]
    assert Counter(rows.status) == {"ok": 30, "unsupported": 1}, list(rows.message)
    assert set(ran.algorithm) == {f"torch.distributed on {library}"}
    assert set(ran.checked_share) == {1} and (ran.busbw_gbytes_s > 0).all()


@pytest.mark.parametrize("library", PLACES)
def test_a_member_that_crashes_costs_one_row(out, words):
    cases = ("op=all_reduce", "bytes=1Mi,2Mi,3Mi", "load=sustained", "max_time=1s")
    with Job(*cases, *words, "--verbose", out=out, ranks=2) as job:
        wait_until(lambda: job.output.count("measuring all_reduce") >= 4, 120)
        os.kill(max(descendants(job.rank(1))), signal.SIGSEGV)
        assert job.wait() == 1, job.output
    rows = read(out)
    assert list(rows.status) == ["ok", "crashed", "ok"], job.output
    assert "rank 1" in rows.message[1] and "rank 0" not in rows.message[1]
