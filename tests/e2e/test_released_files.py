"""Files of every released format open whole. The fixtures are never written again.

format1.h5 is a finished run, and format1.h5.journal is what a killed resume of it left.
"""

import shutil

import h5py
import pandas as pd
import pytest

from harness import ROOT, as_json, ksweep, read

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
