"""Drives the real binary, alone or under the real launcher, and reads what it wrote."""

import functools
import json
import os
import subprocess
from pathlib import Path

import h5py
import pandas as pd

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("KSWEEP_BUILD", ROOT / "build")).resolve()
KSWEEP = BUILD / "ksweep"

# For tests that are about anything but the statistics.
QUICK = ("warmup=1", "samples=3")

LAUNCH_ENV = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_mca_base_param_files": str(ROOT / "tests/open_mpi.conf"),
    # Tests run side by side. A thread that spun would keep its partner off the core.
    "KSWEEP_IGNORE_BUSY_CORES": "1",
    "OMP_WAIT_POLICY": "passive",
}


def plugin(name):
    """The flag that loads tests/plugins/NAME.c."""
    return f"--plugin={BUILD}/tests/plugins/{name}.so"


@functools.cache
def is_open_mpi():
    """Or else the mpirun on the path, and the build, are MPICH's."""
    return "HYDRA" not in subprocess.check_output(["mpirun", "--version"], text=True)


def rank_variable():
    return "OMPI_COMM_WORLD_RANK" if is_open_mpi() else "PMI_RANK"


def command(*args, ranks=None, launcher=()):
    # Open MPI 5 drops its bindings under --oversubscribe, so one rank goes without.
    crowded = ["--oversubscribe"] if ranks != 1 and is_open_mpi() else []
    launch = ["mpirun", *crowded, "-n", ranks, *launcher] if ranks else []
    return [str(word) for word in (*launch, KSWEEP, *args)]


def environment(extra=None):
    return {**os.environ, **LAUNCH_ENV, **(extra or {})}


def ksweep(*args, ranks=None, launcher=(), env=None, code=0, timeout=300, cwd=None):
    """Runs ksweep, and asserts its exit code unless `code` is None."""
    done = subprocess.run(
        command(*args, ranks=ranks, launcher=launcher),
        env=environment(env),
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert code is None or done.returncode == code, done.stdout + done.stderr
    return done


def as_json(*args, **options):
    return json.loads(ksweep(*args, "--format=json", **options).stdout)


def read(path, dataset="results"):
    """One dataset as a DataFrame with real strings."""
    with h5py.File(path) as file:
        records = file[dataset][:]
    frame = pd.DataFrame(records)
    for name in records.dtype.names:
        if records.dtype[name].kind == "S":
            frame[name] = [text.decode() for text in records[name]]
    return frame


def level_times(path):
    """To 1 us, so that the verdict does not depend on this machine's load."""
    with h5py.File(path, "r+") as file:
        rows = file["results"][:]
        ok = rows["status"] == b"ok"
        for name in "gflops", "gbytes_s", "busbw_gbytes_s":
            rows[name] *= rows["time_s"] / 1e-6
        for name in "time_s", "median_s", "mean_s", "min_s", "max_s", "ci_low_s", "ci_high_s":
            rows[name][ok] = 1e-6
        rows["stddev_s"][ok] = 0
        file["results"][:], file["samples"][:] = rows, 1e-6


@functools.cache
def has_gpu():
    return any(device["backend"] == "cuda" for device in as_json("devices"))
