"""A run that is stopped, killed or out of disk loses nothing, and --resume finishes it."""

import contextlib
import os
import random
import resource
import shlex
import signal
import subprocess
import time

import h5py
import pytest

import harness
from harness import QUICK, ksweep, plugin, read
from jobs import Job, journal_of, journalled_rows, wait_until

SLEEP = ("op=wait", "impl=sleep", "warmup=0", "samples=3", "--share")


def assert_whole(out, count, samples_each=3):
    rows = read(out)
    assert len(rows) == rows.case_id.nunique() == count
    assert set(rows.status) == {"ok"} and set(rows.sample_count) == {samples_each}
    with h5py.File(out) as file:
        samples = file["samples"][:].reshape(count, samples_each)
    assert list(samples.min(axis=1)) == list(rows.min_s)
    assert [file.name for file in out.parent.glob(f"{out.name}*")] == [out.name]
    return rows


@contextlib.contextmanager
def stalled_job(out, ranks=2):
    """Two rows are done, and every rank with a case is stuck in a long one."""
    sweep = out.with_suffix(".yaml")
    sweep.write_text(
        "defaults: {op: matmul, impl: faulty, warmup: 1, samples: 3}\n"
        "sweeps: [{size: [20, 21]}, {size: [8, 9], opt: {fault: hang}}]"
    )
    with Job(sweep, plugin("faulty"), "--share", out=out, ranks=ranks) as job:
        job.wait_for_rows(2)
        yield job


def mpirun_passes_on_usr1():
    script = "trap 'echo passed; exit' USR1; echo ready; for i in 1 2 3 4 5; do sleep 1; done"
    words = ["mpirun", "-n", "1", "bash", "-c", script]
    with subprocess.Popen(
        words, env=harness.environment(), stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
    ) as mpirun:
        mpirun.stdout.readline()
        mpirun.send_signal(signal.SIGUSR1)
        return b"passed" in mpirun.stdout.read()


def test_resume_measures_only_what_is_new_whatever_the_ranks(out):
    ksweep("run", *SLEEP, "us=1..4/1", "--resume", "-o", out)
    first = read(out)
    ksweep("run", *SLEEP, "us=1..9/1", "--resume", "-o", out, ranks=3)
    rows = assert_whole(out, 9)
    assert list(rows.run) == [0] * 4 + [1] * 5
    assert list(rows.median_s[:4]) == list(first.median_s)
    ksweep("run", *SLEEP, "us=9", "--resume", "-o", out)
    assert list(assert_whole(out, 9).run) == list(rows.run)
    assert list(read(out, "runs").ranks) == [1, 3, 1]


def test_resume_on_other_hosts_goes_by_model_or_with_replicate_by_device(out):
    def resume(host, fleet, *words):
        env = {"SLURMD_NODENAME": host, "FLEET": fleet}
        ksweep(
            "run",
            "op=wait",
            "backend=fake",
            plugin("fleet"),
            *QUICK,
            *words,
            "--resume",
            "-o",
            out,
            env=env,
        )
        return list(zip(read(out).us, read(out).uuid, strict=True))

    resume("n1", "a:Fast", "us=1")
    assert resume("n2", "b:Fast", "us=1,2") == [(1, "a"), (2, "b")]
    assert resume("n3", "c:Slow", "us=1") == [(2, "b"), (1, "a"), (1, "c")]
    assert (
        "--mode spread"
        in ksweep("run", *SLEEP, "us=1", "--mode=replicate", "--resume", "-o", out, code=2).stderr
    )
    out.unlink()
    resume("n1", "a:Fast", "us=1", "--mode=replicate")
    assert resume("n2", "b:Fast", "us=1", "--mode=replicate") == [(1, "a"), (1, "b")]


def test_an_unavailable_row_gives_way_to_a_real_one_and_never_comes_back(out):
    words = (
        "run",
        "op=wait",
        "us=1",
        "backend=fake",
        plugin("fleet"),
        *QUICK,
        "--resume",
        "-o",
        out,
    )
    for fleet, status, code in [("", "unavailable", 1), ("a:Fast", "ok", 0), ("", "ok", 0)]:
        ksweep(*words, env={"FLEET": fleet}, code=code)
        assert list(read(out).status) == [status]


def test_a_failure_stands_until_it_is_retried(out):
    words = ("run", *SLEEP, "us=10,300000", "-o", out)
    ksweep(*words, "timeout=0.8s", code=1)
    ksweep(*words, "--resume", code=1)
    assert read(out).status[1] == "timeout"
    ksweep(*words, "--retry-failed")
    assert assert_whole(out, 2).run[1] == 2


@pytest.mark.parametrize(
    ("target", "number"),
    [
        ("mpirun", signal.SIGUSR1),
        ("mpirun", signal.SIGINT),
        ("mpirun", signal.SIGTERM),
        (0, signal.SIGTERM),
        (1, signal.SIGUSR1),
        ("alone", signal.SIGINT),
    ],
)
def test_a_signal_in_a_long_case_publishes_and_leaves_no_false_row(out, target, number):
    if (target, number) == ("mpirun", signal.SIGUSR1) and not mpirun_passes_on_usr1():
        pytest.skip("this mpirun keeps SIGUSR1 to itself")
    with stalled_job(out, ranks=None if target == "alone" else 2) as job:
        os.kill(job.process.pid if isinstance(target, str) else job.rank(target), number)
        code = job.wait()
    # When mpirun is itself interrupted, the code is its own.
    assert code == 3 or (target == "mpirun" and number != signal.SIGUSR1 and code != 0)
    assert_whole(out, 2)


def test_a_file_in_use_is_refused_and_a_dead_runs_lock_is_not_in_the_way(out):
    with stalled_job(out, ranks=None) as job:
        for words in (["run", *SLEEP, "us=1", "--force", "-o", out], ["recover", out]):
            assert "in use" in ksweep(*words, code=2).stderr
        job.process.kill()
        job.wait()
    assert "ksweep recover" in ksweep("show", out, code=2).stderr
    assert "--resume" in ksweep("run", *SLEEP, "us=1", "-o", out, code=2).stderr
    assert "2 ok" in (done := ksweep("recover", out)).stdout and "silent" not in done.stderr
    assert_whole(out, 2)
    assert read(out, "runs").finished.isna().all()
    assert "whole already" in ksweep("recover", out).stderr


def test_a_killed_forced_run_is_not_mixed_with_the_file_it_replaced(out):
    ksweep("run", *SLEEP, "us=1", "-o", out)
    with Job(*SLEEP, "us=100000", "repeats=100", "--force", out=out) as job:
        job.wait_for_rows(1)
    ksweep("recover", out)
    assert set(read(out).us) == {100000}


def test_a_damaged_journal_gives_up_only_what_is_damaged_and_says_so(out):
    with Job(*SLEEP, "us=20000", "repeats=12", out=out) as job:
        job.wait_for_rows(6)
    journal = bytearray(journal_of(out).read_bytes())
    rows = journalled_rows(out)
    journal[journal.index(b"median_s")] ^= 1
    journal_of(out).write_bytes(journal[:-1])
    assert "damaged" in (done := ksweep("recover", out)).stderr and "2 places" in done.stderr
    assert_whole(out, rows - 2)
    ksweep("run", *SLEEP, "us=20000", "repeats=12", "--resume", "-o", out)
    assert_whole(out, 12)


def test_a_write_that_fails_stops_the_run_with_every_earlier_row_intact(out):
    words = (*SLEEP, "us=10000", "repeats=60")
    with Job(*words, out=out) as job:
        job.wait_for_rows(1)
        limit = journal_of(out).stat().st_size + 3000
        resource.prlimit(job.process.pid, resource.RLIMIT_FSIZE, (limit, limit))
        assert job.wait() == 3
    assert "File too large" in job.output and "--resume" in job.output
    kept = journalled_rows(out) or len(read(out))
    assert "damaged" not in ksweep("run", *words, "--resume", "-o", out).stderr
    assert (assert_whole(out, 60).run == 0).sum() == kept


@pytest.mark.full
@pytest.mark.skipif(os.geteuid() != 0, reason="mounts a small disk")
def test_a_full_disk_stops_the_run_and_more_room_lets_it_finish(out, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    run = shlex.join(harness.command("run", *SLEEP, "us=1..200/1", "--resume", "-o", disk / "r.h5"))
    script = f"""mount -t tmpfs -o size=64k none {disk} && {{ {run}; test $? = 3; }} &&
        mount -o remount,size=8m {disk} && {run} && cp {disk}/* {tmp_path}"""
    done = subprocess.run(
        ["unshare", "-m", "sh", "-c", script], capture_output=True, text=True, check=True
    )
    assert "No space left" in done.stderr
    assert set(assert_whole(tmp_path / "r.h5", 200).run) == {0, 1}


def kill_at_random(out, words, rng):
    """Returns whether the kill fell into the publish."""
    victim = rng.choice(["rank 0", "rank 1", "executor", "publisher"])
    rows = journalled_rows(out) + rng.randrange(1, 10)
    with Job(*words, "--resume", out=out, ranks=2) as job:
        pid = job.rank(int(victim == "rank 1"))
        wait_until(lambda: journalled_rows(out) >= rows or job.process.poll() is not None)
        if victim == "executor":
            pid = next(iter(job.named("ksweep-executor")), pid)
        job.named("ksweep")
        with contextlib.suppress(ProcessLookupError):
            if victim == "publisher":
                os.kill(pid, signal.SIGUSR1)
                deadline = time.monotonic() + rng.uniform(0, 0.3)
                while time.monotonic() < deadline and not any(out.parent.glob("*unfinished*")):
                    pass
            else:
                time.sleep(rng.uniform(0, 0.02))
            os.kill(pid, signal.SIGKILL)
        if victim == "executor":  # the run survives that; end it, to leave work for the next
            time.sleep(0.1)
            job.process.send_signal(signal.SIGUSR1)
        job.wait()
    return any(out.parent.glob("*unfinished*"))


@pytest.mark.parametrize("kills", [4, pytest.param(50, marks=pytest.mark.full)])
def test_random_kills_and_resumes_end_with_exactly_one_row_a_case(out, kills):
    count = 100 * kills
    words = (*SLEEP, f"us=2000..{1999 + count}/1")
    rng = random.Random(4)
    in_publish = sum(kill_at_random(out, words, rng) for _ in range(kills))
    print(f"{in_publish} times, an unfinished file was left")
    ksweep("run", *words, "--resume", "-o", out, ranks=8)
    assert assert_whole(out, count).run.nunique() > kills / 2


def test_retrying_covers_oom_and_keeps_the_files_permissions(out):
    words = ("run", "op=copy", "backend=cpu", "bytes=1Ki,1Ti", *QUICK, "-o", out)
    ksweep(*words)
    out.chmod(0o600)
    ksweep(*words, "--retry-failed")
    assert list(read(out).run) == [0, 1] and out.stat().st_mode & 0o777 == 0o600
