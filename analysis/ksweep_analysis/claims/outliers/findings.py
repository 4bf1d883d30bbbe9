"""What is said of a device or a group of them, and the rows that all checks of a fleet read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ...results.members import host_of, members_of
from ...results.reader import Results
from ...results.schema import EXTRA, group_numbers
from ...results.wording import case_texts
from ...stats.estimators import at_equal_work

USED = [
    *("source", "device", "device_name", "host", "uuid", "model", "backend", "mode"),
    *("members", "member_count", "shared", "op", "problem_id", "repeat", "status", "message"),
    *("started", "time_s", "ci_low_s", "min_s", "sample_count", "mismatches", "digest"),
    *("library", "algorithm", "throttle", "verify"),
]


@dataclass(frozen=True)
class Finding:
    kind: str  # docs/analysis.md lists them
    host: str
    device: str
    uuid: str
    model: str
    slowdown: float
    what: str
    cases: list[str] = field(default_factory=list)


def fleet_rows(results: Results) -> pd.DataFrame:
    """The rows that had a device, and the wrong ones that a later row replaced.

    `unit` is the device or the group, and `case` is the same in every repeat. `text` names the
    case in full and `title` briefly.
    """
    roles, rows, attempts = results.roles, at_equal_work(results.rows), results.attempts
    details = [*roles.task[2:], *roles.variant]
    key = ["backend", *roles.task, *roles.variant, *roles.having("effort")]
    naming = ["op", "dtype", "problem", "name", "flop_count"]
    kept = [*dict.fromkeys([*USED, *key, *naming]), *[EXTRA + "group"] * (EXTRA + "group" in rows)]
    wrong = attempts[attempts["status"] == "wrong"]
    wrong = wrong[wrong["problem_id"].isin(rows["problem_id"].unique())]
    rows = (
        pd.concat([rows[kept], wrong.reindex(columns=kept)], ignore_index=True)
        if len(wrong)
        else rows[kept]
    )
    rows = rows[rows["device"] >= 0] if (rows["device"] < 0).any() else rows
    case = group_numbers(rows, key)
    cases = rows[~case.duplicated()].reset_index(drop=True)
    return rows[USED].assign(
        case=case,
        group=rows[EXTRA + "group"].fillna("") if EXTRA + "group" in rows else "",
        text=case.map(case_texts(cases, details, roles)),
        title=case.map(case_texts(cases, details, roles, brief=True)),
        unit=rows["members"].where(rows["member_count"] > 0, rows["host"] + " " + rows["uuid"]),
    )


def about_row(
    kind: str,
    row: "pd.Series[Any] | Mapping[Any, Any]",
    what: str,
    cases: Sequence[str] = (),
    slowdown: float = np.nan,
) -> Finding:
    if row["member_count"] < 0:
        place = row["host"], row["device_name"].rpartition(" ")[2], row["uuid"]
    else:
        hosts = dict.fromkeys(map(host_of, members_of(row["members"])))
        place = ",".join(hosts), row["members"], ""
    return Finding(kind, *place, row["model"], slowdown, what, list(cases))


def about_device(kind: str, device: Mapping[Any, Any], what: str) -> Finding:
    """Of a line of /devices."""
    name = f"{device['backend']}:{device['ordinal']}"
    return Finding(kind, device["host"], name, device["uuid"], device["model"], np.nan, what)


def devices_of(results: Results, rows: pd.DataFrame) -> pd.DataFrame:
    """The lines of /devices that `rows` refer to."""
    return results.devices.merge(rows[["source", "device"]].drop_duplicates())
