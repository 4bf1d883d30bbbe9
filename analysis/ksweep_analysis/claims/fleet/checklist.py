"""The claims about a fleet. One that is required is not shown until evidence moves it."""

import math
from collections.abc import Iterable

import pandas as pd

from ...results.members import members_of
from ..subjects import as_member, of_device, of_group
from ..verdict import Claim, State, Subject
from .evidence import Evidence

NO_EVIDENCE = "nothing was recorded that shows it"


class Checklist:
    """Claims are named by their kind and their unit. Nothing takes back a doubt or a refutation."""

    def __init__(self, evidence: Evidence) -> None:
        self.checked: list[str] = []
        self.not_covered: list[str] = []
        self.warnings: list[str] = []
        self.corrupt: list[pd.DataFrame] = []  # rows whose output was wrong, or outvoted
        self.subjects = {d["unit"]: of_device(d) for d in evidence.devices.to_dict("records")}
        self._shown: dict[tuple[str, str], bool] = {}
        self._unmet: dict[tuple[str, str], list[Claim]] = {}
        rows = evidence.rows
        self.add_groups(rows[(rows["member_count"] > 0) & (rows["device"] >= 0)])

    def add_groups(self, table: pd.DataFrame) -> None:
        groups = table[["unit", "members", "model"]].drop_duplicates("unit").to_numpy()
        self.subjects |= {unit: of_group(members, model) for unit, members, model in groups}

    def add_file(self, label: str) -> str:
        """Returns its unit."""
        self.subjects[unit := f"file {label}"] = Subject(label=label)
        return unit

    def require(self, kind: str, units: Iterable[str]) -> None:
        self._shown = {(kind, unit): False for unit in units if unit in self.subjects} | self._shown

    def show(self, kind: str, units: Iterable[str]) -> None:
        """There is evidence for these claims. They hold, unless some of it is against them."""
        self._shown |= {(kind, unit): True for unit in units if unit in self.subjects}

    def record(
        self,
        kind: str,
        unit: str,
        state: State,
        evidence: str,
        cases: Iterable[str] = (),
        *,
        slowdown: float = math.nan,
        advisory: bool = False,
    ) -> None:
        """Evidence against a claim, or what it lacks."""
        if unit in self.subjects:
            named, ratio = tuple(dict.fromkeys(cases)), 1 / (1 + slowdown)
            claim = Claim(kind, self.subjects[unit], "", state, evidence, advisory, named, ratio)
            self._shown.setdefault((kind, unit), True)
            self._unmet.setdefault((kind, unit), []).append(claim)

    def is_refuted(self, unit: str, *kinds: str) -> bool:
        return any(_fails(claim) for kind in kinds for claim in self._unmet.get((kind, unit), []))

    def claims(self) -> list[Claim]:
        """Less those that are not shown only because of what another says of the same unit."""
        failing = {unit for (_, unit), own in self._unmet.items() if any(map(_fails, own))}
        spoken_of = {
            unit for (_, unit), own in self._unmet.items() if not all(c.advisory for c in own)
        }
        dead = {as_member(self.subjects[unit]) for unit in failing if self.subjects[unit].uuid}
        found = []
        for (kind, unit), shown in self._shown.items():
            own, subject = self._unmet.get((kind, unit), []), self.subjects[unit]
            if not shown and unit not in spoken_of:
                own = [*own, Claim(kind, subject, "", State.NOT_SHOWN, NO_EVIDENCE)]
            if own and (unit in failing or dead & set(members_of(unit))):
                found += [claim for claim in own if claim.state is State.REFUTED]
            elif own or shown:
                found += own or [Claim(kind, subject, "", State.SHOWN)]
        return found


def _fails(claim: Claim) -> bool:
    return claim.state is State.REFUTED and not claim.advisory
