"""Holds each device and group of one part of a contract to its limits."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ...results.errors import InputError
from ...results.members import as_members, members_of
from ...results.reader import Results
from ...results.schema import EXTRA, FAILED, LOST, Roles, group_numbers, has_value
from ...results.wording import error_text, work_of
from ...stats.estimators import fastest_logs
from ..audit.launches import worked_apart
from ..contract.cases import ADAPTIVE, Matcher
from ..contract.reader import Clause, Contract, Part
from ..contract.units import Quantity, refuse_if_beaten
from ..subjects import of_device, of_row
from ..verdict import Claim, State, Subject
from .means import clock_lags, is_by_clock, mean_claims
from .rates import judge

WORK_ROUNDING = 0.005
KINDS = {"pass": "slow", "fail": "slow", "inconclusive": "near"}
# A row that ended so says nothing of its device.
NOT_ITS_FAULT = [*LOST, "no_library"]


@dataclass
class Limits:
    """What came of a part's clauses. Rows are named by their index in the results."""

    claims: list[Claim] = field(default_factory=list)
    table: list[dict[str, str]] = field(default_factory=list)  # each limit, and how the fleet did
    held: list[pd.Index] = field(default_factory=list)  # the rows that some limit holds
    again: list[int] = field(default_factory=list)  # rows whose cases would settle something
    absent: list[Clause] = field(default_factory=list)  # that no row speaks of
    by_clock: pd.Series = field(default_factory=pd.Series)  # lags that a lower clock explains


def hold(
    contract: Contract,
    part: Part,
    clauses: Sequence[Clause],
    devices: pd.DataFrame,
    results: Results,
    chosen: "pd.Series[bool]",
    partial: bool,
) -> Limits:
    """`clauses` begin with the part's own. The `chosen` rows are of `devices`, or of none.

    If `partial`, a device is held only to the cases of the files in which it measured.
    """
    # The wide table is never copied: one row of each kind stands for the rest.
    roles = results.roles
    keys = ["op", "dtype", "problem", "max_time_s", "members", "options", "env", *ADAPTIVE]
    kind = group_numbers(results.rows, [*keys, *roles.task])[chosen]
    first = kind.drop_duplicates()
    found, matcher = Limits(), Matcher(contract, results.rows.loc[first.index], roles)
    rows = _slim(results.rows, roles)[chosen]
    of_case, timed = rows.groupby(kind.map(matcher.case.set_axis(first))).indices, []
    for number, clause in enumerate(clauses):
        cases, why = matcher.cases(clause)
        asked = rows.iloc[np.concatenate([*(of_case[case] for case in cases), []]).astype(int)]
        own = _voided(clause, asked[asked["device"] >= 0], part)
        if own.empty:
            found.absent.append(clause)
            if len(asked) or not partial:
                how = why or next(iter(asked["message"]), "on no device")
                found.claims.append(_unmeasured(clause, Subject(model=part.model), how))
            continue
        due = devices[devices["source"].isin(asked["source"].unique())] if partial else devices
        gaps = list(_gaps(clause, own, due.drop_duplicates("uuid")))
        found.again += [own.index[0]] * any(gap.state is State.NOT_SHOWN for gap in gaps)
        ok = own[(own["status"] == "ok") & (own["void"] == "")]
        found.claims += [*_unable(clause, own), *gaps, *_other_work(clause, ok)]
        found.held.append(ok.index)
        timed.append(_slacks(clause, ok).assign(clause=number))
    if timed and len(slacks := pd.concat(timed).rename_axis("origin").reset_index()):
        _judge(found, part, clauses, slacks, rows, partial)
    return found


def _judge(
    found: Limits,
    part: Part,
    clauses: Sequence[Clause],
    slacks: pd.DataFrame,
    rows: pd.DataFrame,
    partial: bool,
) -> None:
    cells, alone = judge(slacks)
    cells = cells.assign(row=cells["row"].map(slacks["origin"]))
    sensed = slacks.groupby(["clause", "unit", "launch"])[["power_w", "clock_mhz"]].mean()
    cells = cells.assign(launch=cells["row"].map(rows["launch"]))
    cells = cells.join(sensed, on=["clause", "unit", "launch"])
    first = cells.drop_duplicates("unit")
    subjects = dict(
        zip(first["unit"], map(of_row, rows.loc[first["row"]].to_dict("records")), strict=True)
    )
    lags, errors = clock_lags(part, cells), slacks.groupby("clause")["rel_error"].max()
    for number, own in cells.assign(by_clock=is_by_clock(lags)).groupby("clause"):
        clause = clauses[int(str(number))]
        found.table.append(_summary(clause, own, errors[number]))
        for cell in own.to_dict("records"):
            found.claims.append(_rate_claim(clause, subjects[cell["unit"]], cell))
    found.again += list(cells.loc[cells["verdict"] == "inconclusive", "row"])
    for mean in part.means:
        if mean.of == "device" or not partial:
            claims = list(mean_claims(part, mean, cells, alone, subjects))
            found.claims += claims
            if any(claim.state is State.NOT_SHOWN for claim in claims):
                found.again += list(cells.drop_duplicates("clause")["row"])
    lags = lags.groupby("unit")[["lag", "clock"]].mean()
    found.by_clock = lags.loc[is_by_clock(lags), "lag"]


def _summary(clause: Clause, cells: pd.DataFrame, rel_error: float) -> dict[str, str]:
    usual, required = cells["slack"].median(), clause.limit.text()
    refuse_if_beaten(np.exp(usual), clause.place, required, f"the measured {_speed(clause, usual)}")
    return {
        "case": clause.text,
        "required": required,
        "lowest": _speed(clause, cells["slack"].min()),
        "median": _speed(clause, usual),
        "rel_error": error_text(rel_error),
        "met": f"{(cells['verdict'] == 'pass').sum():,} of {len(cells):,}",
    }


def _rate_claim(clause: Clause, subject: Subject, cell: Mapping[Any, Any]) -> Claim:
    evidence, verdict = _speed(clause, cell["slack"]), cell["verdict"]
    if cell["by_clock"] and clause.offer:
        clocks = f"{cell['clock_mhz']:.0f} MHz against the bid's {clause.offer.clock_mhz:.0f}"
        evidence += f"; a lower clock at the same power: {clocks}"
    ratio = float(np.exp(cell["slack"]))
    return _against(clause, KINDS[verdict], subject, State(verdict), evidence, ratio)


def _slim(rows: pd.DataFrame, roles: Roles) -> pd.DataFrame:
    kept = ["status", "message", "host", "device_name", "uuid", "model", "members", "source"]
    kept += ["member_count", "flop_count", "time_s", "rel_error", "power_w", "clock_mhz", "device"]
    blameless = rows["reason"].isin(NOT_ITS_FAULT)
    on_bus = work_of(rows)["work"].where(rows["member_count"] > 0)
    # A node that powers one device at a time has shown nothing.
    voids = {
        "only while shared": rows["shared"],
        "only while its neighbours rested": worked_apart(rows, ["host"]),
        "only in a launch that could not run it": blameless,
    }
    return rows[kept].assign(
        void=np.select(list(voids.values()), np.array([*voids], object), ""),
        blameless=blameless,
        unit=rows["members"].where(rows["member_count"] > 0, rows["uuid"]),
        launch=group_numbers(rows, ["source", "run"]),
        variant=group_numbers(rows, [*roles.regime, *roles.variant, "backend", "verify"]),
        world=has_value(rows, EXTRA + "group", "world"),
        byte_count=on_bus.fillna(rows["byte_count"]),
        fastest=fastest_logs(rows),
    )


def _voided(clause: Clause, rows: pd.DataFrame, part: Part) -> pd.DataFrame:
    """A collective over some hosts does not speak for the network of all."""
    if not clause.between_hosts:
        return rows
    few = rows["world"] & (rows["member_count"] < part.count)
    return rows.assign(void=rows["void"].mask(few, "only among some of the devices"))


def _unable(clause: Clause, rows: pd.DataFrame) -> Iterator[Claim]:
    """Those that failed the case, or that no implementation of a launch could run it on."""
    if (rows["status"] == "ok").all():
        return
    able = (rows["status"] == "ok").groupby([rows["launch"], rows["unit"]]).transform("any")
    unable = (rows["status"].isin(FAILED) | ~able) & ~rows["blameless"]
    for row in rows[unable].drop_duplicates("unit").to_dict("records"):
        evidence = ": ".join(filter(None, [row["status"], row["message"]]))
        yield _against(clause, "unable", of_row(row), State.REFUTED, evidence)


def _gaps(clause: Clause, rows: pd.DataFrame, devices: pd.DataFrame) -> Iterator[Claim]:
    """The devices and groups that have no row of the case that counts."""
    void = (rows["void"] != "") & ((rows["status"] == "ok") | rows["blameless"])
    if not void.any() and devices["uuid"].isin(rows["uuid"].unique()).all():
        return
    why, counted = rows[void].groupby("uuid")["void"].first(), rows[~void]
    groups = counted["members"].unique()
    if any(text.endswith("...") for text in groups) and rows["member_count"].max() >= len(devices):
        return
    members = {member for text in groups for member in members_of(text)}
    covered = devices["uuid"].isin(counted["uuid"].unique()) | as_members(devices).isin(members)
    for device in devices[~covered].to_dict("records"):
        how = why.get(device["uuid"], next(iter(why), "no row") if counted.empty else "no row")
        yield _unmeasured(clause, of_device(device), how)
    lost = void & (rows["member_count"] > 0) & ~rows["members"].isin(groups)
    for row in rows[lost & bool(covered.all())].drop_duplicates("unit").to_dict("records"):
        yield _unmeasured(clause, of_row(row), row["void"])


def _work(clause: Clause, rows: pd.DataFrame) -> pd.Series:
    """Of one call, in what the clause's rate counts."""
    work = rows["byte_count" if clause.limit.unit == "B/s" else "flop_count"]
    if len(work) and not (work > 0).any():
        raise InputError(f"{clause.place}: {clause.op} has no rate in {clause.limit.unit}")
    return work


def _other_work(clause: Clause, rows: pd.DataFrame) -> Iterator[Claim]:
    if clause.work:
        work = _work(clause, rows)
        for amount in work[~np.isclose(work, clause.work.value, rtol=WORK_ROUNDING)].unique()[:1]:
            texts = clause.work.text(), Quantity(amount, clause.work.unit).text()
            yield Claim("work", Subject(), texts[0], State.REFUTED, texts[1], cases=(clause.text,))


def _slacks(clause: Clause, rows: pd.DataFrame) -> pd.DataFrame:
    limit = clause.limit
    longest = np.log(
        limit.value if limit.unit == "s" else _work(clause, rows).clip(1) / limit.value
    )
    slack, best = longest - np.log(rows["time_s"]), longest - rows["fastest"]
    kept = ["unit", "variant", "launch", "rel_error", "power_w", "clock_mhz"]
    return rows[kept].assign(slack=slack, best=best)


def _speed(clause: Clause, slack: float) -> str:
    limit = clause.limit
    return Quantity(limit.value * np.exp(-slack if limit.unit == "s" else slack), limit.unit).text(
        limit
    )


def _against(
    clause: Clause, kind: str, subject: Subject, state: State, evidence: str, ratio: float = np.nan
) -> Claim:
    required = clause.limit.text()
    return Claim(kind, subject, required, state, evidence, cases=(clause.text,), ratio=ratio)


def _unmeasured(clause: Clause, subject: Subject, how: str) -> Claim:
    return _against(clause, "unmeasured", subject, State.NOT_SHOWN, how)
