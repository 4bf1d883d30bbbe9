"""Sorts rows into fleets, and gathers what is wrong in each."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import pandas as pd

from ...results.caveats import failures
from ...results.errors import InputError, listing
from ...results.members import host_count
from ...results.reader import Results
from ...results.rerun import more_repeats
from ...results.sensors import read_sensors
from ...results.wording import count
from ...stats.lags import MIN_UNITS, Fleet, Lag
from .blame import blamed, pair_rows, shared_fates
from .findings import Finding, about_device, about_row, devices_of, fleet_rows
from .health import MIN_REPEATS_FOR_SAG, ailments


@dataclass
class Survey:
    threshold: float
    checked: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    uncertain: list[Finding] = field(default_factory=list)  # lags that noise may explain
    commands: list[str] = field(default_factory=list)  # that would settle those

    @property
    def verdict(self) -> str:
        return "fail" if self.findings else "inconclusive" if self.uncertain else "pass"


def survey(results: Results, threshold: float) -> Survey:
    rows, found = fleet_rows(results), Survey(threshold)
    alone = rows[rows["member_count"] < 0]
    fleets = alone[alone["mode"] == "replicate"] if len(results.paths) == 1 else alone
    for model, fleet in fleets.groupby("model"):
        _check_units(found, str(model), "device", "slow", fleet)
        found.findings += _incomplete(results, fleet)
    found.findings += _odd_models(devices_of(results, fleets))
    nodes = rows[(rows["group"] == "node") & (rows["member_count"] > 1)]
    for model, fleet in nodes.groupby("model"):
        _check_units(found, f"{model} collectives", "node", "slow", fleet)
    pairs = pair_rows(rows)
    hosts = pairs["unit"].map({pair: host_count(pair) for pair in pairs["unit"].unique()})
    for (backend, number), links in pairs.groupby(["backend", hosts]):
        where = f"{backend} pairs {'within a host' if number == 1 else 'between hosts'}"
        _check_units(found, where, "pair", "slow_pair", links)
    found.findings += ailments(results, rows, read_sensors(results), threshold, {})
    found.findings = blamed(found.findings, pairs, results.devices)
    _conclude(found, results, rows)
    return found


def _conclude(found: Survey, results: Results, rows: pd.DataFrame) -> None:
    if not found.checked and (rows.groupby(["unit", "case"]).size() >= MIN_REPEATS_FOR_SAG).any():
        found.checked.append(f"the health of {count(rows['uuid'].nunique(), 'device')} over time")
    if not found.checked and not found.findings:
        raise InputError(
            f"nothing to check: no case was measured on {MIN_UNITS} or more devices of one model, "
            "or pairs of them; run with --mode replicate, or on fewer devices with "
            f"repeats={MIN_REPEATS_FOR_SAG} or as many passes"
        )
    if rows["shared"].any():
        found.warnings.append("some ranks shared a device, which slows them")
    found.warnings += failures(rows)
    named = {(finding.host, finding.device) for finding in found.findings}
    found.uncertain = [one for one in found.uncertain if (one.host, one.device) not in named]
    if found.verdict == "inconclusive":
        cases = {case for finding in found.uncertain for case in finding.cases}
        found.commands = more_repeats(results, rows[rows["text"].isin(cases)])


def _check_units(found: Survey, name: str, noun: str, kind: str, rows: pd.DataFrame) -> None:
    ok = rows[rows["status"] == "ok"]
    ok = ok[ok.groupby("case")["unit"].transform("nunique") >= MIN_UNITS]
    if ok.empty:
        found.warnings.append(f"{name}: speeds not checked; that takes {MIN_UNITS} {noun}s")
        return
    units, cases = count(rows["unit"].nunique(), noun), count(ok["case"].nunique(), "case")
    found.checked.append(f"{name}: {units}, {cases}")
    fates = shared_fates(list(ok["unit"].unique())) if noun == "pair" else []
    of_unit = ok.groupby("unit").indices
    for lag in Fleet(ok, fates).find(found.threshold):
        finding = _lagging(kind, ok.iloc[of_unit[lag.unit]], lag)
        (found.findings if lag.sure else found.uncertain).append(finding)


def _lagging(kind: str, rows: pd.DataFrame, lag: Lag) -> Finding:
    own = rows[rows["case"].isin(lag.cases)]
    cases, first = list(own["text"].unique()), own.iloc[0]
    what = (
        f"typical of all {len(cases)}"
        if lag.scope == "all"
        else f"typical of {len(cases)} {first['op']}"
    )
    one = first["title"] + (" (measured once)" if len(own) == 1 else "")
    return about_row(kind, first, f"{what} cases" if len(cases) > 1 else one, cases, lag.excess)


def _incomplete(results: Results, rows: pd.DataFrame) -> Iterator[Finding]:
    """Devices that lack cases of their fleet. Under `spread`, those of one file share them out."""
    sole = rows.groupby("source")["unit"].transform("nunique") == 1
    rows = rows[(rows["mode"] == "replicate") | sole]
    ran = rows.drop_duplicates(["unit", "case"])
    cases = ran.drop_duplicates("case")
    for _, own in ran[ran.groupby("unit")["case"].transform("size") < len(cases)].groupby("unit"):
        absent = cases[~cases["case"].isin(own["case"])]
        what = f"lacks {len(absent)} of {len(cases)} cases: {listing(absent['title'], 1)}"
        yield about_row("incomplete", own.iloc[0], what, list(absent["text"]))
    replicated = rows.loc[rows["mode"] == "replicate", ["source", "model"]].drop_duplicates()
    idle = results.devices[~results.devices["measured"]].merge(replicated)
    for device in idle.drop_duplicates(["host", "uuid"]).to_dict("records"):
        yield about_device("incomplete", device, "has no row at all")


def _odd_models(devices: pd.DataFrame) -> Iterator[Finding]:
    """Devices of a model that is the lesser on their host, or too rare to have a fleet."""
    devices = devices.drop_duplicates(["source", "host", "uuid"])
    odd = pd.Series(False, devices.index)
    for place, enough in (["source", "host", "backend"], len(devices)), (["backend"], MIN_UNITS):
        alike = devices.groupby([*place, "model"])["uuid"].transform("size")
        most = alike.groupby([devices[name] for name in place]).transform("max")
        odd |= (alike < most) & (alike < enough)
    usual = devices[~odd].groupby("backend")["model"].unique().map(listing)
    for device in devices[odd].to_dict("records"):
        what = f"is {device['model']}, among {usual.get(device['backend'], 'other models')}"
        yield about_device("odd_model", device, what)
