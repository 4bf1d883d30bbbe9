"""A parameter that is text arrives everywhere as it was written."""

import csv
import hashlib
import io
import json
import shlex
import shutil
import sys
from itertools import repeat

import pytest

from harness import QUICK, as_json, ksweep, plugin, read
from jobs import Job
from planning import exported

SPELL = plugin("spell")
WORDS = [
    "aten.mm(f16[2, 3], f16[3, 4], alpha=0.5)",
    "4,096",
    "1..8/x2",
    "010",
    'it\'s "größe" \\ $HOME; #1 <b>',
    "a length=9",
    "Total",
    "=1+1",
    "x" * 4095 + "y",
    "x" * 4095 + "z",
]


def table_of(words, separator=","):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("op", "word"), *zip(repeat("spell"), words)])
    return text.getvalue()


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("text")
    (folder / "words.csv").write_text(table_of(WORDS))
    words = ("shapes=words.csv", "backend=cpu", "opt.hint=a, b", SPELL, *QUICK)
    ksweep("run", *words, cwd=folder)
    return folder / "results.h5"


def test_the_op_the_kernel_and_every_reader_get_the_whole_text(results):
    for rows in read(results).to_dict("records"), as_json("show", results), exported(results):
        assert [row["word"] for row in rows] == WORDS
        for row, word in zip(rows, WORDS, strict=True):
            assert (row["status"], row["flop_count"]) == ("ok", sum(word.encode()))
            assert row["algorithm"] == f"{len(word.encode())} 11 0 4"
            assert shlex.split(row["problem"]) == [f"word={word}"]
    assert WORDS[0] in ksweep("show", results).stdout


def test_each_way_to_write_it_gives_the_documented_id(plan):
    lines = (f"op=spell\nword={word}\n" for word in WORDS)
    ids = [hashlib.sha256(text.encode()).hexdigest()[:16] for text in lines]
    sweep = json.dumps({"op": "spell", "word": WORDS, "accent": "none at all"})
    assert plan.column("problem_id", SPELL, sweep=sweep) == ids
    plan.write("a.csv", table_of(WORDS, ";"))
    assert plan.column("problem_id", SPELL, "shapes=a.csv") == ids
    for word, known in zip(WORDS, ids, strict=True):
        assert plan.column("problem_id", SPELL, "op=spell", f"word={word}") == [known]
    assert plan.column("word", SPELL, "op=spell", "word=[a, 'b, c']") == ["a", "b, c"]


@pytest.mark.parametrize(
    "word", [WORDS[0], WORDS[1], WORDS[2], WORDS[3], WORDS[4], WORDS[-1]], ids=range(6)
)
def test_only_picks_by_the_text(results, word):
    only = f"--only=word={word}"
    planned = as_json("plan", "shapes=words.csv", "backend=cpu", SPELL, only, cwd=results.parent)
    for rows in planned, as_json("show", results, only), exported(results, only):
        assert [row["word"] for row in rows] == [word]


@pytest.mark.parametrize(
    ("word", "cause"),
    [("x" * 4097, "at most 4096"), ("x" * 9000, "at most 4096"), ("a\nb", "one line")],
    ids=range(3),
)
def test_a_text_that_cannot_be_kept_whole_is_refused(plan, word, cause):
    plan.write("a.csv", table_of([word]))
    assert cause in plan.refusal(SPELL, "op=spell", f"word={word}")
    assert cause in plan.refusal(SPELL, "shapes=a.csv")


def test_a_text_is_no_heading_and_a_remark_is_no_text(plan):
    plan.write("a.csv", "word,length,origin\nsum,8,a paper\nhello,,\n")
    assert plan.column("problem", SPELL, "op=spell", "shapes=a.csv") == [
        "word=sum length=8",
        "word=hello",
    ]


def test_exclude_takes_it_whole(plan):
    sweep = "{op: spell, word: [a, 'a, b', b], exclude: {word: 'a, b'}}"
    assert plan.column("word", SPELL, sweep=sweep) == ["a", "b"]


def test_by_takes_it_as_a_column_or_as_part_of_the_problem(run, out):
    run(SPELL, "op=spell", "backend=cpu", "word=[a, 'a length=9']", "length=4,9", *QUICK)
    by_length, by_word = (as_json("show", out, f"--by={key}") for key in ("length", "word"))
    assert [(row["word"], row["length"]) for row in by_length] == [("a", 9), ("a length=9", 9)]
    assert [(row["word"], row["length"]) for row in by_word] == [("a length=9", n) for n in (4, 9)]


def test_files_are_compared_and_reported_text_by_text(results, tmp_path, capsys):
    from ksweep_analysis.cli import main

    other = shutil.copy(results, tmp_path / "other.h5")
    assert main(["compare", str(results), str(other), "--format=json"]) == 0
    answer = json.loads(capsys.readouterr().out)
    assert answer["summary"][0]["cases"] == len(WORDS)
    assert not any("the ids are not" in warning for warning in answer["warnings"])
    assert main(["report", str(results), "-o", str(tmp_path / "report.html")]) == 0
    assert "#1 <b>" not in (tmp_path / "report.html").read_text()
    contract = str(tmp_path / "contract.yaml")
    assert main(["contract", str(results), "--count=1", "--margin=50%", "-o", contract]) == 0
    capsys.readouterr()
    main(["accept", contract, str(results), "--format=json"])
    assert len(json.loads(capsys.readouterr().out)["limits"]) == len(WORDS)


def test_a_python_kernel_gets_it_as_a_keyword(run, tmp_path):
    kernel = tmp_path / "kernel.py"
    kernel.write_text(
        'import ksweep\n@ksweep.implementation("spell", arrays="numpy")\n'
        "def mine(x, y, word, aside):\n    y[...] = x * sum((word + aside).encode())\n"
    )
    words = (f"word={WORDS[4]}", f"--plugin={kernel}", f"--python={sys.executable}")
    assert list(run(SPELL, "op=spell", "impl=mine", *words, *QUICK).status) == ["ok"]


def test_the_journal_keeps_it(out):
    words = (SPELL, "op=spell,wait", f"word={WORDS[-1]}", "us=1", "backend=cpu", *QUICK)
    with Job(*words, "--duration=60s", out=out) as job:
        job.wait_for_rows(2)
    ksweep("recover", out)
    assert set(read(out).word) == {WORDS[-1], ""}
