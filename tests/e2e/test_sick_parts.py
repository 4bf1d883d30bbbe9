"""A sick device or rank costs only itself, and is named."""

import os
import signal

import pytest

from harness import QUICK, ksweep, plugin, read
from jobs import Job, on_nodes, wait_until

FAKE = ("op=wait", "backend=fake", plugin("fleet"), *QUICK)
FOUR = {"FLEET": "a:Fast,b:Fast,c:Fast,d:Fast", "SLURMD_NODENAME": "n1"}


@pytest.mark.parametrize("sick", ["c:error", "c:oom", "b:crash,c:crash"])
def test_a_device_that_fails_fast_is_retired_and_takes_no_case_with_it(out, sick):
    env = FOUR | {"FLEET_SICK": sick}
    done = ksweep("run", *FAKE, "us=5000..5059/1", "-o", out, ranks=4, env=env, code=1)
    assert list(read(out).status) == ["ok"] * 60 and done.stdout.count("60 ok") == 1
    named = {uuid for uuid in "abcd" if f"n1 ({uuid}) is retired" in read(out, "runs").warnings[0]}
    assert named == {word[0] for word in sick.split(",")} and "n1 (c) is retired" in done.stderr
    assert set(read(out, "attempts").uuid) == named


@pytest.mark.parametrize("sick", "ab")
def test_an_uncorrectable_error_fails_the_run_even_in_its_last_moment(out, sick):
    env = FOUR | {"FLEET_SICK": f"{sick}:ecc"}
    done = ksweep("run", *FAKE, "us=1", "--mode=replicate", "-o", out, ranks=2, env=env, code=1)
    assert list(read(out).status) == ["ok", "ok"]
    assert f"n1 ({sick}) had an uncorrectable" in done.stderr


def test_the_file_says_which_devices_had_no_rank_and_whether_the_launch_ended(out):
    ksweep("run", *FAKE, "us=1", "-o", out, env=FOUR)
    assert read(out, "runs")[["unused", "complete"]].values.tolist() == [["fake=3", 1]]


def test_a_case_that_fails_everywhere_blames_no_device(out):
    words = ("op=matmul", "backend=fake", "m=8,100000", "n=10000", "k=1", "repeats=4")
    done = ksweep("run", *words, plugin("fleet"), *QUICK, "-o", out, ranks=4, env=FOUR)
    assert sorted(read(out).status) == ["ok"] * 4 + ["oom"] * 4 and "warning" not in done.stderr


@pytest.mark.full
def test_what_a_retired_device_never_tried_is_measured_on_resuming(out):
    words = ("run", *FAKE, "us=1000..1019/1", "--mode=replicate", "--resume", "-o", out)
    with_hang = FOUR | {"FLEET_SICK": "b:hang"}
    ksweep(*words, "timeout=0.7s", ranks=2, env=with_hang, code=1)
    sick = read(out).query("uuid == 'b'")
    assert set(sick.status) == {"timeout", "error"} and (sick.status == "timeout").sum() < 8
    assert set(sick.reason) == {"time_limit", "device_retired"}
    ksweep(*words, ranks=2, env=FOUR, code=1)
    again = read(out).query("uuid == 'b'")
    assert list(again.status) == ["ok" if status == "error" else status for status in sick.status]


def searching(out, *words):
    """A job whose second host never finds its devices."""
    env = {"FLEET_n0": "a:Fast", "FLEET_n1": "hang"}
    return Job(*FAKE, "us=1", *words, out=out, ranks=2, launcher=on_nodes(1), env=env)


def test_a_rank_that_freezes_while_listing_devices_is_named_and_left_out(out):
    with searching(out, "--silence=3s") as job:
        job.executor(1)
        os.kill(job.rank(1), signal.SIGSTOP)
        assert job.wait() == 1
    assert "rank 1 on n1 fell silent" in job.output and list(read(out).status) == ["ok"]


@pytest.mark.parametrize("frozen", [False, True])
def test_the_search_for_devices_can_be_stopped(out, frozen):
    with searching(out, "--silence=1h") as job:
        job.executor(1)
        if frozen:
            os.kill(job.rank(1), signal.SIGSTOP)
        os.kill(job.rank(0 if frozen else 1), signal.SIGUSR1)
        wait_until(lambda: "stopped while looking" in job.output, timeout=30)
        assert job.wait() == 3
    assert ("rank 1 on n1 does not stop" in job.output) == frozen
