"""The members of a collective, which rows name as HOST:ORDINAL."""

import re

import pandas as pd


def members_of(pair: str) -> list[str]:
    """Spells out "n1:0,n2:0" and "n1:0-1" as one HOST:ORDINAL a member."""
    return [
        f"{host}:{ordinal}"
        for host, first, last in re.findall(r"([^,]+?):(\d+)(?:-(\d{1,5}))?", pair)
        for ordinal in range(int(first), int(last or first) + 1)
    ]


def host_of(member: str) -> str:
    return member.rpartition(":")[0]


def host_count(pair: str) -> int:
    return len(set(map(host_of, members_of(pair))))


def as_members(devices: pd.DataFrame) -> "pd.Series[str]":
    """Of lines of /devices."""
    return devices["host"] + ":" + devices["ordinal"].astype(str)
