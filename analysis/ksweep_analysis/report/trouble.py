"""Whatever failed, was skipped, or was measured under doubtful conditions."""

from dataclasses import dataclass

import pandas as pd

from ..errors import listing
from ..schema import FAILED, SKIPPED


@dataclass(frozen=True)
class Trouble:
    kind: str  # also the word that finds its rows in the table
    failed: bool
    machine: str
    count: int
    ops: str
    causes: str


def doubts(rows: pd.DataFrame) -> "dict[str, pd.Series[bool]]":
    ok = rows["status"] == "ok"
    return {
        "throttled": ok & (rows["throttled"] == 1),
        "unconverged": ok & ~rows["converged"],
        "shared": ok & rows["shared"],
    }


def troubles(rows: pd.DataFrame) -> list[Trouble]:
    """One line per kind and machine, the gravest first."""
    statuses = dict.fromkeys([*FAILED, *SKIPPED, *rows["status"].unique()])
    kinds = {status: rows["status"] == status for status in statuses if status != "ok"}
    meanings = {
        "throttled": "the device lowered its clock, for power or heat",
        "unconverged": "the median's interval is wider than was asked for",
        "shared": "other ranks were measuring on the same device",
    }
    return [
        Trouble(
            kind=kind,
            failed=kind in FAILED,
            machine=str(machine),
            count=len(found),
            ops=listing((found["op"] + " " + found["dtype"]).unique(), 4),
            causes=meanings.get(kind) or _causes(found["message"]),
        )
        for kind, affected in (kinds | doubts(rows)).items()
        for machine, found in rows[affected].groupby("machine", sort=False)
    ]


def _causes(messages: "pd.Series[str]") -> str:
    common = list(messages[messages != ""].value_counts().index)
    return "; ".join(common[:2]) + (f"; and {len(common) - 2} more" if len(common) > 2 else "")
