"""Names what the slow, or the failed, pairs of a collective have in common."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import pandas as pd

from ...results.errors import listing
from ...results.members import as_members, host_count, host_of, members_of
from .findings import Finding

Pairs = dict[str, set[str]]


def pair_rows(rows: pd.DataFrame) -> pd.DataFrame:
    """Those of `fleet_rows` that test a link."""
    return rows[rows["group"].isin(["pairs", "all_pairs"]) & (rows["member_count"] == 2)]


def _pairs_by_member_and_host(pairs: Iterable[str]) -> tuple[Pairs, Pairs]:
    of_member: Pairs = {}
    of_host: Pairs = {}
    for pair in pairs:
        for member in members_of(pair):
            of_member.setdefault(member, set()).add(pair)
            of_host.setdefault(host_of(member), set()).add(pair)
    return of_member, of_host


def shared_fates(pairs: list[str]) -> list[set[str]]:
    """The pairs of each host; or of each member, where one host is in every pair."""
    of_member, of_host = _pairs_by_member_and_host(pairs)
    hosts = [own for own in of_host.values() if len(own) < len(pairs)]
    return hosts or [own for own in of_member.values() if len(own) < len(pairs)]


def culprits(slow: set[str], pairs: set[str]) -> Iterator[tuple[str, set[str]]]:
    """Each member or host to blame, with the slow pairs that it explains.

    It must be in two slow pairs or more, and these must be most of its pairs within its host, or
    most of those between hosts. A member is preferred to its host where both explain as much.
    Where two members or two hosts explain the same pairs, neither is named.
    """
    inner = {pair for pair in pairs if host_count(pair) == 1}
    suspects_by_kind = _pairs_by_member_and_host(pairs)
    left = set(slow)

    def is_mostly_slow(own: set[str]) -> bool:
        parts = (own & inner, own - inner)
        return any(len(part & slow) > max(len(part) / 2, 1) for part in parts)

    while True:
        ranked = sorted(
            (-len(own & left), is_host, name, own & left)
            for is_host, suspects in enumerate(suspects_by_kind)
            for name, own in suspects.items()
            if len(own & left) > 1 and is_mostly_slow(own)
        )
        if not ranked:
            return
        _, is_host, name, explained = ranked[0]
        if sum(other[1] == is_host and other[3] == explained for other in ranked) == 1:
            yield name, explained
        left -= explained


def blamed(
    findings: Sequence[Finding], pairs: pd.DataFrame, devices: pd.DataFrame
) -> list[Finding]:
    """Puts one finding in the place of those pairs' that a member or a host explains."""
    left, named = list(findings), []
    for backend, own in pairs.groupby("backend")["unit"]:
        every = set(own.unique())
        for kinds, adjective in (["slow_pair"], "slow"), (["failed", "mismatch"], "failed"):
            suspect = [one for one in left if one.kind in kinds and one.device in every]
            for name, explained in culprits({one.device for one in suspect}, every):
                behind = [one for one in suspect if one.device in explained]
                named.append(
                    _culprit(name, adjective, behind, devices[devices["backend"] == backend])
                )
                left = [one for one in left if not (one.kind in kinds and one.device in explained)]
    return left + named


def _culprit(name: str, adjective: str, findings: list[Finding], devices: pd.DataFrame) -> Finding:
    pairs = sorted({finding.device for finding in findings})
    uuids = devices.loc[as_members(devices) == name, "uuid"]
    return replace(
        findings[0],
        kind="common_member",
        host=host_of(name) or name,
        device=name if host_of(name) else "",
        uuid=next(iter(uuids), ""),
        slowdown=float(pd.Series([finding.slowdown for finding in findings]).dropna().median()),
        what=f"in {len(pairs)} {adjective} pairs: {listing([f'[{pair}]' for pair in pairs], 3)}",
        cases=list(dict.fromkeys(case for finding in findings for case in finding.cases)),
    )
