"""What plugin.h lets a plugin do, and what it may leave out."""

import pytest

from harness import QUICK, ksweep, plugin, read

MANY = ("op=many", plugin("many"))


def test_an_op_is_checked_on_the_cpu_and_on_the_plainest_backend(run, out):
    words = ("op=sum", "backend=cpu,plain", "spoil=false,true", "residency=roundtrip")
    rows = run(*words, plugin("plain_backend"), *QUICK, code=1).sort_values(["backend", "spoil"])
    assert list(rows.status) == ["ok", "wrong"] * 2 and set(rows.flop_count) == {35}
    assert list(rows.model[2:]) == ["Plain"] * 2 and rows.clock_mhz.iloc[2] == 900
    assert read(out, "devices").query("uuid == 'plain-0'").power_limit_w.item() == 75


def test_each_output_has_its_own_shape_tolerance_and_reference(run):
    rows = run(*MANY, "inputs=1,9,30", "impl=twice", "opt.stray=0,1,2", *QUICK, code=1)
    for row in rows.itertuples():
        assert row.status == ("wrong" if row.options == "stray=2" else "ok"), row.message
    assert len(rows) == 9


def test_one_function_serves_two_implementations_by_their_data(run):
    rows = run(*MANY, "inputs=2", "impl=twice,thrice", *QUICK, code=1)
    assert dict(zip(rows.impl, rows.status, strict=True)) == {"twice": "ok", "thrice": "wrong"}


@pytest.mark.parametrize("inputs", [31, 1000])
def test_too_many_operands_are_refused(inputs):
    message = ksweep("plan", *MANY, f"inputs={inputs}", code=2).stderr
    assert f"has {inputs + 2} operands, and the limit is 32" in message
