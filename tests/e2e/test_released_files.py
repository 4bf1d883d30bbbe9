"""Files of every released format open whole. The fixtures are never written again.

format1.h5 is a finished run of the first release. release2.h5 is seven launches of the second, one
with a plugin whose parameters are named as columns are. Each journal is what a killed resume left.
"""

import shutil
from pathlib import Path

import h5py
import pandas as pd
import pytest

from harness import QUICK, ROOT, as_json, ksweep, read
from planning import exported

FIXTURES = ROOT / "tests/fixtures"


def samples_of(path, row):
    with h5py.File(path) as file:
        return list(file["samples"][row.sample_offset : row.sample_offset + row.sample_count])


@pytest.fixture
def old(tmp_path):
    return shutil.copy(FIXTURES / "format1.h5", tmp_path)


def test_a_results_file_of_format_1_is_shown_whole(old):
    rows = as_json("show", old)
    assert [row["status"] for row in rows] == ["ok", "unsupported"] * 2 + [
        "ok",
        "ok",
        "unavailable",
    ]
    assert (rows[2]["sweep"], rows[2]["problem"]) == ("größe", "m=35 n=17 k=129 trans_a=true")
    assert (rows[4]["options"], rows[4]["env"]) == ("plan=estimate", "NOTE='a b'")
    assert rows[0]["median_s"] == pytest.approx(1.01378888e-05)


def test_its_sweep_still_gives_the_same_ids(old, tmp_path):
    (tmp_path / "sweep.yaml").write_text(read(old, "runs").sweep[0])
    assert [case["case_id"] for case in as_json("plan", tmp_path / "sweep.yaml")] == list(
        read(old).case_id
    )


def test_a_journal_of_format_1_is_recovered_on_top_of_its_file(old, tmp_path):
    before = read(FIXTURES / "format1.h5")
    shutil.copy(FIXTURES / "format1.h5.journal", tmp_path)
    assert ksweep("recover", old).stderr == ""
    after = read(old)
    pd.testing.assert_frame_equal(after[list(before)][:7], before)
    for row in before.itertuples():
        assert samples_of(old, row) == samples_of(FIXTURES / "format1.h5", row)
    assert list(after.us[7:]) == [20000, 10000, 20000]
    assert all(min(samples_of(old, row)) == row.min_s for row in after[7:].itertuples())
    assert list(read(old, "runs").label) == ["first", "second"]
    assert list(read(old, "devices").uuid) == ["n1:0"]
    assert list(read(old, "runs").method) == [1, 1]
    assert list(after.reason[:7]) == ["", "refused"] * 2 + ["", "", "no_device"]


@pytest.fixture
def second(tmp_path):
    return Path(shutil.copy(FIXTURES / "release2.h5", tmp_path))


def edit_rows(path, rows, **cells):
    with h5py.File(path, "r+") as file:
        table = file["results"][:]
        for name, value in cells.items():
            table[name][rows] = value
        file["results"][:] = table


def test_a_file_and_journal_of_the_second_release_are_resumed_whole(second):
    shutil.copy(FIXTURES / "release2.h5.journal", second.parent)
    done = ksweep("run", "op=wait", "us=77", "backend=cpu", *QUICK, "--resume", "-o", second)
    assert "the method of measuring: 2 against 3" in done.stderr
    for table in ("results", "attempts", "sensors", "devices", "runs"):
        before, after = read(FIXTURES / "release2.h5", table), read(second, table)
        before = before[:6] if table == "runs" else before  # the journal adds to the last
        assert len(before) > 0
        pd.testing.assert_frame_equal(after[list(before)][: len(before)], before)
    rows = read(second)
    for row in read(FIXTURES / "release2.h5").itertuples():
        assert samples_of(second, row) == samples_of(FIXTURES / "release2.h5", row)
    assert list(read(second, "runs").method) == [2] * 7 + [3]
    assert list(dict.fromkeys(rows["ksweep.reason"])) == [
        *("", "refused", "no_device", "no_library", "no_group"),
        *("crash", "error", "memory", "check", "job_ended"),
    ]
    assert list(read(second, "attempts")["ksweep.reason"]) == ["check"]


def test_an_old_runs_variables_are_named_but_their_values_are_never_repeated(second):
    words = "op=wait", "us=77", "backend=cpu", *QUICK, "--resume", "-o", second
    ksweep("run", *words, env={"OMP_WAIT_POLICY": "active"})
    runs = read(second, "runs")
    assert "OMP_WAIT_POLICY=passive" in runs.environment[0]
    for said in runs.warnings.iloc[-1], ksweep("show", second).stderr:
        assert "OMP_WAIT_POLICY" in said and "passive" not in said


@pytest.mark.parametrize("resumed", [False, True])
def test_a_parameter_keeps_a_name_that_a_column_has(second, resumed):
    if resumed:
        words = ("op=attention", "causal=true", "heads=1", "seq=4", "head_dim=8", "backend=cuda")
        ksweep("run", *words, *QUICK, "--resume", "-o", second, code=None)
        assert read(second)["ksweep.causal"].iloc[-1] == 1
    given = {"neighbours": 4, "causal": "past", "reason": 0.5, "ksweep.neighbours": "any"}
    for rows in as_json("show", second), exported(second), read(second).to_dict("records"):
        (row,) = (row for row in rows if row["op"] == "namesake")
        assert given.items() <= row.items()


@pytest.mark.parametrize(("ranks", "all_pairs"), [(1, "no_group"), (257, "too_many_pairs")])
def test_both_programs_give_an_old_row_the_same_reason(second, ranks, all_pairs):
    told = [
        ("error", "not measured: n1 (a) was retired", "device_retired"),
        ("error", "not measured: rank 1 on n1 fell silent", "rank_lost"),
        ("error", "rank 1 on n1 fell silent", "rank_lost"),
        ("error", "not measured: the job was suspended during the case", "interrupted"),
        ("crashed", "the job ended during this collective, twice", "job_ended_twice"),
        ("unavailable", "group=all_pairs needs from 2 to 256 devices", all_pairs),
        ("unavailable", "group=pairs needs two nodes", "no_group"),
        ("error", "group=world needs a library that is missing", "error"),
        ("wrong", "the link fell silent", "check"),
    ]
    with h5py.File(second, "r+") as file:
        runs = file["runs"][:]
        runs["ranks"] = ranks
        file["runs"][:] = runs
    for row, (status, message, _) in enumerate(told):
        edit_rows(second, row, status=status, message=message, device=-1, wall_s=float("nan"))
    for rows in as_json("show", second), exported(second):
        assert [row["ksweep.reason"] for row in rows[: len(told)]] == [each[2] for each in told]


def test_a_parameter_of_the_first_release_is_not_taken_for_a_later_column(old):
    with h5py.File(old, "r+") as file:
        table = file.pop("results")[:]
        table.dtype.names = [{"us": "time_s"}.get(name, name) for name in table.dtype.names]
        file["results"] = table
    rows = as_json("show", old)
    assert rows[6]["time_s"] == 0 and rows[0]["ksweep.time_s"] == rows[0]["median_s"]


def test_resuming_measures_sustained_rows_of_the_first_method_again(old):
    words = ("op=wait", "us=5", "backend=cpu", "load=sustained", "max_time=0.01s")
    (case,) = as_json("plan", *words)
    model = as_json("devices")[0]["model"]
    with h5py.File(old, "r+") as file:
        table = file.pop("results")[:]
        kinds = {name: table.dtype[name] for name in table.dtype.names}
        file["results"] = table.astype(list((kinds | {"load": "S9", "model": "S99"}).items()))
    edit_rows(old, 0, case_id=case["case_id"], load="sustained", model=model)
    for _ in range(2):
        ksweep("run", *words, "--resume", "-o", old)
        assert list(read(old).run) == [0] * 6 + [1]
