"""A/B ratios: between device models, and between the variants on one."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce

import pandas as pd

from ...claims.compare.tables import op_groups
from ...results.schema import group_numbers, split_by_value
from ...results.wording import ratio_text
from ...stats.noise import TIMING_COLUMNS, Timings
from ...stats.ratios import Pair
from .cases import machines
from .charts import Axis, Chart, all_series, panels, span_of, work_axis

Mean = tuple[str, str, str, int, str, str]
MEAN_COLUMNS = ["Candidate", "Baseline", "In", "Cases", "Ratio", "95% interval"]


@dataclass(frozen=True)
class Sides:
    """A baseline and its candidates, each a part of the cases table with one line a task."""

    machine: str
    sides: dict[str, pd.DataFrame]


def between_machines(cases: pd.DataFrame) -> Iterator[Sides]:
    """Each takes its fastest variant of a task. GPUs meet GPUs, and CPUs meet CPUs."""
    fastest = (
        cases[cases["member_count"] != 1].sort_values("time_s").drop_duplicates(["machine", "task"])
    )
    for _, kind in fastest.groupby(fastest["backend"] == "cpu"):
        if len(names := machines(kind)) > 1:
            yield Sides("", {name: kind[kind["machine"] == name] for name in names})


def between_variants(cases: pd.DataFrame) -> Iterator[Sides]:
    """The baseline is the variant that ran most tasks, and of those the first."""
    several = cases[cases.duplicated(["machine", "task"], keep=False)]
    for (machine, _), own in several.groupby(["machine", "op"], sort=False):
        ranked = own.groupby("variant")["first_row"].agg(["size", "min"])
        ranked = ranked.sort_values(["size", "min"], ascending=[False, True])
        yield Sides(str(machine), {name: own[own["variant"] == name] for name in ranked.index})


class RatioEstimator:
    """Estimates ratios from the rows behind its cases, as `compare` does."""

    def __init__(self, rows: pd.DataFrame, drift: float) -> None:
        self._task = group_numbers(rows.sort_values(["op", "dtype", "flop_count"]), ["task"])
        self._line, self._drift = rows["line"], drift
        self._rows = rows[TIMING_COLUMNS].assign(case=self._task)

    def estimate(self, compared: Sides) -> tuple[list[Mean], Iterator[Chart]]:
        sides = {name: s.set_axis(s["row"].map(self._task)) for name, s in compared.sides.items()}
        timings = {
            name: Timings(self._rows[self._line.isin(side["row"].map(self._line))])
            for name, side in sides.items()
        }
        baseline, *candidates = sides
        pairs = {name: Pair(timings[baseline], timings[name], self._drift) for name in candidates}
        pairs = {name: pair for name, pair in pairs.items() if len(pair.cases)}
        if not pairs:
            return [], iter(())
        points = pd.concat(_points(name, pair, sides[name]) for name, pair in pairs.items())
        means = _means(compared.machine, baseline, pairs, op_groups(sides[baseline]))
        return list(means), _charts(compared.machine, baseline, points.reset_index(drop=True))


def _points(candidate: str, pair: Pair, cases: pd.DataFrame) -> pd.DataFrame:
    y, low, high = pair.per_case().columns().values()
    return cases.loc[pair.cases].assign(candidate=candidate, y=y, low=low, high=high)


def _means(machine: str, baseline: str, pairs: dict[str, Pair], ops: pd.Series) -> Iterator[Mean]:
    """Machines share one set of cases. Variants often cannot, so each has its own."""
    common = reduce(pd.Index.intersection, [pair.cases for pair in pairs.values()])
    for candidate, pair in pairs.items():
        cases = pair.cases if machine else common
        groups = split_by_value(ops[cases])
        if len(groups) > 1:
            groups = {"all ops": cases, **groups}
        for name, members in groups.items():
            ratio, low, high = map(ratio_text, pair.geometric_mean(members).estimate())
            of = f"{name} on {machine}" if machine else str(name)
            yield candidate, baseline, of, len(members), ratio, f"{low} to {high}"


def _charts(machine: str, baseline: str, points: pd.DataFrame) -> Iterator[Chart]:
    y = Axis("times as fast", span=span_of(points["low"], points["high"], [1]))
    for (op, regime), own in points.groupby(["op", "regime"], sort=False):
        x, axis = work_axis(own)
        for caption, part in panels(own.assign(x=x), ["candidate", "dtype"]):
            if part["problem"].nunique() < 2:
                continue
            note = f"{', '.join(filter(None, [machine, caption]))} · {regime}".strip(" ·")
            series = all_series(part, joined=False)
            yield Chart(f"{op} against {baseline}", note, axis, y, series, parity=True)
