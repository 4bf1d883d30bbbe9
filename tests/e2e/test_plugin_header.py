"""The header grows, and what was built against a released one keeps working."""

import re
import subprocess

import pytest

from harness import QUICK, ROOT, as_json, ksweep, plugin, read
from planning import exported

RELEASED = plugin("released")
MANY = ("op=many", plugin("many"))
OLD_INCLUDE = ROOT / "tests/fixtures/release1"


def members_of_released_structs():
    text = re.sub(r"/\*.*?\*/", "", (OLD_INCLUDE / "ksweep/plugin.h").read_text(), flags=re.S)
    for name, body in re.findall(r"typedef (?:struct|union) (\w+) \{(.*?)\} \1;", text, re.S):
        for declaration in body.split(";"):
            function = re.search(r"\(\*(\w+)\)", declaration)
            plain = re.findall(r"(\w+)(?:\[\w+\])?\s*(?:,|$)", declaration.strip())
            yield from ((name, member) for member in ([function[1]] if function else plain))
    for body in re.findall(r"typedef enum \w+ \{(.*?)\}", text, re.S):
        yield from ((None, constant) for constant in re.findall(r"KS_\w+", body))


def layout(include, folder, renamed):
    """Each released member's offset and size, and each constant's value, under that header."""
    lines = []
    for struct, name in members_of_released_structs():
        member = renamed.get((struct, name), name)
        figures = f"offsetof({struct}, {member}), sizeof((({struct} *)0)->{member})"
        figures = figures if struct else f"(size_t){name}, sizeof {name}"
        lines.append(f'printf("{struct}.{name} %zu %zu\\n", {figures});')
    source = f"#include <ksweep/plugin.h>\nint main(void) {{ {''.join(lines)} }}"
    words = ["cc", "-xc", "-", f"-I{include}", "-o", folder / "layout"]
    subprocess.run(words, input=source, text=True, check=True)
    return subprocess.check_output(folder / "layout", text=True).splitlines()


def test_every_released_member_is_where_it_was(tmp_path):
    old = layout(OLD_INCLUDE, tmp_path, {})
    assert len(old) > 130 and "ks_work.operand_count 64 4" in old
    moved = {("ks_work", "operands"): "first_operands"}
    assert layout(ROOT / "src/include", tmp_path, moved) == old


def test_a_released_op_is_checked_on_the_cpu_and_on_a_released_backend(run, out):
    words = ("op=attention", "backend=cpu,torch", "throttle=false,true", "residency=roundtrip")
    rows = run(*words, RELEASED, *QUICK, code=1).sort_values(["backend", "throttle"])
    assert list(rows.status) == ["ok", "wrong"] * 2 and set(rows.flop_count) == {35}
    assert list(rows.model[2:]) == ["Old"] * 2 and rows.clock_mhz.iloc[2] == 900
    assert read(out, "devices").query("uuid == 'old-0'").power_limit_w.item() == 75


def test_a_released_implementation_takes_the_place_of_a_later_namesake(run):
    rows = run("op=matmul", "m=5", "n=7", "k=9", "backend=cpu", "impl=torch", RELEASED, *QUICK)
    assert (rows.status.item(), rows.algorithm.item()) == ("ok", "the plugin's")


def test_a_parameter_of_any_type_keeps_its_column_and_ksweeps_own_steps_aside(run, out):
    given = {"neighbours": 9, "time_s": 2.5, "checked_calls": 3, "mismatches": 0.5, "digest": "sha"}
    words = [f"{name}={value}" for name, value in given.items()]
    (row,) = run("op=attention", "backend=cpu", *words, RELEASED, *QUICK).to_dict("records")
    assert given.items() <= row.items()
    assert row["ksweep.time_s"] == row["median_s"] and row["ksweep.neighbours"] == "any"
    ksweep("run", "op=wait", "us=1", "backend=cpu", *QUICK, "--resume", "-o", out)
    for rows in as_json("show", out), exported(out), read(out).to_dict("records"):
        (row,) = (row for row in rows if row["op"] == "attention")
        assert given.items() <= row.items() and row["ksweep.time_s"] == row["median_s"]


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
