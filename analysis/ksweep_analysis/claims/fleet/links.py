"""What the slow, the failed or the fast pairs of a collective have in common."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import pandas as pd
from scipy import sparse

from ...results.errors import listing
from ...results.members import as_members, host_count, host_of, members_of
from ..verdict import Claim, State, Subject

Pairs = dict[str, set[str]]


def pair_rows(rows: pd.DataFrame) -> pd.DataFrame:
    """Those that test a link."""
    return rows[rows["group"].isin(["pairs", "all_pairs"]) & (rows["member_count"] == 2)]


def _pairs_by_member_and_host(pairs: Iterable[str]) -> tuple[Pairs, Pairs]:
    of_member: Pairs = {}
    of_host: Pairs = {}
    for pair in pairs:
        for member in members_of(pair):
            of_member.setdefault(member, set()).add(pair)
            of_host.setdefault(host_of(member), set()).add(pair)
    return of_member, of_host


def shared_faults(pairs: list[str]) -> list[set[str]]:
    """The pairs of each host; or of each member, where one host is in every pair."""
    of_member, of_host = _pairs_by_member_and_host(pairs)
    hosts = [own for own in of_host.values() if len(own) < len(pairs)]
    return hosts or [own for own in of_member.values() if len(own) < len(pairs)]


def is_topology(fast: set[str], pairs: list[str]) -> bool:
    """Whether the fast pairs sort all members into islands, as bridges, rails and switches do.

    Faults do not: they leave a member with no fast pair, or a slow pair within an island.
    """
    ends, members = pd.factorize(pd.Series([m for pair in pairs for m in members_of(pair)]))
    first, second, is_fast = ends[::2], ends[1::2], pd.Series(pairs).isin(fast).to_numpy()
    edges = (is_fast[is_fast], (first[is_fast], second[is_fast]))
    _, island = sparse.csgraph.connected_components(sparse.coo_array(edges, (len(members),) * 2))
    alone = len(members) - len({*first[is_fast], *second[is_fast]})
    return not alone and not (island[first] == island[second])[~is_fast].any()


def _suspects(slow: set[str], pairs: set[str]) -> Iterator[tuple[str, set[str]]]:
    """Each member or host at fault, with the slow pairs that it explains.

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


def with_common_members(
    claims: Sequence[Claim], pairs: pd.DataFrame, devices: pd.DataFrame
) -> list[Claim]:
    """Puts one claim in the place of those refuted of pairs that a member or a host explains."""
    left, named = list(claims), []
    for (backend, model), own in pairs.groupby(["backend", "model"])["members"]:
        every, like = set(own.unique()), devices[devices["backend"] == backend]
        for kinds, adjective in (["slow_pair"], "slow"), (["failed", "mismatch"], "failed"):
            refuted = [one for one in left if one.state is State.REFUTED and one.kind in kinds]
            refuted = [c for c in refuted if c.subject.device in every and c.subject.model == model]
            replaced: set[int] = set()
            for name, explained in _suspects({one.subject.device for one in refuted}, every):
                behind = [one for one in refuted if one.subject.device in explained]
                named.append(_common_member(name, adjective, behind, like))
                replaced.update(map(id, behind))
            left = [one for one in left if id(one) not in replaced]
    return left + named


def _common_member(name: str, adjective: str, claims: list[Claim], devices: pd.DataFrame) -> Claim:
    pairs = sorted({f"[{claim.subject.device}]" for claim in claims})
    uuid = next(iter(devices.loc[as_members(devices) == name, "uuid"]), "")
    host = host_of(name)
    return replace(
        claims[0],
        kind="common_member",
        subject=Subject(host or name, name if host else "", uuid, claims[0].subject.model),
        evidence=f"in {len(pairs)} {adjective} pairs: {listing(pairs, 3)}",
        cases=tuple(dict.fromkeys(case for claim in claims for case in claim.cases)),
        ratio=float(pd.Series([claim.ratio for claim in claims]).dropna().median()),
    )
