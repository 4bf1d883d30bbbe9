"""A kernel that goes wrong costs its own row, and never gets a rate."""

import os
import re
import signal

import numpy as np
import pytest

from harness import QUICK, ksweep, plugin, read
from jobs import Job

FAULTY = ("op=matmul", "impl=faulty", "m=70", "n=90", "k=129", plugin("faulty"))

VERDICTS = {
    "nothing": ("wrong", "6300 of 6300"),
    "nan": ("wrong", "1 of 6300"),
    "last_row_off": ("wrong", "should be"),
    "last_row_skipped": ("wrong", "90 of 6300"),
    "first_call_only": ("wrong", "unwritten"),
    "clobber": ("wrong", "changed input 1"),
    "tf32": ("wrong", "should be"),
    "crash": ("crashed", "signal 11"),
    "exit": ("crashed", "exited with status 0"),
    "killed": ("crashed", "signal 9"),
    "hang": ("timeout", "within 4 s"),
    "error": ("error", "line one line two"),
    "hungry": ("oom", "host memory"),
    "none": ("ok", ""),
}


def facts(row):
    """What the faulty plugin saw of its process."""
    return dict(word.split("=", 1) for word in row.algorithm.split(" ", 3))


@pytest.mark.parametrize("ranks", [None, 2])
def test_each_fault_gets_its_verdict_and_the_run_goes_on(run, ranks):
    faults = f"opt.fault={','.join(VERDICTS)}"
    rows = run(*FAULTY, faults, "timeout=4s", *QUICK, "--share", ranks=ranks, code=1)
    assert len(rows) == len(VERDICTS)
    for row, (status, message) in zip(rows.itertuples(), VERDICTS.values(), strict=True):
        assert (row.status, message in row.message) == (status, True), row
        assert np.isnan([row.gflops, row.gbytes_s, row.median_s]).all() == (status != "ok")
        assert row.sample_count == (3 if status == "ok" else 0)


@pytest.mark.parametrize("regime", ["residency=alloc", "cache=cold"])
def test_an_earlier_calls_output_never_passes_for_a_later_ones(run, regime):
    rows = run(*FAULTY, "opt.fault=first_call_only,none", regime, *QUICK, code=1)
    assert list(rows.status) == ["wrong", "ok"]


@pytest.mark.parametrize("verify", ["verify=sample", "verify=full", "verify=every"])
def test_a_single_element_is_found(run, verify):
    (row,) = run(*FAULTY, "opt.fault=one_element", verify, *QUICK, code=1).itertuples()
    assert row.status == "wrong" and re.match("1 of 6300 .*; element 2100 is ", row.message)
    assert row.rel_error == pytest.approx(1 / (129**0.5 / 3), rel=0.05)


@pytest.mark.parametrize(
    "problem", ["op=matmul size=500000", "op=fft n=1Ki batch=1000000000", "op=copy bytes=1Ti"]
)
def test_a_case_too_large_for_memory_is_oom_before_it_takes_any(run, problem):
    (row,) = run(*problem.split(), "backend=cpu", code=1).itertuples()
    assert row.status == "oom" and "GiB of host memory" in row.message


def test_ranks_that_measure_at_once_divide_the_memory(run):
    def limit_gib(ranks):
        rows = run("op=copy", "bytes=1Ti", "backend=cpu", "--share", ranks=ranks, code=1)
        return float(rows.message[0].split()[-2])

    assert limit_gib(4) < limit_gib(1) / 2


def test_a_slow_first_call_goes_into_setup(run):
    (row,) = run(*FAULTY, "opt.fault=slow_start", "max_time=0.05s").itertuples()
    assert row.setup_s >= 0.3 > row.median_s


def test_the_executor_is_kept_until_the_environment_changes(run):
    rows = run("op=matmul", "impl=faulty", "size=8,9", plugin("faulty"), *QUICK)
    assert len({facts(row)["pid"] for row in rows.itertuples()}) == 1
    rows = run(*FAULTY, "env.FAULTY_ECHO=a b,$(x)'y", *QUICK)
    assert [facts(row)["env"] for row in rows.itertuples()] == ["a b", "$(x)'y"]


def test_the_executor_inherits_no_descriptor_of_mpi(run):
    (row,) = run(*FAULTY, *QUICK, ranks=2).itertuples()
    assert facts(row)["fds"] == "4"


def test_a_kernels_own_output_stays_out_of_the_results(out):
    done = ksweep("run", *FAULTY, "opt.fault=chatty", *QUICK, "-o", out)
    assert "a kernel's own output" in done.stderr
    assert "a kernel's own output" not in done.stdout


def test_an_executor_killed_from_outside_is_no_crash(out):
    with Job("op=wait", "impl=sleep", "us=300000", "repeats=3", *QUICK, out=out) as job:
        job.wait_for_rows(1)
        os.kill(job.executor(), signal.SIGKILL)
        assert job.wait() == 0
    assert list(read(out).status) == ["ok"] * 3


def test_a_driver_that_crashes_costs_only_its_backend(run):
    rows = run(
        "op=wait", "us=0", "backend=cpu,fake", plugin("fleet"), *QUICK, env={"FLEET": "crash"}
    )
    assert list(rows.status) == ["ok", "unavailable"]
    assert "signal 11" in rows.message[1]


def test_a_tf32_row_with_the_error_of_f32_says_so(run):
    rows = run(*FAULTY, "dtype=tf32", "opt.fault=none,tf32", *QUICK).set_index("options")
    assert "has not used TF32" in rows.message["fault=none"] and not rows.message["fault=tf32"]
