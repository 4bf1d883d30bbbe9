"""A claim, and the verdict that follows from a list of them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum


class State(Enum):
    """The value is the verdict that such a claim leads to."""

    SHOWN = "pass"
    NOT_SHOWN = "inconclusive"
    REFUTED = "fail"


@dataclass(frozen=True, slots=True)
class Subject:
    """What a claim is about. With nothing set, it is about all that was given."""

    host: str = ""  # those of a group are joined by commas
    device: str = ""  # BACKEND:ORDINAL, or a group's members
    uuid: str = ""
    model: str = ""
    label: str = ""  # of a file or a side


@dataclass(frozen=True, slots=True)
class Claim:
    kind: str  # the manual lists them
    subject: Subject
    statement: str  # what must hold, where the kind does not say it all
    state: State
    evidence: str = ""  # what was found, or what is lacking
    advisory: bool = False  # it warns, and counts only in a strict verdict
    cases: tuple[str, ...] = ()
    ratio: float = math.nan  # of the measured speed to the required one

    def __str__(self) -> str:
        subject = self.subject
        name = " ".join(filter(None, [subject.label, subject.host, subject.device, subject.uuid]))
        return ": ".join(filter(None, [name, self.evidence or self.statement]))


@dataclass(frozen=True)
class Verdict:
    claims: Sequence[Claim]
    not_covered: Sequence[str] = ()  # what no claim speaks of, each as a noun phrase
    strict: bool = False

    def having(self, state: State) -> list[Claim]:
        """The claims that count, and are in this state."""
        return [c for c in self.claims if c.state is state and (self.strict or not c.advisory)]

    @property
    def advisories(self) -> list[Claim]:
        """The claims that do not hold, and do not count."""
        unmet = (claim for claim in self.claims if claim.state is not State.SHOWN)
        return [claim for claim in unmet if claim.advisory and not self.strict]

    @property
    def outcome(self) -> str:
        """pass, fail or inconclusive. A verdict without claims has shown nothing."""
        states = [state for state in State if self.having(state)]
        return worst(states or [State.NOT_SHOWN]).value

    @property
    def closing(self) -> list[str]:
        """The sentence that ends a printed verdict, if there is any."""
        return [f"Not covered: {'; '.join(self.not_covered)}."] if self.not_covered else []


def worst(states: Iterable[State]) -> State:
    return max(states, key=list(State).index)
