"""Collectives run last. One that stays in the ranks can end the job, but never lose its results."""

import os
import signal
from collections import Counter

import pytest

from harness import QUICK, ksweep, plugin, read
from jobs import Job, journalled_rows, on_nodes, wait_until, with_variable


def faulty_sweep(out, fault):
    sweep = out.with_suffix(".yaml")
    sweep.write_text(
        "defaults: {backend: cpu, warmup: 1, samples: 3}\n"
        "sweeps:\n"
        "  - {op: wait, us: 1}\n"
        f"  - {{op: broadcast, bytes: 64, impl: faulty, opt: {{fault: [{fault}, none]}}}}\n"
    )
    return sweep, plugin("faulty"), "--share"


def test_the_five_are_checked_and_have_the_bus_bandwidth_of_nccl_tests(run):
    factors = {
        "all_reduce": 4 / 3,
        "all_gather": 2 / 3,
        "reduce_scatter": 2 / 3,
        "broadcast": 1,
        "all_to_all": 2 / 3,
    }
    rows = run(
        f"op={','.join(factors)}",
        "backend=cpu",
        "bytes=12Ki",
        "verify=full",
        "--share",
        *QUICK,
        ranks=3,
    )
    assert set(rows.status) == {"ok"} and set(rows.member_count) == {3} and rows.shared.all()
    assert list(rows.gbytes_s) == pytest.approx(list(12288 / rows.median_s / 1e9))
    assert list(rows.busbw_gbytes_s / rows.gbytes_s) == pytest.approx(list(factors.values()))


def test_members_agree_on_when_to_stop_sampling(run):
    rows = run("op=all_reduce", "backend=cpu", "bytes=64,64Ki", "max_time=0.2s", "--share", ranks=3)
    assert list(rows.status) == ["ok", "ok"]


def test_groups_give_a_row_for_the_world_each_node_and_each_pair(run):
    words = (
        "op=all_reduce",
        "backend=cpu",
        "bytes=1Ki",
        "group=world,node,pairs",
        "--cpu-unit=node",
    )
    rows = run(*words, *QUICK, ranks=4, launcher=on_nodes(1))
    assert set(rows.status) == {"ok"}
    assert {group: sorted(part.members) for group, part in rows.groupby("group")} == {
        "world": ["n0:0,n1:0,n2:0,n3:0"],
        "node": ["n0:0", "n1:0", "n2:0", "n3:0"],
        "pairs": ["n0:0,n1:0", "n0:0,n3:0", "n1:0,n2:0", "n2:0,n3:0"],
    }


def test_resuming_on_more_ranks_keeps_one_row_for_the_world(out):
    words = ("run", "op=all_reduce", "backend=cpu", "--share", *QUICK, "--resume", "-o", out)
    ksweep(*words, "bytes=64", ranks=2)
    ksweep(*words, "bytes=64,128", ranks=3)
    assert list(read(out).member_count) == [2, 3]


@pytest.mark.parametrize(("fault", "status"), [("one_element", "wrong"), ("error", "error")])
def test_one_members_fault_is_the_groups_and_the_slowest_sets_the_time(run, out, fault, status):
    rows = run(*faulty_sweep(out, fault), ranks=3, code=1)
    assert list(rows.status) == ["ok", status, "ok"] and rows.message[1]
    assert rows.min_s[2] >= 0.002


@pytest.mark.any_mpi
@pytest.mark.full
@pytest.mark.parametrize(
    ("fault", "status", "cause"),
    [
        ("hang", "timeout", "waited for rank 2 on n2"),
        ("crash", "crashed", "rank 2 on n2 crashed with signal 11"),
    ],
)
def test_a_collective_that_ends_the_job_names_the_culprit_and_resuming_goes_on(
    out, fault, status, cause
):
    words = ("run", *faulty_sweep(out, fault), "timeout=3s", "--resume", "-o", out)
    assert cause in ksweep(*words, ranks=3, launcher=on_nodes(1), code=1).stderr
    assert cause in read(out).message[1]
    assert read(out).status[0] == "ok"
    ksweep(*words, ranks=2, code=1)
    assert list(read(out).status) == ["ok", status, "ok"]


@pytest.mark.full
def test_a_member_that_freezes_in_the_librarys_call_is_named(out):
    words = (
        "op=all_reduce",
        "backend=cpu",
        "bytes=1Mi",
        "samples=1000000",
        "timeout=3s",
        "--verbose",
    )
    with Job(*words, out=out, ranks=3, launcher=on_nodes(1)) as job:
        wait_until(lambda: job.output.count("measuring all_reduce") == 3)
        os.kill(job.rank(1), signal.SIGSTOP)
        assert job.wait() == 1
    assert read(out).message[0].endswith("the group waited for rank 1 on n1")


def test_a_collective_that_is_killed_gets_one_more_try(out):
    words = ("run", *faulty_sweep(out, "killed"), "--resume", "-o", out)
    for _ in range(2):
        assert ksweep(*words, ranks=2, code=None).returncode != 0
    ksweep(*words, ranks=2, code=1)
    rows = read(out)
    assert list(rows.status) == ["ok", "crashed", "ok"] and list(rows.run) == [0, 1, 2]


def test_all_pairs_are_measured_around_a_retired_device(run):
    words = (
        "op=wait,send_recv",
        "backend=fake",
        "us=1..4/1",
        "bytes=64",
        "timer=device",
        "--mode=replicate",
    )
    env = {
        "FLEET": "a:Fast,b:Fast,c:Fast,d:Fast",
        "FLEET_SICK": "d:crash",
        "FLEET_SLOW_LINK": "a:c",
        "SLURMD_NODENAME": "n",
    }
    rows = run(*words, plugin("fleet"), *QUICK, ranks=4, env=env, code=1).query("op == 'send_recv'")
    sound, rest = rows[rows.status == "ok"], rows[rows.status != "ok"]
    assert dict(zip(sound.members, sound.median_s, strict=True)) == pytest.approx(
        {"n:0-1": 1e-4, "n:0,n:2": 3e-4, "n:1-2": 1e-4}
    )
    assert list(rest.message) == ["not measured: n (d) was retired"] * 3


def test_a_launch_that_hides_a_hosts_other_devices_is_a_warning(out):
    words = (
        "run",
        "op=send_recv",
        "backend=fake",
        "bytes=64",
        plugin("fleet"),
        *QUICK,
        "--force",
        "-o",
        out,
    )
    one_each = with_variable("CUDA_VISIBLE_DEVICES", "$rank")
    assert (
        "--gpus-per-node=2 --ntasks-per-node=2" in ksweep(*words, ranks=2, launcher=one_each).stderr
    )
    assert "--gpus-per-node" not in ksweep(*words, ranks=2).stderr


@pytest.mark.parametrize("number", [signal.SIGUSR1, signal.SIGTERM])
@pytest.mark.parametrize("words", [("hang",), ("none", "samples=100000")])
def test_a_signal_during_a_collective_leaves_it_no_row(out, words, number):
    with Job(
        *faulty_sweep(out, words[0]), "--only=op=broadcast", *words[1:], out=out, ranks=2
    ) as job:
        wait_until(lambda: out.exists() and journalled_rows(out))
        os.kill(job.rank(0), number)
        assert job.wait() == 3
    assert len(read(out)) == 0


def test_a_collective_has_one_thread_and_alone_says_that_it_is(run):
    (row,) = run("op=all_reduce", "backend=cpu", "bytes=64", "threads=1,2", *QUICK).itertuples()
    assert row.threads == 1 and "nothing was communicated" in row.message


@pytest.mark.full
def test_a_failure_that_leaves_the_others_hanging_is_the_cause(run):
    words = ("op=broadcast", "impl=unruly", "opt.does=desert", "bytes=64", "timeout=2s")
    (row,) = run(*words, plugin("unruly"), ranks=2, launcher=on_nodes(1), code=1).itertuples()
    assert row.message == "rank 1 on n1 failed while others hung: the link is down"


@pytest.mark.full
def test_a_sustained_load_may_outlast_its_timeout(run):
    words = ("op=wait,all_reduce", "us=1000", "bytes=64Ki", "group=node", "backend=cpu")
    lasting = ("load=sustained", "max_time=7s", "timeout=3s")
    rows = run(*words, *lasting, ranks=2, launcher=on_nodes(1))
    assert list(rows.status) == ["ok"] * 3 and (rows.wall_s > 7).all()


LINK = ("op=send_recv", "backend=fake", plugin("fleet"), *QUICK)
LINKS = (*LINK, "bytes=64,128")
FIVE = {"FLEET": "a:Fast,b:Fast,c:Fast,d:Fast,e:Fast", "SLURMD_NODENAME": "n"}


@pytest.mark.parametrize(("fault", "status"), [("crash", "crashed"), ("hang", "timeout")])
def test_an_accelerator_that_breaks_a_collective_costs_one_row_and_stays_retired(
    out, fault, status
):
    words = ("run", *LINKS, "timeout=3s", "--resume", "-o", out)
    done = ksweep(*words, ranks=4, env=FIVE | {"FLEET_SICK": f"c:{fault}"}, code=1)
    assert "n (c) is retired" in done.stderr and done.stderr.count("is retired") == 2
    for _ in range(2):
        rows = read(out)
        assert Counter(rows.status) == {"ok": 6, status: 1, "error": 5}
        assert list(rows.at_fault[rows.status == status]) == ["c"]
        assert set(rows.reason[rows.status == "error"]) == {"device_retired"}
        assert "stays retired" in ksweep(*words, ranks=4, env=FIVE, code=1).stderr
    ksweep(*words, "--retry-failed", ranks=4, env=FIVE)


def test_a_collective_that_crashes_every_member_retires_none(run):
    rows = run(*LINKS, ranks=2, env=FIVE | {"FLEET_SICK": "a:crash,b:crash"}, code=1)
    assert list(rows.status) == ["crashed"] * 2 and set(rows.at_fault) == {""}


@pytest.mark.full
def test_a_device_that_hangs_with_each_partner_is_retired_after_three(run):
    env = FIVE | {"FLEET_SICK": "e:hang_both"}
    rows = run(*LINK, "bytes=64", "timeout=2s", ranks=5, env=env, code=1)
    assert Counter(rows.reason) == {"": 6, "time_limit": 3, "device_retired": 1}


def test_a_member_that_is_killed_once_costs_nothing(run, out):
    rows = run(*LINKS, ranks=2, env=FIVE | {"FLEET_SICK": "b:killed"}, cwd=out.parent)
    assert list(rows.status) == ["ok", "ok"] and (out.parent / "killed").exists()


def test_the_groups_that_ran_do_not_meet_expect_for_one_that_was_skipped(out):
    words = ("run", *LINK, "bytes=64", "--mode=replicate", "--expect=fake=3", "--force", "-o", out)
    done = ksweep(*words, ranks=3, env=FIVE | {"FLEET_SICK": "c:oom"}, code=1)
    assert Counter(read(out).status) == {"ok": 1, "oom": 2}
    assert "but only 2 measured" in done.stderr
    ksweep(*words, ranks=3, env=FIVE)


def test_errors_are_counted_during_a_collective(out):
    done = ksweep("run", *LINKS, "-o", out, ranks=2, env=FIVE | {"FLEET_SICK": "b:ecc"}, code=1)
    assert "n (b) had an uncorrectable" in done.stderr


def test_two_launches_finish_a_sweep_whose_member_crashes_its_rank(out):
    words = (
        "run",
        "op=broadcast",
        "backend=cpu",
        "impl=faulty",
        "opt.fault=crash",
        "bytes=64,128,256",
        "timeout=3s",
    )
    for _ in range(2):
        ksweep(
            *words,
            plugin("faulty"),
            *QUICK,
            "--resume",
            "-o",
            out,
            ranks=2,
            launcher=on_nodes(1),
            code=1,
        )
    assert list(read(out).reason) == ["crash", "device_retired", "device_retired"]
