"""Every claim of health and links, on the evidence that counts."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

import pandas as pd

from ...results.caveats import unseen
from ...results.members import as_members, members_of
from ...results.reader import Results
from ...results.rerun import more_repeats, same_inputs
from ..verdict import Claim, State, Verdict
from . import coverage, failures, peers, sensors, states, steadiness
from .checklist import Checklist
from .evidence import Evidence, gather
from .links import pair_rows, with_common_members

THRESHOLD = 0.05
RERUN = ["source", "run", "host", "case_id", "repeat"]
SETTLED_BY_REPEATS = ["slow", "slow_pair", "unsteady"]


@dataclass(frozen=True)
class Agreed:
    """What a contract settles, and a fleet's own claims therefore leave to it."""

    rows: Collection[int] = ()  # whose speed it limits
    problems: Collection[str] = ()  # which it asks of every device
    devices: Collection[str] = ()  # that must show the counters which it limits


def check_fleet(
    evidence: Evidence,
    threshold: float,
    max_errors: Mapping[str, int],
    agreed: Agreed | None = None,
) -> tuple[list[Claim], Checklist]:
    checklist, terms = Checklist(evidence), agreed or Agreed()
    coverage.check_cases(checklist, evidence, agreed is None, terms.problems)
    coverage.check_time(checklist, evidence)
    # A contract says how far devices may differ, so its other cases only catch what is unwell.
    peers.check_devices(checklist, evidence, 2 * threshold if agreed else threshold, terms.rows)
    peers.check_links(checklist, evidence, threshold)
    failures.check_failures(checklist, evidence)
    failures.check_digests(checklist, evidence)
    sensors.check_errors(checklist, evidence, max_errors, terms.devices)
    states.check_states(checklist, evidence, max_errors)
    sensors.check_throttling(checklist, evidence)
    steadiness.check_steadiness(checklist, evidence, threshold)
    peers.check_setup(checklist, evidence)
    if agreed is None:
        peers.check_models(checklist, evidence)
    checklist.not_covered += unseen(evidence.results)
    pairs = pair_rows(evidence.rows)
    return with_common_members(checklist.claims(), pairs, evidence.results.devices), checklist


def settling_commands(claims: Sequence[Claim], evidence: Evidence) -> list[str]:
    """That add repeats of the cases in which a lag may be noise."""
    undecided = [c for c in claims if c.state is State.NOT_SHOWN and c.kind in SETTLED_BY_REPEATS]
    rows = evidence.rows[evidence.rows["text"].isin({case for c in undecided for case in c.cases})]
    return more_repeats(evidence.results, rows) if len(rows) else []


def reproducing_commands(checklist: Checklist, evidence: Evidence) -> list[str]:
    """That run each case with a corrupt output again, on the same inputs."""
    return same_inputs(evidence.results, pd.concat(own[RERUN] for own in checklist.corrupt))


class Judged(Protocol):
    verdict: Verdict


J = TypeVar("J", bound=Judged)


def judge(
    results: Results,
    without: Sequence[str],
    repaired: Sequence[str],
    judged: Callable[[Evidence, list[str]], J],
) -> J:
    """Leaves out replaced devices, and a repaired one's launches up to its last failure.

    `judged` also gets a sentence on each thing that was left out. A last launch always counts.
    """
    whole = gather(results)
    units = {name: whole.named([name], "--repaired", ["uuid", "host"]) for name in repaired}
    whole = whole.without(whole.named(without, "--without", ["uuid"]))
    launches = {name: whole.launches_of(own) for name, own in units.items()}
    cuts = dict.fromkeys(units, 0)  # how many launches are left out
    while True:
        said = [f"Left out as replaced: {', '.join(without)}."] if without else []
        said += [_repair(name, cut) for name, cut in cuts.items()]
        evidence = whole
        for name, cut in cuts.items():
            evidence = evidence.less(units[name], launches[name][:cut])
        found = judged(evidence, said)
        failing = _failing(found.verdict, whole) if cuts else set()
        more = {
            name: cut + 1
            for name, cut in cuts.items()
            if units[name] & failing and cut + 1 < len(launches[name])
        }
        if not more:
            return found
        cuts |= more


def _failing(verdict: Verdict, evidence: Evidence) -> set[str]:
    """The devices that a refuted claim names: by themselves, in a group or by their host."""
    subjects = [claim.subject for claim in verdict.having(State.REFUTED)]
    groups = [one for one in subjects if not one.uuid]
    devices = evidence.results.devices
    named = devices["unit"].isin({f"{one.host} {one.uuid}" for one in subjects})
    named |= as_members(devices).isin({m for one in groups for m in members_of(one.device)})
    named |= devices["host"].isin({one.host for one in groups if not one.device})
    named |= any(one.device.endswith("...") for one in groups)
    return set(devices.loc[named, "unit"])


def _repair(name: str, cut: int) -> str:
    if not cut:
        return f"Declared repaired: {name}. No launch follows a failure of it, so all count."
    earlier = "its first launch is" if cut == 1 else f"its first {cut} launches are"
    return f"Repaired: {name}. Only what followed its last failure counts, so {earlier} left out."
