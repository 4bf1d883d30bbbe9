"""The verdict on a delivery: the contract's terms, its fleet's health and its files' integrity."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ...results.caveats import failures, method_differences, remarks
from ...results.members import host_of, members_of
from ...results.reader import Results
from ..audit.launches import mixed_launches, plugins, replaced_failures
from ..audit.numbers import false_numbers
from ..contract.draft import file_hash
from ..contract.reader import Contract
from ..fleet.evidence import Evidence
from ..fleet.health import (
    THRESHOLD,
    Agreed,
    check_fleet,
    judge,
    reproducing_commands,
    settling_commands,
)
from ..verdict import Claim, State, Subject, Verdict
from .terms import Terms


class Acceptance:
    def __init__(
        self,
        evidence: Evidence,
        left_out: list[str],
        contract: Contract,
        hashes: Mapping[Path, str],
        partial: bool,
        strict: bool,
    ) -> None:
        self.contract, self.hashes, self.left_out = contract, hashes, left_out
        self.evidence, self.results, self.partial = evidence, evidence.results, partial
        self.terms = terms = Terms(contract, self.results, partial)
        self._fleet, checklist = check_fleet(
            evidence, THRESHOLD, contract.max_errors, self._agreed()
        )
        self.reproducers = reproducing_commands(checklist, evidence)
        said = {(claim.kind, claim.subject, claim.state) for claim in terms.claims}
        fleet = [one for one in self._fleet if (one.kind, one.subject, one.state) not in said]
        claims = [*self._integrity(), *fleet, *_unexplained(terms.claims, fleet)]
        self.verdict = Verdict(claims, [*terms.uncovered, *checklist.not_covered], strict)
        self.warnings = [*self._warnings(), *terms.warnings]

    def _agreed(self) -> Agreed:
        devices = self.terms.devices[self.terms.devices["agreed"]]
        # CPUs have no counters, so those of a contract that has accelerators too are not asked.
        on_cpu = devices["backend"] == "cpu"
        return Agreed(
            rows=self.terms.limited,
            problems=self.results.rows.loc[self.terms.limited, "problem_id"].unique().tolist(),
            devices=devices.loc[~on_cpu | bool(on_cpu.all()), "unit"].tolist(),
        )

    def _warnings(self) -> Iterator[str]:
        results = self.results
        yield from map(str, (*replaced_failures(results), *mixed_launches(results)))
        yield from remarks(results, results.by_file, results.labels)
        method = self.contract.bid.get("method", "")
        yield from method_differences(
            results, **({"bid": int(method)} if method.isdecimal() else {})
        )
        yield from failures(results.rows)
        for path in results.paths:
            if self.hashes[path] == self.contract.bid.get("sha256"):
                yield f"{path} is the bid itself, not a test of what was delivered"

    def _integrity(self) -> Iterator[Claim]:
        yield from false_numbers(self.results, samples=True)
        for digest, name in plugins(self.results.runs):
            state = State.SHOWN if digest in self.contract.plugins else State.REFUTED
            yield Claim("plugin", Subject(), "is agreed on", state, f"{name}, SHA-256 {digest}")

    def commands(self) -> list[str]:
        """That measure just what is inconclusive again."""
        return [*self.terms.commands(), *settling_commands(self._fleet, self.evidence)]


def _unexplained(claims: list[Claim], fleet: list[Claim]) -> Iterator[Claim]:
    """Less those of groups that could not run for a member that is named already."""
    common = [one.subject for one in fleet if one.kind == "common_member"]
    named = {subject.device or subject.host for subject in common}
    for claim in claims:
        members = members_of(claim.subject.device) if claim.kind == "unable" else []
        if claim.subject.uuid or not named & {*members, *map(host_of, members)}:
            yield claim


def accept(
    contract: Contract,
    results: Results,
    without: Sequence[str] = (),
    repaired: Sequence[str] = (),
    partial: bool = False,
    strict: bool = False,
) -> Acceptance:
    hashes = {path: file_hash(path) for path in (contract.path, *results.paths)}
    return judge(
        results,
        without,
        repaired,
        lambda own, said: Acceptance(own, said, contract, hashes, partial, strict),
    )
