"""--duration and /sensors, and what a burn-in makes of planted faults."""

import os
import re
import shlex
import signal

import pytest

from harness import QUICK, as_json, ksweep, plugin, read
from jobs import Job, wait_until
from ksweep_analysis.claims.outliers import find_outliers
from ksweep_analysis.results.reader import read_results

FAKE = ("op=wait", "backend=fake", plugin("fleet"), *QUICK)


def test_a_duration_is_filled_with_whole_passes_of_further_repeats(out):
    words = (*FAKE, "us=10000,10001")
    ksweep("run", *words, "repeats=2", "--duration=1.5s", "--mode=replicate", "-o", out, ranks=2)
    rows, launch = read(out), read(out, "runs").iloc[0]
    count = rows.repeat.max() + 1
    assert launch.finished - launch.started >= 1.5 and count % 2 == 0
    planned = [case["case_id"] for case in as_json("plan", *words, f"repeats={count}")]
    assert sorted(rows.case_id) == sorted(planned * 2)


def test_a_resumed_run_gets_what_is_left_of_its_duration(out):
    words = (*FAKE, "us=50000", "--resume")
    with Job(*words, "--duration=1h", out=out) as job:
        job.wait_for_rows(8)
        os.kill(job.process.pid, signal.SIGUSR1)
        assert job.wait() == 3
    count = len(read(out))
    ksweep("run", *words, "--duration=1s", "-o", out)
    assert len(read(out)) == count
    spent_s = read(out, "runs").eval("finished - started")[0]
    ksweep("run", *words, f"--duration={spent_s + 0.5}s", "-o", out)
    assert list(read(out).repeat) == list(range(len(read(out)))) and len(read(out)) > count


@pytest.mark.full
def test_every_pass_has_its_collectives(run):
    rows = run(
        "op=wait,all_reduce",
        "backend=cpu",
        "us=1",
        "bytes=64",
        *QUICK,
        "--share",
        "--duration=2s",
        ranks=2,
    )
    assert (
        set(rows.status) == {"ok"} and rows.groupby("repeat").size().eq(2).all() and len(rows) > 2
    )


@pytest.mark.parametrize(
    ("word", "sick", "reason"),
    [("--max-cases=5", "", "--max-cases"), ("-q", "a:oom", "measured nothing")],
)
def test_a_duration_that_cannot_be_filled_fails(out, word, sick, reason):
    done = ksweep(
        "run", *FAKE, "us=1,2", "--duration=1h", word, "-o", out, env={"FLEET_SICK": sick}, code=1
    )
    assert reason in done.stderr and len(read(out)) <= 4


def test_sensors_are_read_once_a_second_and_faults_are_said_as_they_happen(out):
    env = {"FLEET": "a:Fast,b:Fast,c:Fast", "FLEET_SICK": "b:hot,c:ecc"}
    words = (*FAKE, "us=1000,1500000", "--mode=replicate", "--duration=1h", "--silence=10s")
    with Job(*words, out=out, ranks=3, env=env) as job:
        wait_until(
            lambda: (
                "(b) is throttled: thermal" in job.output
                and "(c) had an uncorrectable" in job.output
            )
        )
        job.wait_for_rows(6)
        os.kill(job.rank(0), signal.SIGUSR1)
        assert job.wait() == 3
    assert job.output.count("warning") == 2
    readings = read(out, "sensors")
    by_uuid = readings.groupby(read(out, "devices").uuid[readings.device].values)
    assert dict(by_uuid.temperature_c.max()) == {"a": 60, "b": 92, "c": 60}
    for _, own in by_uuid:
        assert len(own) >= 4 and own.time.diff().median() == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize(("sick", "code"), [("b:killed", 0), ("b:killed,b:again", 1)])
def test_a_device_that_is_killed_out_of_a_common_case_gets_its_row(out, sick, code):
    words = ("run", *FAKE[:3], "us=1", "neighbours=same", "warmup=0", "samples=3", "--resume")
    words += ("--duration=2s", "-o", out)
    ksweep(*words, ranks=2, env={"FLEET_SICK": sick}, cwd=out.parent, code=code)
    assert (read(out).reason == "interrupted").sum() == code
    ksweep(*words, ranks=2)
    assert set(read(out).status) == {"ok"}


def test_the_printed_command_meets_the_same_corruption_in_a_buyers_workload(out):
    folder, env = out.parent, {"FLEET_SICK": "b:picky", "FLEET_CHECKS": "1"}
    (folder / "my model.csv").write_text(
        "name,op,m,n,k,calls,traced_s\nup,matmul,8,9,10,2,1\ndown,matmul,9,8,7,1,1\nrest,other,,,,1,1\n"
    )
    words = ("shapes=my model.csv", "backend=fake", plugin("fleet"), "verify=every", "samples=40")
    words += ("warmup=1", "--mode=replicate", "repeats=2", "--duration=2s", "-o", out)
    said = ksweep("run", *words, ranks=2, env=env, cwd=folder, code=1).stderr
    rows = read(out).query("uuid == 'b'").set_index("case_id")
    corrupt = rows[rows.mismatches > 0]
    commands = find_outliers(read_results([out]), 0.05).reproducers
    assert len(commands) == len(corrupt) < len(rows) and corrupt.repeat.max() >= 2
    for command in commands[-1], re.findall(r"to repeat .* \(b\): (.*)", said)[-1]:
        words = shlex.split(command, comments=True)
        ksweep(*words[1:], ranks=2, env=env, cwd=folder, code=1)
        again = read(folder / words[-1]).set_index("uuid")
        assert dict(again.status) == {"a": "ok", "b": "wrong"}
        element = corrupt.message[again.case_id["b"]].partition(":")[2]
        assert again.message["b"].partition(":")[2] == element
