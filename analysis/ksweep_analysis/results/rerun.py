"""The command that measures some of a file's cases again."""

import json
import shlex
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from .errors import listing
from .reader import Results
from .wording import printable, value_text

MAX_NAMED_PROBLEMS = 5  # in a command that is to fit a line
KEPT_OPTIONS = dict(mode="spread", cpu_unit="socket", label="", python="", silence_s=60)
KEPT_OPTIONS |= dict(max_cases=1_000_000, share=False, shuffle=False, strict=False)


def more_repeats(results: Results, rows: pd.DataFrame) -> list[str]:
    """Per file, the command that adds repeats of the problems in `rows` to it."""
    problems = list(rows["problem_id"].unique())
    only = problems if len(problems) <= MAX_NAMED_PROBLEMS else []
    added = [f"repeats={max(2 * (int(rows['repeat'].max()) + 1), 5)}", "--resume"]
    sources = sorted(rows["source"].unique())
    commands = (rerun_command(results, s, only, added, results.paths[s]) for s in sources)
    return list(dict.fromkeys(commands))


def same_inputs(results: Results, rows: pd.DataFrame) -> list[str]:
    """For each case of `rows`, the command that runs it alone. Its id holds the repeat, which
    decides the inputs."""
    commands = []
    for _, own in rows.groupby("case_id", sort=False):
        row, hosts = own.iloc[0], printable(listing(own["host"].unique(), 4))
        added = [f"repeats={row['repeat'] + 1}", f"--only=case_id={row['case_id']}"]
        output = Path(f"again_{row['case_id']}.h5")
        command = rerun_command(results, row["source"], [], added, output, row["run"])
        commands.append(f"{command}  # on {hosts}")
    return commands


def rerun_command(
    results: Results,
    source: int,
    problem_ids: Sequence[str],
    added: Sequence[str],
    output: Path,
    launch: int = 0,
) -> str:
    """A launch of the file, for these problems (or all), with `added` replacing its like."""
    run = results.runs[results.runs["source"] == source].iloc[launch]
    words = [*filter(None, [run["sweep_file"]]), *json.loads(run["assignments"])]
    for name, default in KEPT_OPTIONS.items():
        if pd.notna(run[name]) and run[name] not in (default, "", -1):
            value = "" if default is False else f"={value_text(run[name])}"
            words.append(f"--{name.removesuffix('_s').replace('_', '-')}{value}")
    words += [f"--plugin={path}" for path in json.loads(run["plugins"])]
    replaced = {word.partition("=")[0] for word in added}
    words = [word for word in words if word.partition("=")[0] not in replaced]
    words += [word for one in json.loads(run["only"]) for word in ("--only", one)]
    only = ["--only", "problem_id=" + ",".join(problem_ids)] if problem_ids else []
    return shlex.join(["ksweep", "run", *words, *added, *only, "-o", str(output)])
