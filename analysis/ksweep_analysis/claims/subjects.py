"""The subject of a claim about a device or a group."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from ..results.members import host_of, members_of
from .verdict import Subject


def of_device(device: Mapping[Any, Any]) -> Subject:
    """Of a line of /devices."""
    name = f"{device['backend']}:{device['ordinal']}"
    return Subject(device["host"], name, device["uuid"], device["model"])


def as_member(device: Subject) -> str:
    """As its groups name it."""
    return f"{device.host}:{device.device.rpartition(':')[2]}"


def of_group(members: str, model: str) -> Subject:
    hosts = dict.fromkeys(map(host_of, members_of(members)))
    return Subject(",".join(hosts), members, "", model)


def of_row(row: "pd.Series[Any] | Mapping[Any, Any]") -> Subject:
    if row["member_count"] >= 0:
        return of_group(row["members"], row["model"])
    return Subject(row["host"], row["device_name"].rpartition(" ")[2], row["uuid"], row["model"])
