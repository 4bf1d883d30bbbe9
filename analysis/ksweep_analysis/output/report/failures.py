"""Whatever failed, was skipped, or was measured under doubtful conditions."""

from dataclasses import dataclass

import pandas as pd

from ...results.errors import listing
from ...results.schema import FAILED, SKIPPED
from .cases import FLAGS


@dataclass(frozen=True)
class FailureLine:
    kind: str  # also the word that finds its rows in the table
    failed: bool
    machine: str
    count: int
    ops: str
    causes: str


def failure_lines(rows: pd.DataFrame) -> list[FailureLine]:
    """One line per kind and machine, the gravest first."""
    statuses = dict.fromkeys([*FAILED, *SKIPPED, *rows["status"].unique()])
    kinds = {status: rows["status"] == status for status in statuses if status != "ok"}
    return [
        FailureLine(
            kind=kind,
            failed=kind in FAILED,
            machine=str(machine),
            count=len(found),
            ops=listing(_ops(found), 4),
            causes=FLAGS.get(kind) or _causes(found["message"]),
        )
        for kind, affected in (kinds | {flag: rows[flag] for flag in FLAGS}).items()
        for machine, found in rows[affected].groupby("machine", sort=False)
    ]


def _ops(rows: pd.DataFrame) -> list[str]:
    types = rows.groupby("op", sort=False)["dtype"].unique()
    return [f"{op} {'/'.join(dtypes)}" for op, dtypes in types.items()]


def _causes(messages: "pd.Series[str]") -> str:
    common = list(messages[messages != ""].value_counts().index)
    return "; ".join(common[:2]) + (f"; and {len(common) - 2} more" if len(common) > 2 else "")
