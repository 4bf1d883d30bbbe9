"""One table of what may be compared, to which `show --by` and `compare` are both held."""

import h5py
import pytest

from harness import QUICK, as_json, ksweep, read

# What the second implementation's entry also sets, and whether it may be compared with the first.
COMPARABLE = {
    "": True,
    "cache: cold": False,
    "timer: device": False,
    "residency: alloc": False,
    "neighbours: idle": False,
    "load: sustained": False,
    "dtype: f64": False,
    "us: 2": False,
    "threads: 1": True,
    "env: {A: 1}": True,
    "verify: full": True,
    "samples: 4": True,
    "warmup: 2": True,
    "max_time: 3s": True,
    "repeats: 2": True,
}


def measure(out, extra):
    sweep = out.with_suffix(".yaml")
    sweep.write_text(
        "defaults: {op: wait, backend: cpu, us: 1, warmup: 1, samples: 3}\n"
        f"sweeps: [{{impl: spin}}, {{impl: sleep, {extra}}}]"
    )
    ksweep("run", sweep, "-o", out)


def verdicts(out, capsys):
    """Whether each of the two programs gives a ratio."""
    from ksweep_analysis.cli import main

    shown = as_json("show", out, "--by=impl", "--baseline=spin")
    code = main(["compare", str(out), "--by=impl", "--baseline=spin"])
    assert code == 0 or "no case in common" in capsys.readouterr().err
    return bool(shown), code == 0


@pytest.mark.parametrize(("extra", "comparable"), COMPARABLE.items())
def test_both_programs_compare_the_same_rows(out, capsys, extra, comparable):
    measure(out, extra)
    assert verdicts(out, capsys) == (comparable, comparable)


def add_setting(path, role):
    """As a later ksweep would have written it: "boost" is "on" in the second row."""
    with h5py.File(path, "r+") as file:
        rows, columns = read(path), read(path, "columns")
        rows["boost"] = ["off", "on"]
        del file["attempts"]
        columns.loc[len(columns)] = {
            **columns.iloc[0],
            "name": "boost",
            "role": role,
            "default": "off",
        }
        for name, frame in ("results", rows), ("columns", columns):
            texts = {c: "S200" for c in frame if isinstance(frame[c][0], str)}
            del file[name]
            file[name] = frame.to_records(index=False, column_dtypes=texts)


@pytest.mark.parametrize(("role", "comparable"), [("regime", False), ("effort", True)])
def test_a_setting_of_a_later_ksweep_is_known_by_the_role_that_the_file_gives(
    out, capsys, role, comparable
):
    measure(out, "")
    add_setting(out, role)
    assert verdicts(out, capsys) == (comparable, comparable)


def test_the_file_describes_every_column_of_its_results(run, out):
    rows = run("op=wait", "us=1", "backend=cpu", *QUICK)
    columns = read(out, "columns").set_index("name")
    assert list(columns.index) == list(rows)
    assert tuple(columns.loc["cache", ["role", "default"]]) == ("regime", "hot")
    assert tuple(columns.loc["time_s", ["role", "unit"]]) == ("outcome", "s")
    assert columns.role["us"] == "parameter" and all(columns.help[columns.role != "parameter"])
