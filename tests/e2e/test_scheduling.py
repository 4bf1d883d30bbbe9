"""Who measures what, and in which order, on a fleet of two Fast and two Slow fake devices."""

import os
import signal

import pytest

from harness import QUICK, ksweep, plugin, read
from jobs import Job, on_nodes

FLEET = ("op=wait", "backend=fake", "timer=device", plugin("fleet"), *QUICK)


def test_spread_runs_each_case_once_on_each_model(run):
    rows = run(*FLEET, "us=1000..1019/1", ranks=4)
    assert sorted(zip(rows.us, rows.model, strict=True)) == [
        (us, model) for us in range(1000, 1020) for model in ("Fast", "Slow")
    ]
    assert set(rows.uuid) == set("abcd")
    assert dict(rows.groupby("model").median_s.max()) == pytest.approx({"Fast": 1e-4, "Slow": 2e-4})


def test_replicate_runs_each_case_on_every_device(run):
    rows = run(*FLEET, "us=0,1,2", "--mode=replicate", ranks=4)
    assert list(zip(rows.us, rows.uuid, strict=True)) == [
        (us, uuid) for us in range(3) for uuid in "abcd"
    ]


def test_the_variants_of_a_problem_and_repeat_share_a_device(run):
    rows = run(
        *FLEET, "us=1000..1005/1", "cache=hot,cold", "verify=sample,full", "repeats=2", ranks=2
    )
    assert len(rows) == 48 and set(rows.uuid) == {"a", "b"}
    assert rows.groupby(["us", "repeat"]).uuid.nunique().max() == 1


def test_dearest_goes_first_and_repeats_are_spread_over_the_run(run):
    rows = run(*FLEET, "us=10,1000,100", "repeats=2").sort_values("started")
    assert list(rows.us) == [1000, 100, 10] * 2


def test_shuffle_gives_each_repeat_an_order_of_its_own(run):
    rows = run(*FLEET, "us=1..8", "cache=hot,cold", "repeats=2", "--shuffle").sort_values("started")
    first, second = (list(part.us) for _, part in rows.groupby("repeat"))
    assert first != second and first != sorted(first, reverse=True)
    assert first[::2] == first[1::2] and list(rows.repeat) == [0] * 16 + [1] * 16


def test_accelerators_come_first_then_cpus_then_collectives(run):
    words = (
        "op=all_reduce,wait",
        "backend=cpu,fake",
        "us=5000..5003/1",
        "bytes=64",
        plugin("fleet"),
    )
    rows = run(*words, *QUICK, "--share", ranks=2)
    rows["ended"] = rows.started + rows.wall_s
    phases = [
        rows[(rows.op == op) & (rows.backend == backend)]
        for op, backend in [("wait", "fake"), ("wait", "cpu"), ("all_reduce", "cpu")]
    ]
    assert phases[0].ended.max() <= phases[1].started.min() + 1e-3
    assert phases[1].ended.max() <= phases[2].started.min() + 1e-3


def freeze_rank_1(out, *words):
    with Job(*FLEET, "us=10000..10039/1", "--silence=3s", *words, out=out, ranks=2) as job:
        job.wait_for_rows(4)
        host = os.uname().nodename
        os.kill(job.rank(1), signal.SIGSTOP)
        code = job.wait()
        assert f"rank 1 on {host} fell silent" in job.output
    return code, read(out)


def test_a_silent_rank_loses_its_cases_to_another_of_its_model(out):
    code, rows = freeze_rank_1(out)
    assert code == 0 and list(rows.status) == ["ok"] * 40


def test_in_replicate_a_silent_ranks_cases_are_failed_until_it_is_back(out):
    code, rows = freeze_rank_1(out, "--mode=replicate")
    assert code == 1 and len(rows) == 80
    assert set(rows[rows.uuid == "a"].status) == {"ok"}
    failed = rows[rows.status != "ok"]
    assert set(failed.status) == {"error"} and failed.message.str.contains("fell silent").all()
    assert set(failed.reason) == {"rank_lost"}
    ksweep("run", *FLEET, "us=10000..10039/1", "--mode=replicate", "--resume", "-o", out, ranks=2)
    assert list(read(out).status) == ["ok"] * 80
    assert list(read(out, "attempts").reason) == ["rank_lost"]  # the case that it was in


def test_a_rank_in_a_long_case_is_not_silent(run):
    rows = run(
        "op=wait",
        "impl=sleep",
        "us=4000000,4000001",
        "warmup=0",
        "samples=1",
        "--silence=3s",
        "--share",
        ranks=2,
    )
    assert list(rows.status) == ["ok", "ok"]


def test_with_the_same_neighbours_all_devices_start_together_though_one_is_dead(out):
    words = (
        "op=wait",
        "backend=fake",
        "us=20000,20001",
        "neighbours=same",
        "warmup=1",
        "samples=3",
    )
    env = {"FLEET_SICK": "d:hang"}
    ksweep("run", *words, "timeout=2s", plugin("fleet"), "-o", out, ranks=4, env=env, code=1)
    rows = read(out)
    assert (
        list(rows.uuid) == list("abcd") * 2 and list(rows.status) == (["ok"] * 3 + ["timeout"]) * 2
    )
    # The others wait for the dead one's warm-up, and their own timeout does not run meanwhile.
    for _, case in rows.groupby("us"):
        given_up = case.started.iloc[3] + 2
        assert (case.started + case.wall_s > given_up).all()


def test_devices_that_have_their_row_keep_the_others_company(out):
    words = ("run", *FLEET, "us=1", "neighbours=same", "--resume", "--verbose", "-o", out)
    ksweep(*words, ranks=2)
    assert ksweep(*words, ranks=3).stderr.count("measuring wait") == 3
    assert list(zip(read(out).uuid, read(out).run, strict=True)) == [("a", 0), ("b", 0), ("c", 1)]


def test_with_idle_neighbours_a_host_has_one_case_in_flight(run):
    env = {"FLEET_n0": "a:Fast,b:Fast", "FLEET_n1": "c:Fast,d:Fast"}
    words = ("us=30000,30001", "neighbours=idle", "--mode=replicate")
    rows = run(*FLEET, *words, ranks=4, launcher=on_nodes(2), env=env).sort_values("started")
    assert list(rows.status) == ["ok"] * 8
    for _, host in rows.groupby("host"):
        assert (host.started.values[1:] > (host.started + host.wall_s).values[:-1] - 1e-3).all()
