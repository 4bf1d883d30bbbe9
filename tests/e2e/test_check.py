"""What `ok` covers, what a `wrong` row says, and ops with inputs or checks of their own."""

import sys

import pytest

from harness import QUICK, plugin

SPECIAL = (plugin("fleet"), plugin("special"), "impl=plain", *QUICK)
LOOKUP = ("op=lookup", "backend=cpu", *SPECIAL)
CHOLESKY = ("op=cholesky", "dtype=f64", *SPECIAL)
FAKE = {"FLEET": "a:Fast", "FLEET_CHECKS": "1"}

KERNELS = """
import numpy as np
import ksweep

@ksweep.implementation("matmul", arrays="numpy", options={"fault": ["zeros", "nan", "row"]})
def faulty(a, b, out, *, fault):
    np.matmul(a, b, out=out)
    if fault == "row":
        out[1, 77] += 1
    else:
        out[1, 128:256, 256:384] = 0 if fault == "zeros" else np.nan
"""


def test_a_wrong_row_gives_the_count_and_extent_in_the_ops_own_axes(run, tmp_path):
    (tmp_path / "kernels.py").write_text(KERNELS)
    words = ("op=matmul", "dtype=f64", "m=400", "n=500", "k=64", "batch=2", "impl=faulty", *QUICK)
    flags = (f"--plugin={tmp_path}/kernels.py", f"--python={sys.executable}")
    rows = run(*words, "opt.fault=zeros,nan,row", *flags, code=1)
    tile = "in product 1, rows 128 to 255, columns 256 to 383"
    assert list(rows.message.str.partition(";")[0]) == [
        f"16384 of 400000 elements are wrong, {tile}",
        f"16384 of 400000 elements are unwritten, NaN or infinite, {tile}",
        "500 of 400000 elements are wrong, in product 1, row 77, columns 0 to 499",
    ]


def test_each_repeat_draws_other_inputs_and_every_device_the_same(run):
    words = ("op=copy", "bytes=4096", "repeats=3", "--mode=replicate", "--share", *QUICK)
    digests = run(*words, "backend=cpu", ranks=2).groupby("repeat").digest.unique()
    assert list(map(len, digests)) == [1] * 3 and len({each[0] for each in digests}) == 3
    assert digests[0][0] == "092b4c6baee8224e"  # as in the releases that had one draw


def test_a_plugins_op_is_held_to_its_reference_at_every_element(run):
    rows = run(*LOOKUP, "extent=300001", "dtype=f16,fp8", "opt.stray=-1,123457", code=1)
    assert list(rows.status) == ["ok", "wrong"] * 2 and (rows.checked_share == 1).all()
    assert rows.message[1].startswith("1 of 300001 elements is wrong, in element 123457;")


def test_a_reference_that_takes_too_long_covers_a_share_and_says_so(run):
    (row,) = run(*LOOKUP, "extent=1Mi", "quirk=slow_reference").itertuples()
    assert row.status == "ok" and 0 < row.checked_share < 0.1
    assert row.message.startswith("only part of the output was checked")


def test_a_reference_with_a_cost_for_each_call_covers_all(run):
    (row,) = run("op=sort", "length=20000", plugin("quirky"), *QUICK).itertuples()
    assert row.status == "ok" and row.checked_share == 1 and not row.message


def test_a_plugins_op_has_hard_inputs_of_its_own(run):
    (row,) = run(*LOOKUP, "extent=999", "opt.clamps=true", code=1).itertuples()
    assert row.status == "wrong" and row.message.startswith("on hard inputs, ")
    assert "is 100, and should be 25" in row.message and row.rel_error > row.tolerance


@pytest.mark.parametrize(
    ("quirk", "message"),
    [("faulty_checker", "which the reference accepts"), ("inexact_input", "int32 cannot hold")],
)
def test_a_fault_of_the_op_is_not_put_on_the_kernel(run, quirk, message):
    (row,) = run(*LOOKUP, "extent=9999", f"quirk={quirk}", code=1).itertuples()
    assert row.status == "error" and message in row.message


@pytest.mark.parametrize("backend", ["cpu", "fake"])
def test_an_op_fills_its_input_and_judges_its_output(run, backend):
    words = ("extent=40", f"backend={backend}", "opt.stray=-1,1599")
    regimes = ("verify=sample,every", "residency=resident,roundtrip")
    rows = run(*CHOLESKY, *words, *regimes, env=FAKE, code=1)
    sound, strayed = (rows[rows.options.str.contains("1599") == each] for each in (False, True))
    assert list(sound.status) == ["ok"] * 4 and (sound.checked_share == 1).all()
    assert sound.rel_error.between(1e-18, 1e-14).all()
    assert list(strayed.message) == ["1 of 1600 elements is wrong, in row 39, column 39"] * 4
