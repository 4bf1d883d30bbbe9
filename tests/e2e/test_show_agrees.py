"""On any file, `ksweep show --by` and `ksweep-analyze compare --by` give the same ratios."""

import json
import shutil

import h5py
import numpy as np
import pytest

from harness import QUICK, as_json, ksweep, plugin
from ksweep_analysis.cli import main

SWEEP = """
defaults: {backend: cpu, repeats: 4}
sweeps:
  - {op: wait, us: [1, 2], impl: [plain, tiled], opt: {tile: [8, 16]}, cache: [hot, cold]}
  - {op: memory_test, bytes: 64Ki}
"""
TIMES = ("time_s", "median_s", "mean_s", "min_s", "max_s", "ci_low_s", "ci_high_s")
QUESTIONS = {
    "model": ("--by=model", "--baseline=A"),
    "impl": ("--by=impl", "--baseline=plain", "--only=model=A"),
    "impl with options": ("--by=impl", "--baseline=tiled", "--only=model=A"),
    "option": ("--by=opt.tile", "--baseline=16", "--only=model=B"),
    "regime": ("--by=cache", "--baseline=cold", "--only=model=B"),
    "parameter": ("--by=us", "--baseline=2", "--only=model=A"),
}


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("agrees")
    (folder / "sweep.yaml").write_text(SWEEP)
    ksweep("run", "sweep.yaml", plugin("tunable"), *QUICK, cwd=folder)
    return folder / "results.h5"


def on_one_device(rows, rng, model, number, mode):
    """With lost repeats, noise, stalls, and as much memory as happened to be free."""
    rows = rows[(rows["repeat"] == 0) | (rng.random(len(rows)) < 0.6)]
    rows["model"], rows["uuid"], rows["mode"] = model, f"{model}{number}", mode
    stalls = np.where(rng.random(len(rows)) < 0.2, 3, 1)
    for name, factor in zip(TIMES, (1, 1, 1, 0.99, 1.01, 0.995, 1.005), strict=True):
        rows[name] = factor
    times = rng.lognormal(-10, 0.1, len(rows)) * stalls
    times[(rows["options"] == b"tile=8") & (rows["us"] == 1)] *= 1.5  # not always tied
    for name in TIMES:
        rows[name] *= times
    sized = rows["op"] == b"memory_test"
    rows["byte_count"][sized] *= rng.integers(1, 5, sized.sum())
    return rows


def rewritten(measured, path, change):
    shutil.copy(measured, path)
    with h5py.File(path, "r+") as file:
        rows = file["results"][:]
        wide = [(name, "S16" if name == "mode" else rows.dtype[name]) for name in rows.dtype.names]
        del file["results"]
        file["results"] = change(rows.astype(wide))
    return path


@pytest.mark.full
@pytest.mark.parametrize("question", QUESTIONS)
@pytest.mark.parametrize("seed", range(4))
def test_both_give_each_case_the_same_ratio(measured, out, capsys, seed, question):
    rng = np.random.default_rng(seed)
    mode, count = ("replicate", 3) if seed % 2 else ("spread", 1)

    def fleet(rows):
        devices = [(model, number) for model in "AB" for number in range(count)]
        return np.concatenate([on_one_device(rows, rng, *each, mode) for each in devices])

    words = (str(rewritten(measured, out, fleet)), *QUESTIONS[question])
    assert main(["compare", *words, "--format=json"]) == 0
    compared = json.loads(capsys.readouterr().out)["cases"]
    shown = as_json("show", *words)
    assert len(shown) >= 4
    options = [sorted(row["options"] or "" for row in rows) for rows in (shown, compared)]
    assert options[0] == options[1]
    assert sorted(row["speedup"] for row in shown) == pytest.approx(
        sorted(case["ratio"] for case in compared), rel=1e-6
    )


def test_the_caption_leaves_out_the_option_that_the_columns_compare(measured):
    table = ksweep("show", measured, "--by=opt.tile", "--baseline=16", "--only=cache=hot").stdout
    assert table.splitlines()[1].split()[:2] == ["us", "16"] and "tile=" not in table


def test_half_the_memory_in_the_same_time_is_half_as_fast(measured, out):
    def two_models(rows):
        rows = rows[rows["op"] == b"memory_test"][[0, 0]]
        rows["model"], rows["time_s"], rows["byte_count"] = ["A", "B"], 1e-3, [2000, 1000]
        return rows

    done = ksweep("show", rewritten(measured, out, two_models), "--by=model")
    assert "0.50x" in done.stdout and "scaled to the largest" in done.stderr


@pytest.mark.parametrize("baseline", ["plain", "tiled"])
def test_a_ratio_is_marked_if_any_row_of_either_side_did_not_converge(measured, out, baseline):
    def one_wild(rows):
        rows = rows[(rows["cache"] == b"hot") & (rows["options"] != b"tile=16")]
        rows["converged"], rows["ci_low_s"], rows["ci_high_s"] = 1, rows["time_s"], rows["time_s"]
        wild = np.flatnonzero((rows["impl"] == b"tiled") & (rows["us"] == 2))[-1]
        rows["converged"][wild] = 0
        rows["ci_high_s"][wild] *= 10.34
        return rows

    words = (rewritten(measured, out, one_wild), "--by=impl", f"--baseline={baseline}")
    words = ("show", *words, "--only=op=wait")
    table = ksweep(*words).stdout.splitlines()
    assert [line.endswith("x*") for line in table[2:5]] == [False, True, True]
    assert "934.0%*" in table[3] and "1 did not reach" in table[-1]
    assert [row["converged"] for row in as_json(*words)] == [True, False]
