"""Which rank gets which device, under the real launcher."""

import os
import subprocess
import time

import pytest

import harness
from harness import QUICK, as_json, ksweep, plugin
from jobs import Job, on_nodes, proc, with_variable

CPUS = sorted(os.sched_getaffinity(0))
OPEN_MPI = pytest.mark.skipif(not harness.is_open_mpi(), reason="an option of Open MPI's")
FAULTY = ("op=matmul", "impl=faulty", "size=8", plugin("faulty"), *QUICK)


def devices(backend, *args, **options):
    return [row for row in as_json("devices", *args, **options) if row["backend"] == backend]


@pytest.fixture(scope="module")
def cores():
    count = devices("cpu", "--cpu-unit=node")[0]["cores"]
    if count < 2:
        pytest.skip("needs two cores")
    return count


@pytest.mark.parametrize(
    "wrapper",
    [
        (),
        ("sh", "-c", '"$0" "$@"; exit $?'),
        pytest.param(("--map-by", "ppr:1:node"), marks=OPEN_MPI),
    ],
)
def test_the_one_core_that_mpirun_gives_by_default_is_widened(run, cores, wrapper):
    (row,) = run(*FAULTY, "--cpu-unit=node", ranks=1, launcher=wrapper).itertuples()
    assert row.threads == cores and f" cpus={cores} " in row.algorithm
    assert row.model.endswith(f"({cores} cores)")


@pytest.mark.parametrize(
    "binding",
    [
        ("--bind-to", "core"),
        pytest.param(("--map-by", "slot:PE=1"), marks=OPEN_MPI),
        ("taskset", "-c", CPUS[-1]),
    ],
)
def test_an_explicit_binding_is_kept(run, cores, binding):
    (row,) = run(*FAULTY, "--cpu-unit=node", ranks=1, launcher=binding).itertuples()
    assert row.threads == 1 and " cpus=1 " in row.algorithm


@pytest.mark.parametrize("ranks", [None, 1])
def test_widening_stays_inside_what_the_launcher_itself_was_given(cores, ranks):
    words = [
        "taskset",
        "-c",
        str(CPUS[-1]),
        *harness.command("devices", "--format=csv", ranks=ranks),
    ]
    listing = subprocess.check_output(words, env=harness.environment(), text=True)
    assert f":{CPUS[-1]},{CPUS[-1]},1," in listing


def test_fewer_threads_get_as_many_cores(run, cores):
    rows = run(*FAULTY, "threads=1,2", "--cpu-unit=node")
    assert [text.split()[1] for text in rows.algorithm] == ["cpus=1", "cpus=2"]


def test_two_ranks_never_take_one_device_unless_told_to_share(run, out):
    words = ("op=wait", "impl=sleep", "us=2000..2019/1", "--cpu-unit=node", *QUICK)
    done = ksweep("run", *words, "-o", out, ranks=2)
    assert set(harness.read(out)["rank"]) == {0} and not harness.read(out).shared.any()
    assert done.stderr.count("1 of 2 ranks idle") == 1 and "`mpirun -n 1`" in done.stderr
    rows = run(*words, "--share", ranks=2)
    assert set(rows["rank"]) == {0, 1} and rows.shared.all() and rows.device.nunique() == 1


def test_unused_devices_get_one_warning_with_the_launch_line(out):
    done = ksweep(
        "run", "op=wait", "us=0", "backend=fake", plugin("fleet"), *QUICK, "-o", out, ranks=2
    )
    assert done.stderr.count("2 of 4 fake devices unused") == 1 and "`mpirun -n 4`" in done.stderr


@pytest.mark.parametrize("visible", ["0,1,2,3", "$((3 - rank))"])
def test_each_rank_gets_its_own_accelerator_however_they_are_numbered(visible):
    wrapper = with_variable("CUDA_VISIBLE_DEVICES", visible)
    rows = devices("fake", plugin("fleet"), ranks=4, launcher=wrapper)
    assert sorted((row["uuid"], row["ordinal"]) for row in rows) == list(
        zip("abcd", range(4), strict=True)
    )


def test_ranks_that_all_see_one_accelerator_do_not_all_take_it():
    assert len(devices("fake", plugin("fleet"), ranks=3, env={"CUDA_VISIBLE_DEVICES": "2"})) == 1


def test_a_synthetic_machine_of_two_sockets_gives_one_to_each_rank():
    machine = ("--bind-to", "none", "env", "HWLOC_SYNTHETIC=package:2 core:8 pu:2")
    rows = devices("cpu", ranks=3, launcher=machine)
    assert [(row["rank"], row["cores"], row["cpus"][:5]) for row in rows] == [
        (0, 8, "0,2,4"),
        (1, 8, "16,18"),
    ]


def test_expect_fails_the_run_and_names_the_host_that_is_short(out):
    two_nodes = on_nodes(2)
    env = {"FLEET_n0": "a:Fast,b:Fast", "FLEET_n1": "c:Fast"}
    words = (
        "run",
        "op=wait",
        "us=0",
        "backend=fake",
        plugin("fleet"),
        *QUICK,
        "--force",
        "-o",
        out,
    )
    ksweep(*words, "--expect=fake=3", ranks=4, launcher=two_nodes, env=env)
    done = ksweep(*words, "--expect=fake=4", ranks=4, launcher=two_nodes, env=env, code=1)
    assert "expected 4 fake devices, and found 3: n1 has 1" in done.stderr
    assert list(harness.read(out).status) == ["ok"]


@pytest.mark.parametrize(
    ("size", "rank"), [("SLURM_STEP_NUM_TASKS", "SLURM_PROCID"), ("PMI_SIZE", "PMI_RANK")]
)
def test_the_wrong_launcher_gets_one_message_and_no_writer(size, rank, out):
    tasks = [ksweep("run", *FAULTY, "-o", out, env={size: "2", rank: n}, code=2) for n in "01"]
    way_out = "--mpi=pmix" if harness.is_open_mpi() else "--mpi=pmi2"
    assert way_out in tasks[0].stderr and tasks[1].stderr == ""
    assert not list(out.parent.iterdir())


def test_waiting_ranks_sleep(out):
    def is_asleep(pid):
        time.sleep(0.01)
        return proc(pid, "stat").rpartition(b") ")[2].startswith(b"S")

    words = ("op=wait", "impl=sleep", "us=100000", "repeats=1000", "--cpu-unit=node", *QUICK)
    with Job(*words, out=out, ranks=2) as job:
        job.wait_for_rows(1)
        for pid in (job.rank(0), job.rank(1)):
            assert sum(is_asleep(pid) for _ in range(100)) > 10  # one that spins never is
