"""A whole audit, and the part of one that `compare` and `report` show."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ...results.caveats import method_differences, software_differences, unmeasured
from ...results.errors import listing
from ...results.reader import Results
from ...results.wording import count
from ..verdict import Claim, State, Subject, Verdict
from .checklist import completed, not_shown
from .devices import smaller_hosts, uneven_devices, unused_devices
from .environment import other_environments, withheld
from .launches import loaded_plugins, mixed_launches, replaced_failures, run_apart
from .numbers import false_numbers
from .plan import read_plan
from .settings import Settings, less_accurate

# Beyond a few bids' worth, only `audit` and `accept` go through the raw samples.
QUICK_SAMPLES = 10_000_000


@dataclass(frozen=True)
class Audit:
    verdict: Verdict
    checked: str
    warnings: list[str]


def audit(results: Results, plan_path: Path | None, strict: bool) -> Audit:
    settings = Settings(results, read_plan(plan_path, results.roles) if plan_path else None)
    unmet = [*false_numbers(results, samples=True), *_of_each_file(results), *settings.missing()]
    unmet += [*_between_files(results, settings), *smaller_hosts(results), *same_method(results)]
    for label in [] if plan_path else results.unfinished:
        unmet.append(not_shown("missing", label, "its last launch did not run to its end"))
    not_covered = list(_not_covered(results, bool(plan_path)))
    verdict = Verdict(list(completed(results, unmet)), not_covered, strict)
    ok = results.rows.loc[results.rows["status"] == "ok", "sample_count"]
    against = [
        "themselves",
        *["each other"] * (len(results.paths) > 1),
        *["the plan"] * bool(plan_path),
    ]
    checked = (
        f"{count(len(ok), 'ok row')} and {count(ok.sum(), 'raw sample')} of "
        f"{count(len(results.paths), 'file')}, against {' and '.join(against)}"
    )
    rows, labels = results.by_file, results.labels
    warnings = [
        *software_differences(results, rows, labels),
        *less_accurate(rows, labels, results.roles),
    ]
    return Audit(verdict, checked, [*dict.fromkeys([*warnings, *map(str, verdict.advisories)])])


def quick_audit(results: Results, compared: bool) -> Iterator[Claim]:
    """What is refuted. `compared` says that the files are to be set against each other."""
    quick = results.rows["sample_count"].sum() <= QUICK_SAMPLES
    unmet = [*false_numbers(results, samples=quick), *_of_each_file(results)]
    unmet += _between_files(results, Settings(results, None)) if compared else []
    yield from (claim for claim in unmet if claim.state is State.REFUTED and not claim.advisory)
    if compared and not quick:
        what = "too many raw samples to check here; `ksweep-analyze audit` checks them"
        yield not_shown("numbers", listing(results.labels), what)


def same_method(results: Results) -> Iterator[Claim]:
    for text in method_differences(results):
        yield Claim("method", Subject(), "one method made every row", State.NOT_SHOWN, text, True)


def _of_each_file(results: Results) -> Iterator[Claim]:
    for check in replaced_failures, mixed_launches, run_apart, uneven_devices, unused_devices:
        yield from check(results)


def _between_files(results: Results, settings: Settings) -> list[Claim]:
    return [*settings.differences(), *other_environments(results), *loaded_plugins(results)]


def _not_covered(results: Results, planned: bool) -> Iterator[str]:
    yield "the truth of the rates, which only a test of the delivery proves"
    yield "devices that were hidden from a launch"
    if not planned:
        alone = len(results.paths) == 1
        yield f"the cases and terms that {'were asked for' if alone else 'no file has'} (--plan)"
    if names := len(results.paths) > 1 and withheld(results.runs):
        yield f"the values of {listing(names)}"
    yield from unmeasured(results)
