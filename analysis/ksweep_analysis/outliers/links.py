"""Names what the slow, or the failed, pairs of a collective have in common."""

import re
from collections.abc import Iterable, Iterator

Pairs = dict[str, set[str]]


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
