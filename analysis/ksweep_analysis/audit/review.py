"""A whole audit, and the part of one that `compare` and `report` show."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from ..caveats import software_differences, version_differences
from ..errors import listing
from ..output import Block, as_csv, as_json, as_page, as_table
from ..reader import Results
from ..wording import count
from .flaws import Flaw
from .launches import loaded_plugins, mixed_launches, replaced_failures, run_apart
from .numbers import false_numbers
from .plan import read_plan
from .terms import Terms, less_accurate, uneven_devices

# Beyond a few bids' worth, only `audit` and `accept` go through the raw samples.
QUICK_SAMPLES = 10_000_000


@dataclass(frozen=True)
class Audit:
    verdict: str
    checked: str
    findings: list[Flaw]
    warnings: list[str]


def audit(results: Results, plan_path: Path | None) -> Audit:
    terms = Terms(results, read_plan(plan_path, results.roles) if plan_path else None)
    flaws = [*_own_flaws(results, samples=True), *terms.missing(), *_unfair(results, terms)]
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
    warnings = [*software_differences(rows, labels), *version_differences(results, rows, labels)]
    warnings += less_accurate(rows, labels, results.roles)
    return Audit("fail" if flaws else "pass" if shown else "inconclusive", checked, flaws, warnings)


def quick_audit(results: Results, rivals: bool) -> Iterator[Flaw]:
    """`rivals` says that the files are to be set against each other."""
    quick = results.rows["sample_count"].sum() <= QUICK_SAMPLES
    yield from _own_flaws(results, samples=quick)
    yield from _unfair(results, Terms(results, None)) if rivals else []
    if rivals and not quick:
        what = "too many raw samples to check here; `ksweep-analyze audit` checks them"
        yield Flaw("unchecked", listing(results.labels), what)


def _own_flaws(results: Results, samples: bool) -> Iterator[Flaw]:
    yield from false_numbers(results, samples)
    for check in replaced_failures, mixed_launches, run_apart, uneven_devices:
        yield from check(results)


def _unfair(results: Results, terms: Terms) -> list[Flaw]:
    return [*terms.differences(), *loaded_plugins(results)]


def render(found: Audit, style: str) -> str:
    table = as_table(Flaw, found.findings)
    if style in ("json", "csv"):
        return as_json(asdict(found)) if style == "json" else as_csv(table)
    verdict = {
        "fail": f"FAIL: {count(len(table), 'finding')}.",
        "pass": "PASS: nothing disagrees. Only a test of the delivery proves the rates.",
        "inconclusive": "INCONCLUSIVE: a file has no ok row to check.",
    }
    blocks: list[Block] = [f"Checked {found.checked}.", *[table] * bool(len(table))]
    return as_page([*blocks, verdict[found.verdict]], style)
