"""Holds every device and group of a delivery to a contract."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ...results.caveats import failures, remarks, software_of
from ...results.errors import InputError, listing
from ...results.members import as_members, host_of, members_of
from ...results.reader import Results
from ...results.rerun import rerun_command
from ...results.schema import FAILED, group_numbers
from ...results.sensors import COUNTERS, read_sensors
from ...results.wording import count, error_text, work_of
from ...stats.estimators import fastest_logs
from ..audit.launches import mixed_launches, plugins, replaced_failures, worked_apart
from ..audit.numbers import false_numbers
from ..contract.cases import Matcher
from ..contract.draft import file_hash
from ..contract.reader import Clause, Contract
from ..contract.units import Quantity
from ..outliers.blame import blamed, pair_rows
from ..outliers.findings import Finding, about_device, about_row, fleet_rows
from ..outliers.health import ailments
from .inventory import Shortfall, in_scope, inventory
from .rates import judge

SAG = 0.05
WORK_ROUNDING = 0.005


class Acceptance:
    def __init__(self, contract: Contract, results: Results, without: Sequence[str]) -> None:
        self.contract, self.without = contract, without
        self.hashes = {path: file_hash(path) for path in (contract.path, *results.paths)}
        self.results = results = _counted(results, without)
        self.devices = in_scope(contract, results.devices)
        self.warnings = list(self._warnings())
        self.limits: list[dict[str, str]] = []  # for the record: each one, and how the fleet did
        self._again: list[int] = []  # rows whose cases would settle something
        self._errors: dict[int, float] = {}  # the largest rel_error under each clause
        self._unmeasured: list[Clause] = []
        found = [*inventory(contract, self.devices), *self._integrity(), *self._health()]
        found = _unexplained([*found, *self._rates()])
        self.shortfalls = sorted(found, key=lambda one: one.verdict != "fail")

    @property
    def verdict(self) -> str:
        return self.shortfalls[0].verdict if self.shortfalls else "pass"

    def _warnings(self) -> Iterator[str]:
        results = self.results
        yield from map(str, (*replaced_failures(results), *mixed_launches(results)))
        yield from remarks(
            results, results.rows.assign(side=results.rows["source"]), results.labels
        )
        yield from failures(results.rows)
        for path in results.paths:
            if self.hashes[path] == self.contract.bid.get("sha256"):
                yield f"{path} is the bid itself, not a test of what was delivered"

    def _integrity(self) -> Iterator[Shortfall]:
        results = self.results
        for flaw in false_numbers(results, samples=True):
            yield Shortfall("fail", "numbers", measured=str(flaw))
        for digest, name in plugins(results.runs):
            if digest not in self.contract.plugins:
                yield Shortfall("fail", "plugin", measured=f"{name}, SHA-256 {digest}")

    def _health(self) -> Iterator[Shortfall]:
        results, rows = self.results, fleet_rows(self.results)
        sensors, unread = read_sensors(results), set(self.devices["uuid"])
        if sensors is not None:
            read = sensors.rises.dropna(subset=COUNTERS, how="all")
            unread -= set(self.devices.merge(read)["uuid"])
        if unread:
            self.warnings.append(
                f"error counters were not checked on {count(len(unread), 'device')}, "
                "for which none were recorded"
            )
        found = list(ailments(results, rows, sensors, SAG, self.contract.max_errors))
        for one in blamed(found, pair_rows(rows), results.devices):
            yield _at(one, Shortfall("fail", one.kind, measured=one.what))

    def _rates(self) -> Iterator[Shortfall]:
        devices = self.devices[self.devices["agreed"]]
        rows = self.results.rows
        rows = rows[rows["uuid"].isin(devices["uuid"].unique())]
        if rows.empty:
            return
        matcher = Matcher(self.contract, rows, self.results.roles)
        rows = _slim(rows)
        of_case, timed, software = rows.groupby(matcher.case).indices, [], set()
        for number, clause in enumerate(self.contract.clauses):
            cases, why = matcher.cases(clause)
            if cases.empty:
                self._unmeasured.append(clause)
                yield _unmeasured(clause, why or "on no device")
                continue
            own = rows.iloc[np.concatenate([of_case[case] for case in cases])]
            yield from self._gaps(clause, own, devices.drop_duplicates("uuid"))
            ok = own[(own["status"] == "ok") & (own["void"] == "")]
            yield from _other_work(clause, ok)
            timed.append(_slacks(clause, ok).assign(clause=number))
            software.update(software_of(ok))
            self._errors[number] = ok["rel_error"].max()
        bid = self.contract.bid.get("software", "").split()
        if bid and (other := sorted(software - set(bid))):
            self.warnings.append(f"the delivery used other software than the bid: {listing(other)}")
        if timed and len(slacks := pd.concat(timed).rename_axis("origin").reset_index()):
            cells = judge(slacks)
            cells["row"] = cells["row"].map(slacks["origin"])
            yield from self._verdicts(cells, rows)

    def _gaps(
        self, clause: Clause, rows: pd.DataFrame, devices: pd.DataFrame
    ) -> Iterator[Shortfall]:
        """The devices and groups that failed the case, or have no row of it that counts."""
        ok = rows["status"] == "ok"
        able = rows["unit"].isin(rows.loc[ok, "unit"].unique())
        for _, row in rows[rows["status"].isin(FAILED) | ~able].drop_duplicates("unit").iterrows():
            measured = ": ".join(filter(None, [row["status"], row["message"]]))
            yield _at(about_row("", row, ""), _against(clause, "fail", "unable", measured))
        void = rows[ok & (rows["void"] != "")].groupby("uuid")["void"].first()
        rows = rows[~ok | (rows["void"] == "")]
        if rows["members"].str.endswith("...").any() and rows["member_count"].max() >= len(devices):
            return
        members = {member for text in rows["members"].unique() for member in members_of(text)}
        covered = devices["uuid"].isin(rows["uuid"].unique())
        covered |= as_members(devices).isin(members)
        self._again += list(ok.index[:1]) if not covered.all() else []
        for device in devices[~covered].to_dict("records"):
            how = void.get(device["uuid"], "no row")
            yield _at(about_device("", device, ""), _unmeasured(clause, how))

    def _verdicts(self, cells: pd.DataFrame, rows: pd.DataFrame) -> Iterator[Shortfall]:
        for number, own in cells.groupby("clause"):
            clause = self.contract.clauses[int(str(number))]
            spread = {"lowest": own["slack"].min(), "median": own["slack"].median()}
            self.limits.append(
                {"case": clause.text, "required": clause.limit.text()}
                | {name: _speed(clause, slack) for name, slack in spread.items()}
                | {"rel_error": error_text(self._errors[int(str(number))])}
                | {"met": f"{(own['verdict'] == 'pass').sum():,} of {len(own):,}"}
            )
            short = own[own["verdict"] != "pass"]
            self._again += list(short.loc[short["verdict"] != "fail", "row"])
            places = rows.loc[short["row"]].to_dict("records")
            for place, slack, verdict in zip(places, short["slack"], short["verdict"], strict=True):
                kind = "slow" if verdict == "fail" else "near"
                found = _against(clause, verdict, kind, _speed(clause, slack))
                yield _at(about_row("", place, ""), replace(found, ratio=float(np.exp(slack))))

    def commands(self) -> Iterator[str]:
        """That measure just what is inconclusive again."""
        results = self.results
        rows = results.rows.loc[self._again, ["source", "backend", "problem_id"]].drop_duplicates()
        rows = rows.drop_duplicates(["backend", "problem_id"])
        outputs = (Path(f"again{number}.h5") for number in range(len(results.paths), 10**6))
        for (source, backend), own in rows.groupby(["source", "backend"])["problem_id"]:
            added = ["--mode=replicate", "repeats=9", f"--only=backend={backend}"]
            yield rerun_command(results, int(str(source)), list(own), added, next(outputs))
        for clause in self._unmeasured:
            words = {
                name: text for name, (text, _) in self.contract.settings.items()
            } | clause.words
            words |= {
                "op": clause.op,
                "dtype": clause.dtype,
                "backend": self.devices["backend"].iloc[0],
            }
            keys = [f"{n}={v}" for n, v in words.items() if n not in ("members", "hosts")]
            yield shlex.join(
                ["ksweep", "run", *keys, "repeats=3", "--mode=replicate", "-o", str(next(outputs))]
            )


def _unexplained(found: list[Shortfall]) -> list[Shortfall]:
    """Less the groups that could not run for a member that is named already."""
    named = {one.device or one.host for one in found if one.kind == "common_member"}

    def is_explained(one: Shortfall) -> bool:
        members = members_of(one.device) if one.kind == "unable" and not one.uuid else []
        return bool(named & {*members, *map(host_of, members)})

    return [one for one in found if not is_explained(one)]


def _counted(results: Results, without: Sequence[str]) -> Results:
    """Less the devices that were taken out, and rows that another of the files has too."""
    rows, devices, attempts = results.rows, results.devices, results.attempts
    if unknown := [uuid for uuid in without if uuid not in devices["uuid"].to_numpy()]:
        raise InputError(f"--without: no device has the UUID {listing(unknown)}")
    gone = rows["uuid"].isin(without)
    out = devices[devices["uuid"].isin(without)]
    for source, member in zip(out["source"], as_members(out), strict=True):
        groups = [text for text in rows["members"].unique() if member in members_of(text)]
        gone |= (rows["source"] == source) & rows["members"].isin(groups)
    if len(results.paths) > 1:
        same = group_numbers(
            rows, ["uuid", "members", "case_id", "problem_id", "repeat", "started", "time_s"]
        )
        gone |= rows["source"] != rows["source"].groupby(same).transform("min")
    return replace(
        results,
        rows=rows[~gone] if gone.any() else rows,
        attempts=attempts[~attempts["uuid"].isin(without)],
        devices=devices[~devices["uuid"].isin(without)],
    )


def _slim(rows: pd.DataFrame) -> pd.DataFrame:
    kept = ["status", "message", "host", "device_name", "uuid", "model", "members"]
    kept += ["member_count", "flop_count", "byte_count", "time_s", "backend", "impl", "rel_error"]
    on_bus = work_of(rows)["work"].where(rows["member_count"] > 0)
    # A node that powers one device at a time has shown nothing.
    apart = worked_apart(rows, ["host"])
    return rows[kept].assign(
        void=np.select(
            [rows["shared"], apart], ["only while shared", "only while its neighbours rested"], ""
        ),
        unit=rows["members"].where(rows["member_count"] > 0, rows["uuid"]),
        variant=group_numbers(rows, ["backend", "impl", "threads", "verify"]),
        byte_count=on_bus.fillna(rows["byte_count"]),
        fastest=fastest_logs(rows),
    )


def _work(clause: Clause, rows: pd.DataFrame) -> pd.Series:
    """Of one call, in what the clause's rate counts."""
    work = rows["byte_count" if clause.limit.unit == "B/s" else "flop_count"]
    if len(work) and not (work > 0).any():
        raise InputError(f"{clause.place}: {clause.op} has no rate in {clause.limit.unit}")
    return work


def _other_work(clause: Clause, rows: pd.DataFrame) -> Iterator[Shortfall]:
    if clause.work:
        work = _work(clause, rows)
        for amount in work[~np.isclose(work, clause.work.value, rtol=WORK_ROUNDING)].unique()[:1]:
            measured = Quantity(amount, clause.work.unit).text()
            yield Shortfall(
                "fail", "work", case=clause.text, required=clause.work.text(), measured=measured
            )


def _slacks(clause: Clause, rows: pd.DataFrame) -> pd.DataFrame:
    limit = clause.limit
    longest = np.log(
        limit.value if limit.unit == "s" else _work(clause, rows).clip(1) / limit.value
    )
    slack, best = longest - np.log(rows["time_s"]), longest - rows["fastest"]
    return rows[["unit", "variant"]].assign(slack=slack, best=best)


def _speed(clause: Clause, slack: float) -> str:
    limit = clause.limit
    return Quantity(limit.value * np.exp(-slack if limit.unit == "s" else slack), limit.unit).text(
        limit
    )


def _against(clause: Clause, verdict: str, kind: str, measured: str) -> Shortfall:
    return Shortfall(
        verdict, kind, case=clause.text, required=clause.limit.text(), measured=measured
    )


def _unmeasured(clause: Clause, how: str) -> Shortfall:
    return _against(clause, "inconclusive", "unmeasured", how)


def _at(place: Finding, shortfall: Shortfall) -> Shortfall:
    return replace(shortfall, host=place.host, device=place.device, uuid=place.uuid)
