"""Holds every device and group of a delivery to a contract."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ...results.caveats import failures, remarks
from ...results.errors import InputError, listing
from ...results.members import as_members, host_of, members_of
from ...results.reader import Results
from ...results.schema import group_numbers
from ...results.sensors import COUNTERS, read_sensors
from ...results.wording import count
from ..audit.launches import mixed_launches, plugins, replaced_failures
from ..audit.numbers import false_numbers
from ..contract.draft import file_hash
from ..contract.reader import Contract
from ..outliers.blame import blamed, pair_rows
from ..outliers.findings import Finding, fleet_rows
from ..outliers.health import ailments
from ..verdict import Claim, State
from .terms import Terms

SAG = 0.05


@dataclass(frozen=True)
class Shortfall:
    verdict: str  # fail or inconclusive
    kind: str
    host: str = ""
    device: str = ""
    uuid: str = ""
    case: str = ""
    required: str = ""
    measured: str = ""
    ratio: float = float("nan")  # of the measured speed to the required one


class Acceptance:
    def __init__(self, contract: Contract, results: Results, without: Sequence[str]) -> None:
        self.contract, self.without = contract, without
        self.hashes = {path: file_hash(path) for path in (contract.path, *results.paths)}
        self.results = results = _counted(results, without)
        self.terms = terms = Terms(contract, results)
        self.devices, self.limits, self.commands = terms.devices, terms.limits, terms.commands
        self.warnings = [*self._warnings(), *terms.warnings]
        unmet = (_shortfall(claim) for claim in terms.claims if claim.state is not State.SHOWN)
        found = _unexplained([*self._integrity(), *self._health(), *unmet])
        self.shortfalls = sorted(found, key=lambda one: one.verdict != "fail")

    @property
    def verdict(self) -> str:
        return self.shortfalls[0].verdict if self.shortfalls else "pass"

    def _warnings(self) -> Iterator[str]:
        results = self.results
        yield from map(str, (*replaced_failures(results), *mixed_launches(results)))
        yield from remarks(
            results, results.rows.assign(side=results.rows["source"]), results.labels
        )
        yield from failures(results.rows)
        for path in results.paths:
            if self.hashes[path] == self.contract.bid.get("sha256"):
                yield f"{path} is the bid itself, not a test of what was delivered"

    def _integrity(self) -> Iterator[Shortfall]:
        results = self.results
        for flaw in false_numbers(results, samples=True):
            yield Shortfall("fail", "numbers", measured=str(flaw))
        for digest, name in plugins(results.runs):
            if digest not in self.contract.plugins:
                yield Shortfall("fail", "plugin", measured=f"{name}, SHA-256 {digest}")

    def _health(self) -> Iterator[Shortfall]:
        results, rows = self.results, fleet_rows(self.results)
        sensors, unread = read_sensors(results), set(self.devices["uuid"])
        if sensors is not None:
            read = sensors.rises.dropna(subset=COUNTERS, how="all")
            unread -= set(self.devices.merge(read)["uuid"])
        if unread:
            self.warnings.append(
                f"error counters were not checked on {count(len(unread), 'device')}, "
                "for which none were recorded"
            )
        found = list(ailments(results, rows, sensors, SAG, self.contract.max_errors))
        for one in blamed(found, pair_rows(rows), results.devices):
            yield _at(one, Shortfall("fail", one.kind, measured=one.what))


def _unexplained(found: list[Shortfall]) -> list[Shortfall]:
    """Less the groups that could not run for a member that is named already."""
    named = {one.device or one.host for one in found if one.kind == "common_member"}

    def is_explained(one: Shortfall) -> bool:
        members = members_of(one.device) if one.kind == "unable" and not one.uuid else []
        return bool(named & {*members, *map(host_of, members)})

    return [one for one in found if not is_explained(one)]


def _counted(results: Results, without: Sequence[str]) -> Results:
    """Less the devices that were taken out, and rows that another of the files has too."""
    rows, devices, attempts = results.rows, results.devices, results.attempts
    if unknown := [uuid for uuid in without if uuid not in devices["uuid"].to_numpy()]:
        raise InputError(f"--without: no device has the UUID {listing(unknown)}")
    gone = rows["uuid"].isin(without)
    out = devices[devices["uuid"].isin(without)]
    for source, member in zip(out["source"], as_members(out), strict=True):
        groups = [text for text in rows["members"].unique() if member in members_of(text)]
        gone |= (rows["source"] == source) & rows["members"].isin(groups)
    if len(results.paths) > 1:
        same = group_numbers(
            rows, ["uuid", "members", "case_id", "problem_id", "repeat", "started", "time_s"]
        )
        gone |= rows["source"] != rows["source"].groupby(same).transform("min")
    return replace(
        results,
        rows=rows[~gone] if gone.any() else rows,
        attempts=attempts[~attempts["uuid"].isin(without)],
        devices=devices[~devices["uuid"].isin(without)],
    )


def _at(place: Finding, shortfall: Shortfall) -> Shortfall:
    return replace(shortfall, host=place.host, device=place.device, uuid=place.uuid)


def _shortfall(claim: Claim) -> Shortfall:
    subject, case = claim.subject, next(iter(claim.cases), "")
    place = subject.host, subject.device, subject.uuid
    return Shortfall(
        claim.state.value, claim.kind, *place, case, claim.statement, claim.evidence, claim.ratio
    )
