"""Sorts rows into fleets, and gathers what is wrong in each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ..conditions import select
from ..errors import InputError, listing
from ..reader import Results
from ..schema import EXTRA, FAILED, TASK, VARIANT, group_numbers
from ..wording import case_texts, count
from .lags import MIN_UNITS, Fleet, Lag
from .links import culprits, host_of, members_of, shared_fates


@dataclass(frozen=True)
class Finding:
    kind: str  # slow, failed, slow_pair or common_member
    host: str
    device: str
    uuid: str
    model: str
    slowdown: float
    what: str
    cases: list[str]


@dataclass
class Survey:
    threshold: float
    checked: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def survey(results: Results, only: Sequence[str], threshold: float) -> Survey:
    rows = select(results.rows, only)
    rows = rows[rows["device"] >= 0]
    rows = rows.assign(case=group_numbers(rows, ["backend", *TASK, *VARIANT]))
    cases = rows.drop_duplicates("case").set_index("case")
    rows["text"] = rows["case"].map(case_texts(cases, [*TASK[2:], *VARIANT]))
    found = Survey(threshold)
    alone = rows[rows["member_count"] < 0]
    if len(results.paths) == 1:
        alone = alone[alone["mode"] == "replicate"]
    for model, fleet in alone.groupby("model"):
        _check_units(
            found, str(model), "device", fleet.assign(unit=fleet["host"] + " " + fleet["uuid"])
        )
    group = rows.get(EXTRA + "group", pd.Series(index=rows.index))
    rows["unit"] = rows["members"]
    for model, fleet in rows[group.isin(["node"]) & (rows["member_count"] > 1)].groupby("model"):
        _check_units(found, f"{model} collectives", "node", fleet)
    for backend, fleet in rows[group.isin(["pairs"]) & (rows["member_count"] == 2)].groupby(
        "backend"
    ):
        _check_pairs(found, str(backend), fleet)
    if not found.checked and not found.findings:
        raise InputError(
            f"nothing to check: no case was measured on {MIN_UNITS} or more devices of one model, "
            "or pairs of them; run with --mode replicate"
        )
    if rows["shared"].any():
        found.warnings.append("some ranks shared a device, which slows them")
    if failed := int(rows["status"].isin(FAILED).sum()):
        found.warnings.append(f"{count(failed, 'row')} failed; `ksweep show` gives the reasons")
    return found


def _comparable(rows: pd.DataFrame) -> pd.DataFrame:
    ok = rows[rows["status"] == "ok"]
    return ok[ok.groupby("case")["unit"].transform("nunique") >= MIN_UNITS]


def _check_units(found: Survey, model: str, noun: str, rows: pd.DataFrame) -> None:
    ok = _comparable(rows)
    found.findings += _failures(rows)
    if ok.empty:
        found.warnings.append(f"{model}: speeds not checked; that takes {MIN_UNITS} {noun}s")
        return
    cases = ok["case"].unique()
    found.checked.append(f"{model}: {rows['unit'].nunique()} {noun}s, {count(len(cases), 'case')}")
    coverage = rows[rows["case"].isin(cases)].groupby("device_name")["case"].nunique()
    if len(partial := coverage.index[coverage < len(cases)]):
        found.warnings.append(f"{model}: not every case was run on {listing(partial)}")
    found.findings += [_finding("slow", ok, lag) for lag in Fleet(ok).find(found.threshold)]


def _check_pairs(found: Survey, backend: str, rows: pd.DataFrame) -> None:
    found.findings += _failures(rows)
    hosts = {pair: len(set(map(host_of, members_of(pair)))) for pair in rows["unit"].unique()}
    for host_count, links in rows.groupby(rows["unit"].map(hosts)):
        where = f"{backend} pairs {'within a host' if host_count == 1 else 'between hosts'}"
        ok = _comparable(links)
        if ok.empty:
            found.warnings.append(f"{where}: speeds not checked; that takes {MIN_UNITS} pairs")
            continue
        pairs = list(ok["unit"].unique())
        found.checked.append(f"{where}: {len(pairs)} pairs, {count(ok['case'].nunique(), 'case')}")
        lags = list(Fleet(ok, shared_fates(pairs)).find(found.threshold))
        for name, explained in culprits({lag.unit for lag in lags}, pairs):
            found.findings.append(
                _common_member(name, [x for x in lags if x.unit in explained], ok)
            )
            lags = [lag for lag in lags if lag.unit not in explained]
        found.findings += [_finding("slow_pair", ok, lag) for lag in lags]


def _place(row: pd.Series) -> tuple[str, str, str, str]:
    if row["member_count"] < 0:
        return row["host"], row["device_name"].rpartition(" ")[2], row["uuid"], row["model"]
    hosts = dict.fromkeys(map(host_of, members_of(row["members"])))
    return ",".join(hosts), row["members"], "", row["model"]


def _finding(kind: str, rows: pd.DataFrame, lag: Lag) -> Finding:
    own = rows[(rows["unit"] == lag.unit) & rows["case"].isin(lag.cases)]
    cases = list(own["text"].unique())
    what = (
        {
            "all": f"typical of all {len(cases)} cases",
            "op": f"typical of {len(cases)} {own['op'].iloc[0]} cases",
        }.get(lag.scope)
        if len(cases) > 1
        else None
    )
    what = what or cases[0] + (" (measured once)" if len(own) == 1 else "")
    return Finding(kind, *_place(own.iloc[0]), lag.excess, what, cases)


def _common_member(name: str, lags: list[Lag], rows: pd.DataFrame) -> Finding:
    pairs = sorted({lag.unit for lag in lags})
    cases = rows.loc[rows["case"].isin([case for lag in lags for case in lag.cases]), "text"]
    return Finding(
        kind="common_member",
        host=host_of(name) or name,
        device=name if host_of(name) else "",
        uuid="",
        model=rows["model"].iloc[0],
        slowdown=float(np.median([lag.excess for lag in lags])),
        what=f"in {len(pairs)} slow pairs: {listing([f'[{pair}]' for pair in pairs], 3)}",
        cases=list(cases.unique()),
    )


def _failures(rows: pd.DataFrame) -> Iterator[Finding]:
    """Units that could not do what another of their fleet did."""
    ok = rows["status"] == "ok"
    succeeded = rows["case"].map(rows[ok].groupby("case")["unit"].nunique()).fillna(0)
    by_others = succeeded > ok.groupby([rows["case"], rows["unit"]]).transform("any")
    for (_, status), own in rows[~ok & by_others].groupby(["unit", "status"]):
        cases = list(own["text"].unique())
        what = f"{status} in {count(len(cases), 'case')}: {listing(cases, 1)}"
        yield Finding("failed", *_place(own.iloc[0]), np.nan, what, cases)
