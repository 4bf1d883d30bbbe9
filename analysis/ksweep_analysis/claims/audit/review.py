"""A whole audit, and the part of one that `compare` and `report` show."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ...results.caveats import software_differences
from ...results.errors import listing
from ...results.reader import Results
from ...results.wording import count
from .flaws import Flaw
from .launches import loaded_plugins, mixed_launches, replaced_failures, run_apart
from .numbers import false_numbers
from .plan import read_plan
from .settings import Settings, less_accurate, uneven_devices

# Beyond a few bids' worth, only `audit` and `accept` go through the raw samples.
QUICK_SAMPLES = 10_000_000


@dataclass(frozen=True)
class Audit:
    verdict: str
    checked: str
    findings: list[Flaw]
    warnings: list[str]


def audit(results: Results, plan_path: Path | None) -> Audit:
    settings = Settings(results, read_plan(plan_path, results.roles) if plan_path else None)
    flaws = [*_own_flaws(results, samples=True), *settings.missing(), *_unfair(results, settings)]
    ok = results.rows.loc[results.rows["status"] == "ok", ["source", "sample_count"]]
    against = [
        "themselves",
        *["each other"] * (len(results.paths) > 1),
        *["the plan"] * bool(plan_path),
    ]
    checked = (
        f"{count(len(ok), 'ok row')} and {count(ok['sample_count'].sum(), 'raw sample')} of "
        f"{count(len(results.paths), 'file')}, against {' and '.join(against)}"
    )
    shown = ok["source"].nunique() == len(results.paths)
    rows, labels = results.rows.assign(side=results.rows["source"]), results.labels
    warnings = [
        *software_differences(results, rows, labels),
        *less_accurate(rows, labels, results.roles),
    ]
    return Audit("fail" if flaws else "pass" if shown else "inconclusive", checked, flaws, warnings)


def quick_audit(results: Results, rivals: bool) -> Iterator[Flaw]:
    """`rivals` says that the files are to be set against each other."""
    quick = results.rows["sample_count"].sum() <= QUICK_SAMPLES
    yield from _own_flaws(results, samples=quick)
    yield from _unfair(results, Settings(results, None)) if rivals else []
    if rivals and not quick:
        what = "too many raw samples to check here; `ksweep-analyze audit` checks them"
        yield Flaw("unchecked", listing(results.labels), what)


def _own_flaws(results: Results, samples: bool) -> Iterator[Flaw]:
    yield from false_numbers(results, samples)
    for check in replaced_failures, mixed_launches, run_apart, uneven_devices:
        yield from check(results)


def _unfair(results: Results, settings: Settings) -> list[Flaw]:
    return [*settings.differences(), *loaded_plugins(results)]
