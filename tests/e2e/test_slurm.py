"""The shipped batch scripts, through sbatch and srun on a private two-node cluster."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from harness import KSWEEP, QUICK, ROOT, is_open_mpi, ksweep, plugin, read
from jobs import is_alive, journalled_rows, wait_until
from slurm_cluster import private_cluster

pytestmark = [pytest.mark.full, pytest.mark.skipif(os.geteuid() != 0, reason="starts Slurm")]

PMI = "--mpi=pmix" if is_open_mpi() else "--mpi=pmi2"
FLEET = {"FLEET_n1": "a:Fast,b:Fast", "FLEET_n2": "c:Fast,d:Slow"}
SLEEP = ("op=wait", "impl=sleep", "warmup=0", "samples=1")


@pytest.fixture(scope="module")
def slurm():
    with private_cluster() as cluster:
        yield cluster


@pytest.fixture
def sbatch(slurm, out):
    def submit(script, *words, flags=()):
        flags = ("--parsable", "--nodes=2", f"--output={out}.log", f"--chdir={out.parent}", *flags)
        script = ROOT / "slurm" / f"{script}.sbatch"
        return slurm.call("sbatch", *flags, script, *words, "-o", out, env=FLEET).stdout.strip()

    yield submit
    slurm.cancel_all()


def log_of(out):
    return out.with_suffix(".h5.log").read_text()


@pytest.mark.any_mpi
def test_the_gpu_script_has_a_rank_on_every_gpu(slurm, sbatch, out):
    words = (
        "op=wait",
        "backend=fake",
        "us=1,2",
        "--mode=replicate",
        "--expect=fake=4",
        plugin("fleet"),
    )
    job = sbatch("gpu", *words, *QUICK, flags=["--gpus-per-node=2"])
    assert slurm.wait_for(job) == 0, log_of(out)
    rows = read(out)
    assert len(rows) == 8 and rows["rank"].nunique() == 4
    assert dict(zip(rows.uuid, rows.host, strict=True)) == {
        "a": "n1",
        "b": "n1",
        "c": "n2",
        "d": "n2",
    }
    assert list(read(out, "runs").slurm_job) == [job]
    assert "warning" not in log_of(out)


@pytest.mark.parametrize("gpus", ["--gpus-per-task=1", "--gpus-per-node=2 --gpu-bind=none"])
def test_placement_is_right_whether_a_task_sees_one_gpu_or_all(slurm, gpus):
    launch = ("srun", PMI, "-N2", "--ntasks-per-node=2", *gpus.split())
    done = slurm.call(*launch, KSWEEP, "devices", "--format=json", plugin("fleet"), env=FLEET)
    assert ("cannot see one another's" in done.stderr) == (gpus == "--gpus-per-task=1")
    rows = json.loads(done.stdout)
    assert [(row["rank"], row["uuid"]) for row in rows if row["backend"] == "fake"] == list(
        enumerate("abcd")
    )


@pytest.mark.any_mpi
def test_the_cpu_script_uses_both_nodes_and_runs_collectives_between_them(slurm, sbatch, out):
    job = sbatch(
        "cpu", "op=matmul,all_reduce", "size=64..79/1", "bytes=4Ki", "group=world,pairs", *QUICK
    )
    assert slurm.wait_for(job) == 0, log_of(out)
    rows = read(out)
    assert list(rows.status) == ["ok"] * 18 and set(rows.host) == {"n1", "n2"}
    assert "n1:0,n2:0" in set(rows[rows.group == "pairs"].members)


def test_the_acceptance_script_passes_sound_cpus(slurm, sbatch, out):
    without_gpus = ["--exclusive=user"]  # a plainly exclusive job gets all of a node's
    small = "size=256", "bytes=1Mi", "--only=sweep!=signals"
    job = sbatch("acceptance", "repeats=1", *small, "max_time=0.1s", *QUICK, flags=without_gpus)
    assert slurm.wait_for(job) == 0, log_of(out)
    rows = read(out)
    assert set(rows.status) == {"ok"} and {"heat", "memory", "world", "node", "pairs"} < set(
        rows.sweep
    )
    assert set(rows[rows.sweep == "heat"].host) == {"n1", "n2"}


def test_the_acceptance_script_fails_nodes_whose_gpus_are_missing(slurm, sbatch, out):
    words = ("--only=sweep=world", "--only=backend=cpu", "bytes=4Ki", "repeats=1", *QUICK)
    assert slurm.wait_for(sbatch("acceptance", *words, flags=["--gpus-per-node=2"])) == 1
    assert "expected 4 cuda devices" in log_of(out) and "n2 has" in log_of(out)


def test_the_requeue_script_takes_usr1_queues_itself_again_and_finishes(slurm, sbatch, out):
    job = sbatch("requeue", *SLEEP, "us=200000", "repeats=60")
    wait_until(lambda: journalled_rows(out) >= 2)
    slurm.call("scancel", "--signal=USR1", job)
    wait_until(
        lambda: slurm.job(job)["Restarts"] == "1" and slurm.job(job)["JobState"] == "PENDING"
    )
    assert 2 <= len(read(out)) < 60
    # Not at once: a node refuses a start in the second in which it ended the same job.
    slurm.call("scontrol", "update", f"JobId={job}", "StartTime=now+3")
    assert slurm.wait_for(job) == 0, log_of(out)
    rows = read(out)
    assert sorted(rows.repeat) == list(range(60)) and set(rows.run) == {0, 1}
    assert "stopped" in log_of(out) and "60 ok" in log_of(out)


def test_the_time_limits_signal_reaches_the_ranks(slurm, sbatch, out):
    job = sbatch("cpu", *SLEEP, "us=500000", "repeats=1000", flags=["--time=2", "--signal=USR1@80"])
    assert slurm.wait_for(job) == 3, log_of(out)
    assert set(read(out).status) <= {"ok"} and "stopped" in log_of(out)


@pytest.mark.any_mpi
def test_scancel_in_a_long_case_publishes_and_leaves_nothing_behind(slurm, sbatch, out):
    sweep = out.with_suffix(".yaml")
    sweep.write_text(
        "defaults: {op: matmul, impl: faulty}\n"
        "sweeps: [{size: [20, 21]}, {size: [8, 9], opt: {fault: hang}}]"
    )
    job = sbatch("cpu", sweep, plugin("faulty"), *QUICK)
    wait_until(lambda: journalled_rows(out) >= 2)
    slurm.call("scancel", job)
    slurm.wait_for(job)
    rows = read(out)
    assert list(rows.status) == ["ok", "ok"]
    assert not any(is_alive(text.split()[0].removeprefix("pid=")) for text in rows.algorithm)
    assert ksweep("show", out).stderr == ""


@pytest.mark.any_mpi
def test_srun_without_pmix_gets_one_clear_message(slurm, out):
    done = slurm.call("srun", "--mpi=none", "-N2", KSWEEP, "run", *SLEEP, "us=1", "-o", out, code=2)
    assert done.stderr.count("ksweep:") == 1 and f"srun {PMI}" in done.stderr
    assert not list(out.parent.iterdir())


@pytest.mark.any_mpi
def test_one_task_needs_no_pmix(slurm, out):
    slurm.call("srun", "--mpi=none", "-n1", KSWEEP, "run", *SLEEP, "us=1", "-o", out)
    assert list(read(out).status) == ["ok"]


def test_the_burn_in_script_loads_every_socket_until_the_time_is_spent(slurm, sbatch, out):
    briefly = ("size=256", "bytes=1Mi", "max_time=1s", "--duration=20s")
    job = sbatch("burn_in", *briefly, flags=["--exclusive=user"])
    assert slurm.wait_for(job) == 0, log_of(out)
    rows = read(out)
    assert set(rows.status) == {"ok"} and set(rows.sweep) == {"heat", "pulse", "memory"}
    assert list(rows.host).count("n1") == list(rows.host).count("n2")
    assert (rows.started + rows.wall_s).max() - read(out, "runs").started[0] > 19


def test_the_acceptance_script_passes_one_node_whose_gpus_lack_fp8(slurm, sbatch, out):
    words = ("--only=op=matmul,all_reduce", "--only=sweep=compute,narrow,pairs", "size=16")
    words += ("--only=dtype=f32,fp8", "bytes=4Ki", "repeats=1", "max_time=0.1s", plugin("fleet"))
    assert slurm.wait_for(sbatch("acceptance", *words, flags=["--nodes=1"])) == 0, log_of(out)
    assert set(read(out).reason) == {"", "no_type", "no_group"}


@pytest.fixture
def check_idle(slurm, tmp_path):
    """Checks both nodes against a contract made of the first. Gives the drained ones' reasons."""
    words = ("--only=op=matmul", "--only=backend=fake", "size=16", "dtype=f32", plugin("fleet"))
    analyze = Path(sys.executable).with_name("ksweep-analyze")
    sound = {"FLEET_n1": "a:Fast,b:Fast", "FLEET_n2": "c:Fast,d:Fast", "KSWEEP_ANALYZE": analyze}
    bid, contract = tmp_path / "bid.h5", tmp_path / "contract.yaml"
    ksweep("run", "check", *words, "-o", bid, env={"FLEET": "a:Fast"})
    subprocess.run([analyze, "contract", bid, "--count=4", "-o", contract], check=True)

    def check(*more, **env):
        script = ("env", "-C", tmp_path, ROOT / "slurm/check_idle.sh", contract, *words, *more)
        codes = [slurm.wait_for(job) for job in slurm.call(*script, env=sound | env).stdout.split()]
        lines = slurm.call("sinfo", "-hN", "-t", "drain", "-o", "%N %E").stdout.splitlines()
        return codes, dict(line.split(" ", 1) for line in lines)

    yield check
    slurm.call("scontrol", "update", "NodeName=n1,n2", "State=RESUME", code=None)


def test_the_check_drains_a_bad_node_with_the_reason_and_no_other(check_idle, tmp_path):
    codes, drained = check_idle(FLEET_SICK="d:crash")
    assert (codes, list(drained)) == ([0, 1], ["n2"]) and "fake:1" in drained["n2"]
    assert [path.name.split("-")[1] for path in tmp_path.glob("check-*.h5")] == ["n2"]
    one_gone = {"FLEET_n1": "a:Fast"}
    assert check_idle(KSWEEP_MAX_DRAINED="1", **one_gone) == ([1], drained)
    assert "expected 2 fake devices" in check_idle(**one_gone)[1]["n1"]


def test_the_check_drains_nothing_if_it_is_inconclusive_or_the_contract_is_unreadable(
    check_idle, tmp_path
):
    assert check_idle("cache=hot") == ([3, 3], {})
    (tmp_path / "contract.yaml").write_text("limits: [")
    assert check_idle() == ([2, 2], {})
