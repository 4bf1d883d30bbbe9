"""An acceptance as a table, Markdown, CSV or JSON, and as a record to sign."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ..claims.acceptance.delivery import Acceptance, Shortfall
from ..results.errors import listing
from ..results.wording import count
from .report.provenance import launches, moment
from .text import Block, Command, as_csv, as_json, as_page, as_records, as_table, write_page

MAX_LINES = 10  # of one kind, in a terminal
MAX_COMMANDS = 3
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
    "device_mean": "Too slow on average",
    "fleet_mean": "A fleet that is too slow on average",
    "network": "No limit on the network",
    "burn_in": "Too short a burn-in",
    "near": "Too near the limit to call",
    "unable": "Could not run a case of the contract",
    "unmeasured": "Not measured",
    "failed": "Miscalculated, or failed where others did not",
    "mismatch": "Corrupt output",
    "digest": "Output that differs from that of its peers",
    "errors": "Rising error counters",
    "throttled": "Throttled",
    "sag": "A rate that sags",
    "firmware": "Odd firmware",
    "common_member": "In several failed pairs",
}


@dataclass(frozen=True)
class Group:
    """The shortfalls of one kind, with a line for each device or group: its worst."""

    verdict: str
    heading: str
    hosts: str
    lines: pd.DataFrame


def _table(acceptance: Acceptance) -> pd.DataFrame:
    return as_table(Shortfall, acceptance.shortfalls)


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
        heading = HEADINGS[str(kind)] + (": " + ", ".join(filter(None, parts))) * any(parts)
        shown = lines[["host", "device", "uuid", "case", "required", "measured"]]
        yield Group(
            str(verdict), heading, listing(hosts.unique(), 4), shown.loc[:, (shown != "").any()]
        )


def _conclusion(acceptance: Acceptance) -> str:
    contract, agreed = acceptance.contract, acceptance.devices[acceptance.devices["agreed"]]
    faulty = {one.uuid for one in acceptance.shortfalls if one.verdict == "fail"} - {""}
    return {
        "pass": f"PASS: each of {count(agreed['uuid'].nunique(), 'device')} "
        f"({listing(part.model for part in contract.parts)}) meets its limits.",
        "fail": "FAIL: the delivery does not meet the contract"
        + (f"; {count(len(faulty), 'device')} named." if faulty else "."),
        "inconclusive": "INCONCLUSIVE: nothing failed, but not every limit is shown to hold.",
    }[acceptance.verdict]


def render(acceptance: Acceptance, style: str) -> str:
    if style == "csv":
        return as_csv(_table(acceptance))
    if style == "json":
        return as_json(
            {
                "verdict": acceptance.verdict,
                "sha256": {str(path): digest for path, digest in acceptance.hashes.items()},
                "findings": as_records(_table(acceptance)),
                "limits": acceptance.limits,
                "commands": list(acceptance.commands()),
                "warnings": acceptance.warnings,
            }
        )
    warnings = [f"Warning: {text}." for text in acceptance.warnings if style == "markdown"]
    return as_page([*_blocks(acceptance), *warnings], style)


def _blocks(acceptance: Acceptance) -> Iterator[Block]:
    for group in _groups(acceptance):
        yield group.heading + "."
        yield group.lines[:MAX_LINES]
        if len(rest := group.lines[MAX_LINES:]):
            where = f", on {listing(rest['host'].unique())}" if "host" in rest else ""
            yield f"And {len(rest):,} more{where}; -o and --format csv list them all."
    yield _conclusion(acceptance)
    if acceptance.verdict == "inconclusive" and (commands := list(acceptance.commands())):
        yield (
            "Run this on the hosts named, with a rank for each of their devices. "
            "Then give `accept` the new results as well as the old:"
        )
        yield from map(Command, commands[:MAX_COMMANDS])
        if len(commands) > MAX_COMMANDS:
            yield f"And {len(commands) - MAX_COMMANDS} more; --format json lists them."


def write_record(acceptance: Acceptance, target: Path) -> None:
    devices = acceptance.devices.drop_duplicates(["host", "uuid"])
    write_page(
        "record.html",
        target,
        list(acceptance.hashes),
        acceptance=acceptance,
        contract=acceptance.contract,
        conclusion=_conclusion(acceptance),
        terms=" ".join(acceptance.terms.description),
        groups=list(_groups(acceptance)),
        commands=list(acceptance.commands()),
        devices=devices.sort_values(["host", "ordinal"]).to_dict("records"),
        launches=launches(acceptance.results),
        today=moment(time.time()),
    )
