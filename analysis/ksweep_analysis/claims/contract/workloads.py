"""Narrows a bid to the cases that carry a buyer's workloads."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ...results.errors import InputError, listing
from ...results.reader import Results
from ...results.wording import count
from ...stats.choice import on_best_software
from ...stats.matching import match
from ...stats.noise import Timings
from ...stats.sides import by_file, communicating
from ...workload.mixes import weighed
from ...workload.step import Step
from ...workload.weights import read_weights
from .cases import between_hosts

CARRIED = 0.95  # of the time of a workload's cases


def carrying(results: Results, paths: Sequence[Path]) -> tuple[Results, list[str], list[str]]:
    """With a line on what each workload keeps, and with warnings. The network's rows stay."""
    roles, (rows, labels) = results.roles, by_file(results)
    rows = rows[on_best_software(rows, roles)]
    rows, _ = match(communicating(rows), labels, None, roles)
    timings, cases = Timings(rows), rows.drop_duplicates("case").set_index("case")
    kept, lines, warnings = between_hosts(results.rows), [], []
    for path in paths:
        mix, remarks = read_weights(path, rows, results)
        step = Step(mix, [timings], cases, drift=0)
        if not step.sides:
            raise InputError(f"{path}: {labels[0]} has a time for none of its cases")
        shares = step.shares(0).loc[step.cases].sort_values(ascending=False)
        shares = shares[shares.cumsum() - shares < CARRIED * shares.sum() * (1 - 1e-9)]
        kept |= results.rows.index.isin(rows.index[rows["case"].isin(shares.index)])
        lines.append(f"{count(len(shares), 'case')} with {shares.sum():.0%} of {path.name}")
        if len(lacking := mix.without(timings.cases)):
            titles = listing(weighed(lacking.assign(title=lacking["text"])), 3)
            remarks.append(f"{path}: no limit for what the bid has no time for: {titles}")
        warnings += remarks
    return replace(results, rows=results.rows[kept]), lines, warnings
