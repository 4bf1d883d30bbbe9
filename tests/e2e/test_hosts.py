"""What launchers and containers do to a host's name, cores and memory."""

import json
import os
import subprocess

import pytest

import harness
from harness import as_json, ksweep
from jobs import renamed_host

CPUS = sorted(os.sched_getaffinity(0))
DEVICES = ("devices", "--python=/bin/false")  # spares the search for PyTorch
V2 = {"proc/self/cgroup": "0::/pod/box\n", "sys/fs/cgroup/pod/box/cpu.max": "max 100000\n"}


def cpu_units(*args, **options):
    return [row for row in as_json(*DEVICES, *args, **options) if row["backend"] == "cpu"]


def machine(root, files, shape="package:1 core:8 pu:2"):
    """The environment of a machine whose /proc and /sys hold these files."""
    for name, text in {"proc/meminfo": "MemAvailable: 1048576 kB\n", **files}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return {"HWLOC_FSROOT": str(root), "HWLOC_SYNTHETIC": shape, "HWLOC_COMPONENTS": "synthetic"}


def test_hosts_that_were_given_one_slurm_name_go_by_their_own():
    rows = cpu_units(ranks=2, launcher=renamed_host("h$rank"), env={"SLURMD_NODENAME": "n0"})
    assert [row["host"] for row in rows] == ["h0", "h1"]


def test_slurms_name_counts_only_below_slurms_task():
    for task, host in (os.getpid(), "n0"), (1 << 23, os.uname().nodename):
        (row,) = cpu_units(env={"SLURMD_NODENAME": "n0", "SLURM_TASK_PID": str(task)})
        assert row["host"] == host


@pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")
@pytest.mark.parametrize(
    ("variables", "is_kept"),
    [
        ("PRTE_MCA_mapby=:oversubscribe", False),
        (f"I_MPI_PIN_INFO={CPUS[0]}", True),
        ("I_MPI_PIN_DOMAIN=core", True),
        ("PRTE_MCA_bindto=core", True),
        ("PRTE_MCA_mapby=slot:PE=1", True),
    ],
)
def test_a_pinning_is_widened_unless_someone_asked_for_it(variables, is_kept):
    pinned = ["taskset", "-c", str(CPUS[-1]), "env", f"I_MPI_PIN_INFO={CPUS[-1]}"]
    words = harness.command(*DEVICES, "--cpu-unit=node", "--format=json")
    rows = subprocess.check_output([*pinned, *variables.split(), *words], env=harness.environment())
    (row,) = (row for row in json.loads(rows) if row["backend"] == "cpu")
    assert (row["cpus"] == str(CPUS[-1])) == is_kept


@pytest.mark.parametrize(
    "files",
    [
        {**V2, "sys/fs/cgroup/pod/cpu.max": "175000 50000\n"},
        {
            "proc/self/cgroup": "5:cpuset:/\n4:cpu,cpuacct:/docker/1\n0::/\n",
            "sys/fs/cgroup/cpu/cpu.cfs_quota_us": "350000\n",
            "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000\n",
        },
    ],
)
def test_a_cpu_quota_cuts_the_unit_down_and_the_model_says_so(files, tmp_path):
    done = ksweep(*DEVICES, env=machine(tmp_path, files))
    assert "(3 cores)" in done.stdout and "is 3.5" in done.stderr


def test_less_than_one_cpu_is_refused(tmp_path, out):
    env = machine(tmp_path, {**V2, "sys/fs/cgroup/cpu.max": "50000 100000\n"})
    done = ksweep("run", "op=wait", "us=1", "-o", out, env=env, code=2)
    assert "throttled" in done.stderr and not out.exists()


def test_memory_without_cpus_is_not_the_hosts(tmp_path, out):
    nodes = "sys/devices/system/node"
    files = {
        "proc/meminfo": "MemAvailable: 4194304 kB\n",
        f"{nodes}/has_cpu": "0\n",
        f"{nodes}/has_memory": "0-1\n",
        f"{nodes}/node1/meminfo": "Node 1 MemFree: 2097152 kB\nNode 1 Inactive(file): 1048576 kB\n",
    }
    env = machine(tmp_path, files, "package:1 [numa(memory=1GB)] [numa(memory=3GB)] core:1 pu:1")
    ksweep("run", "op=copy", "backend=cpu", "bytes=512Mi", "-o", out, env=env, code=1)
    assert list(harness.read(out).status) == ["oom"]
    assert harness.read(out, "devices").memory_bytes.max() in (10**9, 1 << 30)
