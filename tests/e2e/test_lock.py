"""One ksweep writes a file at a time, whichever hosts the others are on."""

import os
import signal
import subprocess

import harness
from harness import ksweep, read
from jobs import Job, journal_of, journalled_rows, renamed_host, wait_until

SLEEP = ("op=wait", "impl=sleep", "warmup=0", "samples=3")
ENDLESS = (*SLEEP, "us=20000", "repeats=5000")


def elsewhere(*words):
    return subprocess.Popen(
        [*renamed_host("elsewhere"), *harness.command(*words)],
        env=harness.environment(),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )


def outcome(process):
    said = process.communicate(timeout=90)[1]
    return process.returncode, said


def test_a_live_holder_keeps_its_file_and_a_silent_one_loses_it_for_good(tmp_path, monkeypatch):
    """All in one test, so that the ten seconds of silence pass once."""
    monkeypatch.chdir(tmp_path)
    taken, kept, killed = (tmp_path / f"{name}.h5" for name in ("taken", "kept", "killed"))
    with (
        Job(*ENDLESS, out=taken) as loser,
        Job(*ENDLESS, out=kept) as keeper,
        Job(*ENDLESS, out=killed) as victim,
    ):
        for job in (loser, keeper, victim):
            job.wait_for_rows(2)
        os.kill(loser.process.pid, signal.SIGSTOP)
        os.kill(keeper.process.pid, signal.SIGSTOP)
        victim.process.kill()
        rivals = [elsewhere("run", *ENDLESS, "--resume", "-o", taken) for _ in range(2)]
        try:
            newcomer = elsewhere("run", *SLEEP, "us=1", "-o", kept)
            recovery = elsewhere("recover", killed)
            assert "in use" in ksweep("recover", kept, code=2).stderr  # suspended, but on this host

            wait_until(lambda: any(rival.poll() is not None for rival in rivals))
            refused, winner = sorted(rivals, key=lambda rival: rival.poll() is None)
            assert "in use" in outcome(refused)[1]
            before = journalled_rows(taken)
            wait_until(lambda: journalled_rows(taken) > before + 1)
            code, said = outcome(elsewhere("recover", taken))
            assert code == 2 and f"process {winner.pid} on elsewhere" in said
            winner.send_signal(signal.SIGUSR1)
            assert f"took over {taken} from process {loser.process.pid}" in outcome(winner)[1]
        finally:
            for rival in rivals:
                rival.kill()

        published = taken.read_bytes()
        os.kill(loser.process.pid, signal.SIGCONT)
        (rescued,) = wait_until(lambda: list(tmp_path.glob("rescued-*-taken.h5")))
        loser.process.send_signal(signal.SIGUSR1)
        assert loser.wait() != 0 and "was taken over" in loser.output
        assert taken.read_bytes() == published and not journal_of(taken).exists()
        assert set(read(taken).run) == {0, 1} and set(read(rescued).run) == {0}

        code, said = outcome(newcomer)
        assert code == 2 and "gone silent" in said and "--resume" in said
        os.kill(keeper.process.pid, signal.SIGCONT)
        assert "in use" in outcome(elsewhere("recover", kept))[1]
        keeper.process.send_signal(signal.SIGUSR1)
        assert keeper.wait() == 3 and "taken over" not in keeper.output

    assert outcome(recovery)[0] == 0 and len(read(killed)) >= 2
    assert not list(tmp_path.glob(".*"))


def test_a_job_whose_journal_is_deleted_keeps_its_file(out):
    ksweep("run", *SLEEP, "us=1", "-o", out)
    with Job(*ENDLESS, "--resume", out=out) as job:
        job.wait_for_rows(2)
        journal_of(out).unlink()
        job.process.send_signal(signal.SIGUSR1)
        assert job.wait() == 3
    assert len(read(out)) >= 3 and "rescued" not in job.output
