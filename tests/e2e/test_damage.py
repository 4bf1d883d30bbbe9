"""Damage to a results file is noticed, and an accident costs no rows."""

import contextlib
import io
import random
import shutil
import signal

import h5py
import pandas as pd
import pytest

from harness import QUICK, ksweep, plugin, read
from jobs import Job, journalled_rows, wait_until

SLEEP = ("op=wait", "backend=cpu", "impl=sleep", "warmup=0", "samples=1")


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    path = tmp_path_factory.mktemp("damage") / "results.h5"
    words = ("op=wait", "us=1..6", "backend=fake", plugin("fleet"), *QUICK, "-o", path)
    ksweep("run", *words)
    return path


def flips(sound, target, count):
    """Writes the file with one bit flipped, again and again."""
    data, chooser = sound.read_bytes(), random.Random(1)
    for bit in chooser.sample(range(8 * len(data)), count):
        damaged = bytearray(data)
        damaged[bit // 8] ^= 1 << bit % 8
        target.write_bytes(damaged)
        yield bit


COUNTS = pytest.mark.parametrize("count", [60, pytest.param(600, marks=pytest.mark.full)])


@COUNTS
def test_show_gives_the_right_output_or_one_line_whichever_bit_is_flipped(sound, out, count):
    right, refused = ksweep("show", sound, "--format=json").stdout, 0
    for bit in flips(sound, out, count):
        done = ksweep("show", out, "--format=json", code=None, timeout=60)
        outcome = (done.returncode, done.stdout, len(done.stderr.splitlines()))
        assert outcome in [(0, right, 0), (2, "", 1)], (bit, done.stderr)
        refused += done.returncode == 2
    assert refused > count / 4


@COUNTS
def test_python_reads_the_right_values_or_refuses_whichever_bit_is_flipped(sound, out, count):
    from ksweep_analysis.cli import main

    def exported():
        with contextlib.redirect_stderr(io.StringIO()) as said, contextlib.redirect_stdout(said):
            code = main(["export", str(out), "--samples", "-o", str(out.with_suffix(".csv"))])
        return code, said.getvalue() if code else out.with_suffix(".csv").read_text()

    shutil.copy(sound, out)
    right, refused = exported(), 0
    assert right[0] == 0
    for bit in flips(sound, out, count):
        code, text = exported()
        assert (code, text) == right or (code == 2 and out.name in text), bit
        refused += code == 2
    assert refused > count / 4


def test_force_keeps_the_old_file_until_the_new_one_is_written(run, out):
    before = run(*SLEEP, "us=1")
    ksweep("run", *SLEEP, "us=oops", "--force", "-o", out, code=2)
    with Job(*SLEEP, "us=100000", "repeats=100", "--force", out=out) as job:
        job.wait_for_rows(1)
    pd.testing.assert_frame_equal(read(out), before)


def test_rows_whose_folder_vanishes_are_saved_elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "scratch").mkdir()
    out = tmp_path / "scratch/results.h5"
    with Job(*SLEEP, "us=50000", "repeats=2000", out=out) as job, job.log.open() as log:
        job.wait_for_rows(3)
        measured = journalled_rows(out)
        shutil.rmtree(out.parent)
        (rescued,) = wait_until(lambda: list(tmp_path.glob("rescued-*-results.h5")))
        job.process.send_signal(signal.SIGUSR1)
        assert job.wait() != 0
        said = log.read()
    assert (
        "has vanished" in said and str(rescued) in said and "scratch/results.h5.journal" not in said
    )
    rows = read(rescued)
    assert len(rows) >= measured and set(rows.status) == {"ok"}
    with h5py.File(rescued) as file:
        assert list(file["samples"]) == list(rows.time_s)
