"""A whole comparison, from what was asked to its tables."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from ..errors import InputError, listing
from ..reader import Results
from ..schema import find_column
from ..wording import count
from .caveats import caveats
from .matching import match
from .nodes import describe_sides
from .ratios import DEFAULT_DRIFT
from .sides import by_column, by_file
from .tables import Tables
from .verdicts import Gate
from .weights import read_weights


@dataclass(frozen=True)
class Request:
    only: Sequence[str] = ()
    by: str | None = None
    baseline: str = ""
    fail_below: float | None = None
    drift: float = DEFAULT_DRIFT
    prices: Mapping[str, float] = field(default_factory=dict)
    devices_per_node: Mapping[str, float] = field(default_factory=dict)
    weights: Path | None = None


@dataclass(frozen=True)
class Comparison:
    sides: pd.DataFrame
    summary: pd.DataFrame
    cases: pd.DataFrame
    lacking: pd.DataFrame
    warnings: list[str]
    fail_below: float | None

    def tally(self, verdict: str) -> int:
        tables = (self.summary, self.cases, self.lacking)
        return sum(int((table["verdict"] == verdict).sum()) for table in tables)

    @property
    def failed(self) -> bool:
        return self.tally("regression") + self.tally("lost") > 0


def compare(results: Results, request: Request) -> Comparison:
    if request.by is None:
        rows, labels = by_file(results, request.only)
    else:
        rows, labels = by_column(results, request.only, request.by, request.baseline)
    by = request.by and find_column(results.rows, request.by)
    rows = match(rows, labels, by)
    sides = describe_sides(results, rows, labels, request.prices, request.devices_per_node)
    warnings = list(caveats(results, rows, labels))
    calls = None
    if request.weights:
        calls, ignored = read_weights(request.weights, rows)
        warnings += [f"{request.weights}: ignored {listing(ignored)}"] if ignored else []
    tables = Tables(rows, sides, by, request.drift)
    gate = Gate(request.fail_below, len(labels) - 1) if request.fail_below else None
    comparison = Comparison(
        sides=sides,
        summary=tables.summary(calls, gate),
        cases=tables.cases(gate),
        lacking=tables.lacking(gate),
        warnings=[*warnings, *_gaps(tables, labels, calls)],
        fail_below=request.fail_below,
    )
    if not tables.pairs and not comparison.failed:
        raise InputError(f"no case is ok both in {labels[0]} and in {listing(labels[1:])}")
    return comparison


def _gaps(tables: Tables, labels: list[str], calls: "pd.Series[float] | None") -> Iterator[str]:
    if tables.common.empty:
        yield "no case is ok on every side, so there are no means"
    for side, pair in tables.pairs.items():
        if pair.unrepeated_count:
            yield (
                f"{labels[side]} against {labels[0]}: {count(pair.unrepeated_count, 'case')} "
                f"without repeats, so run-to-run noise is taken as "
                f"{pair.unrepeated_noise.value**0.5:.1%}; repeats=3 or more would measure it"
            )
        if calls is not None and len(absent := calls.index.difference(pair.cases)):
            cases = listing(tables.identity.loc[absent, "case"], 3)
            yield f"{labels[side]}: the mix has no score, since a side lacks {cases}"
