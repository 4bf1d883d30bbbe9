"""Whether each unit is as fast as others of its kind, and is set up like them."""

from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd

from ...results.errors import listing
from ...results.wording import count
from ...stats.lags import MIN_UNITS, Fleet, Lag
from ..verdict import State
from .checklist import Checklist
from .evidence import Evidence
from .links import is_topology, pair_rows, shared_faults
from .steadiness import by_launch_too


def check_devices(
    checklist: Checklist, evidence: Evidence, threshold: float, limited: Collection[int] = ()
) -> None:
    """Leaves out the `limited` rows, whose speed a contract judges."""
    rows = evidence.rows
    rows = rows[(rows["member_count"] < 0) & (rows["device"] >= 0) & rows["works"]]
    if len(evidence.results.paths) == 1:
        rows = rows[rows["mode"] == "replicate"]
    for model, own in rows[~rows["replaced"] & ~rows["origin"].isin(limited)].groupby("model"):
        _check_fleet(checklist, str(model), "device", own, threshold)


def check_links(checklist: Checklist, evidence: Evidence, threshold: float) -> None:
    rows = evidence.rows[evidence.rows["device"] >= 0]
    nodes = rows[(rows["group"] == "node") & (rows["member_count"] > 1)]
    for model, own in nodes.groupby("model"):
        _check_fleet(checklist, f"{model} collectives", "node", own, threshold)
    pairs = pair_rows(rows)
    for (backend, between_hosts), own in pairs.groupby(["backend", "between_hosts"]):
        where = f"{backend} pairs {'between hosts' if between_hosts else 'within a host'}"
        _check_fleet(checklist, where, "pair", own, threshold)
    hosts = evidence.devices["host"].nunique()
    if not pairs["between_hosts"].any() and hosts > 1:
        checklist.not_covered.append("each link between hosts, which the sweep `links` measures")
    elif hosts == 2:
        checklist.not_covered.append("the links between the two hosts against any others")


def _check_fleet(
    checklist: Checklist, name: str, noun: str, rows: pd.DataFrame, threshold: float
) -> None:
    kind, ok = "slow_pair" if noun == "pair" else "slow", rows[rows["status"] == "ok"]
    ok = ok[ok.groupby("case")["unit"].transform("nunique") >= MIN_UNITS]
    if ok.empty:
        checklist.warnings.append(f"{name}: speeds not checked; that takes {MIN_UNITS} {noun}s")
        checklist.not_covered.append(f"{name} against peers, in speed")
        return
    units, cases = count(rows["unit"].nunique(), noun), count(ok["case"].nunique(), "case")
    checklist.checked.append(f"{name}: {units}, {cases}")
    checklist.show(kind, ok["unit"].unique())
    ok = ok.assign(varies=ok["on_bus"] | ok["throttle"].str.contains("power_cap"))
    for number, view in enumerate(by_launch_too(ok)):
        fleet = _fleet(view.assign(unit=view["series"]), noun, threshold)
        _record(checklist, kind, view, fleet.lags(), of_launches=number > 0)
        if not number:
            _name_limits(checklist, name, fleet, threshold)


def _fleet(rows: pd.DataFrame, noun: str, threshold: float) -> Fleet:
    if noun != "pair":
        return Fleet(rows, threshold, noisy=noun != "device")
    pairs = list(rows["unit"].unique())
    return Fleet(rows, threshold, shared_faults(pairs), lambda fast: is_topology(fast, pairs), True)


def _name_limits(checklist: Checklist, name: str, fleet: Fleet, threshold: float) -> None:
    if fleet.has_tiers:
        checklist.not_covered.append(f"the slower tier of {name}, which may be built so")
    if fleet.least_lag > 2 * threshold:
        what = f"a lag under {fleet.least_lag:.0%} in one case of {name}, which noise hides"
        checklist.not_covered.append(what)


def _record(
    checklist: Checklist, kind: str, rows: pd.DataFrame, lags: Iterable[Lag], of_launches: bool
) -> None:
    """A single launch only adds refutations, of units that have none: those of the worst."""
    units = dict(zip(rows["series"], rows["unit"], strict=True))
    cases = rows.drop_duplicates("case").set_index("case")[["text", "title", "op"]].to_dict("index")
    cells = rows[["series", "case"]].drop_duplicates(keep=False)
    once = set(cells.itertuples(index=False, name=None))
    if of_launches:
        lags = [lag for lag in lags if lag.sure and not checklist.is_refuted(units[lag.unit], kind)]
        worst = {units[lag.unit]: lag.unit for lag in sorted(lags, key=lambda lag: lag.excess)}
        lags = [lag for lag in lags if lag.unit in worst.values()]
    for lag in lags:
        first, number = cases[lag.cases[0]], len(lag.cases)
        what = f"all {number}" if lag.scope == "all" else f"{number} {first['op']}"
        what = f"typical of {what} cases" if number > 1 else first["title"]
        if number == 1 and (lag.unit, lag.cases[0]) in once:
            what += " (measured once)"
        elif of_launches:
            what += " (in one launch)"
        state = State.REFUTED if lag.sure else State.NOT_SHOWN
        texts = (cases[case]["text"] for case in lag.cases)
        checklist.record(kind, units[lag.unit], state, what, texts, slowdown=lag.excess)


def check_setup(checklist: Checklist, evidence: Evidence) -> None:
    """Another firmware only warns. A device without ECC fails, however many there are."""
    for _, devices in evidence.devices.groupby("model"):
        for column, noun in ("firmware", "firmware"), ("ecc", "ECC"):
            known = devices[devices[column] != ""].drop_duplicates(["unit", column])
            checklist.show("firmware", known["unit"])
            tally = known[column].value_counts()
            usual = "on" if column == "ecc" and "on" in tally else next(iter(tally.index), "")
            for unit, value in known.loc[known[column] != usual, ["unit", column]].to_numpy():
                what = f"{noun} {value}, where {tally[usual]:,} have {usual}"
                checklist.record("firmware", unit, State.REFUTED, what, advisory=column != "ecc")


def check_models(checklist: Checklist, evidence: Evidence) -> None:
    """A model must not be the lesser on its host, or too rare to have a fleet."""
    devices, sweeps = evidence.devices.drop_duplicates(["source", "unit"]), evidence.sweeps
    if len(evidence.results.paths) == 1 and not sweeps["replicated"].any():
        return
    odd = pd.Series(False, devices.index)
    # Of two that share a host evenly, the lesser is the rarer in the fleet.
    share = devices.groupby("model")["unit"].transform("size") / (len(devices) + 1)
    for place, enough in (["source", "host", "backend"], np.inf), (["backend"], MIN_UNITS):
        alike = devices.groupby([*place, "model"])["unit"].transform("size") + share
        most = alike.groupby([devices[name] for name in place]).transform("max")
        odd |= (alike < most) & (alike < enough)
    checklist.show("odd_model", devices["unit"])
    usual = devices[~odd].groupby("backend")["model"].unique().map(listing)
    for device in devices[odd].drop_duplicates("unit").to_dict("records"):
        what = f"is {device['model']}, among {usual.get(device['backend'], 'other models')}"
        checklist.record("odd_model", device["unit"], State.REFUTED, what)
