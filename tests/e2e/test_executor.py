"""What a kernel does to its process, or a scheduler to the job, costs no other case."""

import os
import signal
import subprocess
import time

import pytest

from harness import QUICK, plugin, read
from jobs import Job, descendants, is_alive, proc, wait_until

UNRULY = ("op=wait", "impl=unruly", plugin("unruly"), *QUICK)


def children(job):
    """Those of the executor, once it has one."""
    return wait_until(lambda: descendants(job.executor())[1:])


def test_a_leak_costs_no_case(run):
    assert list(run(*UNRULY, "opt.does=leak", "us=1..10/1").status) == ["ok"] * 10


def test_a_crash_after_a_fork_is_a_crash(run):
    (row,) = run(*UNRULY, "opt.does=fork_and_crash", "us=1", "timeout=60s", code=1).itertuples()
    assert row.status == "crashed" and "signal 11" in row.message


def test_a_kernels_children_end_with_the_job(run):
    rows = run(*UNRULY, "opt.does=spawn,fork", "us=1")
    pids = [text.split()[0].removeprefix("child=") for text in rows.algorithm]
    wait_until(lambda: not any(map(is_alive, pids)), timeout=20)


def test_they_end_with_a_rank_that_is_killed(out):
    with Job(*UNRULY, "opt.does=spawn", "us=60000000", out=out) as job:
        (child,) = children(job)
        job.process.kill()
        wait_until(lambda: not is_alive(child), timeout=20)


@pytest.mark.parametrize("deed", ["spawn", "fork"])
def test_they_can_be_signalled(out, deed):
    with Job(*UNRULY, f"opt.does={deed}", "us=60000000", out=out) as job:
        (child,) = children(job)
        wait_until(lambda: proc(child, "stat").rpartition(b") ")[2].startswith(b"S"))
        os.kill(child, signal.SIGTERM)
        wait_until(lambda: not is_alive(child), timeout=20)


def test_a_suspension_longer_than_the_timeout_spoils_no_row(out):
    words = ("op=wait", "impl=sleep", "us=200000", "warmup=0", "samples=3", "repeats=3")
    with Job(*words, "timeout=2s", out=out) as job:
        job.wait_for_rows(1)
        time.sleep(0.1)
        pids = descendants(job.process.pid)
        for number, pause_s in ((signal.SIGSTOP, 2.5), (signal.SIGCONT, 0)):
            for pid in pids:
                os.kill(pid, number)
            time.sleep(pause_s)
        assert job.wait() == 0, job.output
    assert (read(out).max_s < 2).all()


def test_a_row_says_that_another_program_took_its_cores(run):
    words = ("op=wait", "us=20000", "threads=1", "warmup=0", "samples=10")
    loops = [
        subprocess.Popen(["taskset", "-c", str(cpu), "sh", "-c", "while :; do :; done"])
        for cpu in sorted(os.sched_getaffinity(0))
    ]
    try:
        (row,) = run(*words, env={"KSWEEP_IGNORE_BUSY_CORES": "0"}).itertuples()
    finally:
        for loop in loops:
            loop.kill()
            loop.wait()
    assert row.status == "ok" and row.shared and "wait for their cores" in row.message
