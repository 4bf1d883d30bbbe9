"""The command that measures some of a file's cases again."""

import shlex
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from .reader import Results, shell_words

MAX_NAMED_PROBLEMS = 5  # in a command that is to fit a line
DROPPED = ("--force", "--resume", "--retry-failed", "-o", "--output", "--duration", "--expect")
WITH_VALUE = ("-o", "--output", "--duration", "--expect", "--mode", "--only", "--label")


def more_repeats(results: Results, rows: pd.DataFrame) -> list[str]:
    """Per file, the command that adds repeats of the problems in `rows` to it."""
    problems = list(rows["problem_id"].unique())
    only = problems if len(problems) <= MAX_NAMED_PROBLEMS else []
    added = [f"repeats={max(2 * (int(rows['repeat'].max()) + 1), 5)}", "--resume"]
    sources = sorted(rows["source"].unique())
    commands = (rerun_command(results, s, only, added, results.paths[s]) for s in sources)
    return list(dict.fromkeys(commands))


def rerun_command(
    results: Results, source: int, problem_ids: Sequence[str], added: Sequence[str], output: Path
) -> str:
    """The file's first command, for these problems (or all), with `added` replacing its like."""
    commands = results.runs.loc[results.runs["source"] == source, "command"]
    words = iter(shell_words(next(iter(commands), ""))[2:])
    replaced = {*DROPPED, *(word.partition("=")[0] for word in added)} - {"--only"}
    kept = []
    for word in words:
        option = [word, next(words, "")] if word in WITH_VALUE else [word]
        kept += option if word.partition("=")[0] not in replaced else []
    only = ["--only", "problem_id=" + ",".join(problem_ids)] if problem_ids else []
    return shlex.join(["ksweep", "run", *kept, *added, *only, "-o", str(output)])
