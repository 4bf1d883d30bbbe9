"""An acceptance as a table, Markdown, CSV, JSON or a list of hosts, and as a record to sign."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from ..claims.acceptance.delivery import Acceptance
from ..claims.subjects import as_member
from ..claims.verdict import Claim, State
from ..results.errors import listing
from ..results.members import members_of
from ..results.wording import count, printable
from .outliers import reproducers, some_commands
from .report.provenance import launches, moment
from .text import Block, as_csv, as_json, as_page, as_records, write_page

MAX_LINES = 10  # of one kind, in a terminal
MAX_COMMANDS = 3
COLUMNS = ["verdict", "kind", "host", "device", "uuid", "case", "required", "measured", "ratio"]
HEADINGS = {
    "count": "Too few devices of the model were measured",
    "model": "Another model",
    "memory": "Less memory",
    "power_limit": "Another power limit",
    "link": "A slower link",
    "ecc": "Another ECC mode",
    "numbers": "The results contradict themselves",
    "plugin": "A plugin that the contract does not allow",
    "work": "The results count other work for a call",
    "slow": "Too slow",
    "near": "Too near the limit to call",
    "unable": "Could not run a case of the contract",
    "unmeasured": "Not measured",
    "device_mean": "Too slow on average",
    "fleet_mean": "A fleet that is too slow on average",
    "network": "No limit on the network",
    "burn_in": "Too short a burn-in",
    "incomplete": "Cases that did not run",
    "few_passes": "Less testing than its fleet had",
    "unfinished": "An unfinished run",
    "failed": "Miscalculated or failed",
    "mismatch": "Corrupt output",
    "digest": "Output that differs from that of its peers",
    "errors": "Error counters",
    "remap": "Memory that is not remapped",
    "xid": "Xid events",
    "link_down": "Links that are down",
    "fabric": "A fault of the NVLink fabric",
    "bus": "A slow PCIe link under load",
    "throttled": "Throttled",
    "sag": "A rate that sags",
    "unsteady": "Slow in some passes",
    "firmware": "Set up unlike its peers",
    "slow_pair": "A link that is slower than its peers",
    "common_member": "In several slow or failed pairs",
}


@dataclass(frozen=True)
class Group:
    """The unmet claims of one kind, with a line for each device or group: its worst."""

    verdict: str
    heading: str
    hosts: str
    lines: pd.DataFrame


def _line(claim: Claim) -> list[Any]:
    subject, case, measured = claim.subject, "; ".join(claim.cases), claim.evidence
    if subject.label:
        measured = str(claim)
    if not claim.statement:  # the evidence names the cases, and has no limit
        slower = "" if math.isnan(claim.ratio) else f"{1 / claim.ratio - 1:.1%} slower: "
        case, measured = "", slower + measured
    place = subject.host, subject.device, subject.uuid
    return [claim.state.value, claim.kind, *place, case, claim.statement, measured, claim.ratio]


def _table(acceptance: Acceptance) -> pd.DataFrame:
    unmet = (c for s in (State.REFUTED, State.NOT_SHOWN) for c in acceptance.verdict.having(s))
    return pd.DataFrame(map(_line, unmet), columns=COLUMNS)


def _groups(acceptance: Acceptance) -> Iterator[Group]:
    for (verdict, kind), own in _table(acceptance).groupby(["verdict", "kind"], sort=False):
        place = own["host"] + " " + own["device"] + " " + own["uuid"]
        # What has no place, such as a case that nothing measured, keeps its own line.
        place = place.where(own["host"] != "", own.index.astype(str))
        cases = own["case"].groupby(place).transform("nunique")
        lines = own.assign(cases=cases).sort_values("ratio", kind="stable")
        lines = lines[~place[lines.index].duplicated()]
        lines["case"] += (" (and " + (lines["cases"] - 1).astype(str) + " more)").where(
            lines["cases"] > 1, ""
        )
        hosts, named = lines.loc[lines["host"] != "", "host"], own.loc[own["case"] != "", "case"]
        noun = "group" if (lines["uuid"] == "").any() else "device"
        extent = [f"{count(len(hosts), noun)} on "] * bool((lines["device"] != "").any())
        extent += [count(len(set(",".join(hosts).split(","))), "host")] * bool(len(hosts))
        parts = ["".join(extent), count(named.nunique(), "case") if len(named) else ""]
        in_doubt = verdict != "fail" and (own["required"] == "").all()
        heading = HEADINGS[str(kind)] + " (not shown)" * bool(in_doubt)
        heading += (": " + ", ".join(filter(None, parts))) * any(parts)
        shown = lines[["host", "device", "uuid", "case", "required", "measured"]]
        shown = shown.loc[:, (shown != "").any()]
        yield Group(str(verdict), heading, listing(hosts.unique(), 4), shown)


def failing_hosts(acceptance: Acceptance) -> dict[str, str]:
    """Each with a short reason. A member that is named itself clears the rest of its groups."""
    refuted = acceptance.verdict.having(State.REFUTED)
    named = {as_member(claim.subject) for claim in refuted if claim.subject.uuid}
    reasons: dict[str, dict[str, list[str]]] = {}
    for claim in refuted:
        if not claim.subject.uuid and named & set(members_of(claim.subject.device)):
            continue
        for host in filter(None, claim.subject.host.split(",")):
            own = reasons.setdefault(printable(host), {}).setdefault(HEADINGS[claim.kind], [])
            own += filter(None, [claim.subject.device])
    return {
        host: printable(
            "; ".join(
                heading + f" ({listing(dict.fromkeys(devices), 2)})" * bool(devices)
                for heading, devices in reasons[host].items()
            )
        )
        for host in sorted(reasons)
    }


def _conclusion(acceptance: Acceptance) -> str:
    terms, verdict = acceptance.terms, acceptance.verdict
    agreed = terms.devices[terms.devices["agreed"]]
    faulty = {claim.subject.uuid for claim in verdict.having(State.REFUTED)} - {""}
    passed = (
        f"each of {count(agreed['uuid'].nunique(), 'device')} ({listing(agreed['model'].unique())})"
        " meets its limits"
    )
    return {
        "pass": f"PASS, for a part of the contract: {passed} in the cases that it ran."
        if acceptance.partial
        else f"PASS: {passed}.",
        "fail": "FAIL: the delivery does not meet the contract"
        + (f"; {count(len(faulty), 'device')} named." if faulty else "."),
        "inconclusive": "INCONCLUSIVE: nothing failed, but not every claim is shown to hold.",
    }[verdict.outcome]


def render(acceptance: Acceptance, warnings: list[str], style: str) -> str:
    verdict = acceptance.verdict
    if style == "hosts":
        return ",".join(hosts := failing_hosts(acceptance)) + "\n" * bool(hosts)
    if style == "csv":
        return as_csv(_table(acceptance))
    if style == "json":
        return as_json(
            {
                "verdict": verdict.outcome,
                "sha256": {str(path): digest for path, digest in acceptance.hashes.items()},
                "findings": as_records(_table(acceptance)),
                "limits": acceptance.terms.limits,
                "commands": acceptance.commands(),
                "reproducers": acceptance.reproducers,
                "warnings": warnings,
                "partial": acceptance.partial,
                "left_out": acceptance.left_out,
                "not_covered": list(verdict.not_covered),
            }
        )
    warned = [f"Warning: {text}." for text in warnings if style == "markdown"]
    return as_page([*acceptance.left_out, *_blocks(acceptance), *warned, *verdict.closing], style)


def _blocks(acceptance: Acceptance) -> Iterator[Block]:
    for group in _groups(acceptance):
        yield group.heading + "."
        yield group.lines[:MAX_LINES]
        if len(rest := group.lines[MAX_LINES:]):
            where = f", on {listing(rest['host'].unique())}" if "host" in rest else ""
            yield f"And {len(rest):,} more{where}; -o and --format csv list them all."
    yield _conclusion(acceptance)
    yield from reproducers(acceptance.reproducers)
    if acceptance.verdict.outcome == "inconclusive" and (commands := acceptance.commands()):
        yield (
            "Run this on the hosts named, with a rank for each of their devices. "
            "Then give `accept` the new results as well as the old:"
        )
        yield from some_commands(commands, MAX_COMMANDS)


def write_record(acceptance: Acceptance, warnings: list[str], target: Path) -> None:
    devices = acceptance.terms.devices.drop_duplicates(["host", "uuid"])
    write_page(
        "record.html",
        target,
        list(acceptance.hashes),
        acceptance=acceptance,
        contract=acceptance.contract,
        outcome=acceptance.verdict.outcome,
        conclusion=_conclusion(acceptance),
        warnings=warnings,
        groups=list(_groups(acceptance)),
        commands=acceptance.commands(),
        devices=devices.sort_values(["host", "ordinal"]).to_dict("records"),
        launches=launches(acceptance.results),
        today=moment(time.time()),
    )
