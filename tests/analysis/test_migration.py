"""What older files say only in their commands and messages, and what they should not have said."""

import json
from pathlib import Path

import pytest

from ksweep_analysis.results.reader import read_results
from ksweep_analysis.results.rerun import rerun_command
from synthetic import Machine, in_turn, matmul, write

ROWS = in_turn(Machine().measure([matmul(64), matmul(128)], 3))


def test_a_commands_options_become_columns_and_make_the_command_again():
    words = "--only op=matmul --label a=b s.yaml -o x.h5 'name=a b' --plugin=k.py --share -q"
    words += " --cpu-unit core --duration 2min --silence=5min --by impl --expect gpu=8 m=1"
    results = read_results([write("a.h5", ROWS, command=f"ksweep run {words}")])
    run = results.runs.iloc[0]
    assert (json.loads(run["assignments"]), run["duration_s"]) == (["name=a b", "m=1"], 120)
    assert rerun_command(results, 0, [], ["m=2"], Path("b.h5")) == (
        "ksweep run s.yaml 'name=a b' --cpu-unit=core --silence=300 --share --plugin=k.py "
        "--only op=matmul m=2 -o b.h5"
    )


def test_a_later_files_command_is_never_read():
    write("a.h5", ROWS, method=3, command="ksweep run 'unclosed --share", sweep_file="s.yaml")
    again = rerun_command(read_results(["a.h5"]), 0, [], [], Path("b.h5"))
    assert again == "ksweep run s.yaml -o b.h5"


@pytest.mark.parametrize(
    "secret",
    [
        "NCCL_NET_PASSWD=hunter2",
        "MKL_APIKEY=48151623",
        "TORCH_INDEX_URL=https://me:hunter2@example.org",
    ],
)
def test_an_old_files_secrets_reach_no_output(analyze, secret):
    write("a.h5", ROWS, environment=f"OMP_PROC_BIND=close {secret}")
    write("b.h5", ROWS)
    said = analyze("audit", "a.h5", "b.h5", code=1).out + analyze("compare", "a.h5", "b.h5").err
    analyze("report", "a.h5", "b.h5")
    analyze("contract", "a.h5", "--count=1")
    analyze("accept", "contract.yaml", "a.h5", "-o", "record.html", code=None)
    assert "OMP_PROC_BIND=close" in Path("report.html").read_text()
    value = secret.partition("=")[2]
    for text in said, Path("report.html").read_text(), Path("record.html").read_text():
        assert value not in text


def test_a_difference_of_method_is_said(analyze):
    files = write("a.h5", ROWS, released=True), write("b.h5", ROWS), write("c.h5", ROWS, method=3)
    for command in "audit", "compare":
        said = " ".join(analyze(command, *files).err.split())
        assert "a by method 1, b by method 2, c by method 3" in said
        assert "method" not in analyze(command, "c.h5", "c.h5").err
