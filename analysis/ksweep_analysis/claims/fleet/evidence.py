"""What the files hold about each unit: a device, or a group of them that ran a collective."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from ...results.counters import COUNTERS, STATES, read_minutes
from ...results.errors import InputError, listing, suggestion
from ...results.members import as_members, host_count, members_of
from ...results.reader import Results
from ...results.schema import EXTRA, LAUNCH, group_numbers, has_value
from ...results.wording import case_texts
from ...stats.estimators import at_equal_work

USED = [
    *("source", "run", "device", "host", "uuid", "model", "backend", "mode", "members"),
    *("member_count", "shared", "op", "problem_id", "repeat", "status", "reason", "message"),
    *("started", "wall_s", "timeout_s", "time_s", "ci_low_s", "min_s", "sample_count"),
    *("byte_count", "mismatches", "digest", "throttle", "verify"),
    *("at_fault", "throttled", "case_id"),
]
PARAMETERS = ["group", "direction", "us"]


@dataclass(frozen=True)
class Evidence:
    """`rows`, `devices` and `minutes` have `unit`. A `launch` numbers the launches by time.

    `rows` include the failed ones that were `replaced`. Their `case` is the same in every repeat;
    `text` names it in full and `title` briefly. Each `works`, but for an empty `wait`, which times
    the host. `sweeps` is what each file was asked to run, and stays when evidence is left out.
    """

    results: Results
    rows: pd.DataFrame
    minutes: pd.DataFrame
    sweeps: pd.DataFrame

    @cached_property
    def devices(self) -> pd.DataFrame:
        """The lines of /devices that were measured, or were given the same work and left no row."""
        devices, placed = self.results.devices, self.rows[self.rows["device"] >= 0]
        groups = placed.loc[placed["member_count"] > 0, ["backend", "members"]].drop_duplicates()
        busy = devices["unit"].isin(placed["unit"].unique()) | _in_groups(devices, groups)
        replicated = self.sweeps.loc[self.sweeps["replicated"], ["source", "model"]]
        asked = _keys(devices, ["source", "model"]).isin(_keys(replicated, ["source", "model"]))
        return devices[busy | (asked & ~devices["measured"])]

    def named(self, names: Sequence[str], flag: str, columns: list[str]) -> set[str]:
        """The devices that have one of `names` in one of `columns`."""
        devices = self.results.devices
        known = set(devices[columns].to_numpy().ravel())
        if unknown := [name for name in names if name not in known]:
            what = " or ".join(columns).replace("uuid", "UUID")
            hint = suggestion(unknown[0], known, 0.8)
            raise InputError(f"{flag}: no device has the {what} {listing(unknown)}{hint}")
        return set(devices.loc[devices[columns].isin(names).any(axis="columns"), "unit"])

    def launches_of(self, units: Collection[str]) -> list[int]:
        """Those in which some devices took part, alone or in a group, in order."""
        return sorted(self.rows.loc[self._involving(units), "launch"].unique())

    def without(self, units: Collection[str]) -> "Evidence":
        """As if these devices had never been there."""
        rest = self.less(units, self.launches_of(units))
        devices = rest.results.devices
        results = replace(rest.results, devices=devices[~devices["unit"].isin(list(units))])
        return replace(rest, results=results)

    def less(self, units: Collection[str], launches: list[int]) -> "Evidence":
        """Without what some devices, and their groups, did in these launches."""
        if not launches:
            return self
        rows, minutes, devices = self.rows, self.minutes, self.results.devices
        gone = self._involving(units) & rows["launch"].isin(launches)
        unread = minutes["unit"].isin(list(units)) & minutes["launch"].isin(launches)
        left, line = rows[~gone], ["source", "device"]
        stale = _keys(devices, line).isin(_keys(rows[gone], line))
        stale &= ~_keys(devices, line).isin(_keys(left, line)) & devices["unit"].isin(list(units))
        results = replace(
            self.results,
            rows=self.results.rows.loc[left.loc[~left["replaced"], "origin"].to_numpy()],
            attempts=self.results.attempts.loc[left.loc[left["replaced"], "origin"].to_numpy()],
            devices=devices[~stale],
        )
        return replace(self, results=results, rows=left, minutes=minutes[~unread])

    def _involving(self, units: Collection[str]) -> "pd.Series[bool]":
        """The rows of devices and of their groups, which name a place that another may take."""
        rows, devices = self.rows, self.results.devices
        devices = devices.assign(place=as_members(devices))
        own, named = rows["unit"].isin(list(units)), devices["unit"].isin(list(units))
        for source, backend, place in _keys(devices[named], ["source", "backend", "place"]):
            file = (rows["source"] == source) & (rows["backend"] == backend)
            others = devices.loc[(devices["place"] == place) & ~named, "uuid"]
            theirs = rows.loc[file & rows["uuid"].isin(others), "launch"].unique()
            groups = [m for m in rows.loc[file, "members"].unique() if _has_member(m, place)]
            own |= file & rows["members"].isin(groups) & ~rows["launch"].isin(theirs)
        return own


def gather(results: Results) -> Evidence:
    devices = results.devices.assign(unit=_device_units(results.devices))
    results = replace(results, rows=_once(results), devices=devices)
    rows = _rows(results)
    starts = rows.groupby(LAUNCH)["started"].min().reindex(_keys(results.runs, LAUNCH))
    starts = starts.fillna(results.runs.set_index(LAUNCH)["started"])
    launches = starts.fillna(0).rank(method="first").astype(int).rename("launch").reset_index()
    rows = rows.merge(launches, how="left").fillna({"launch": 0})
    minutes = read_minutes(results).merge(launches).merge(devices[["source", "device", "unit"]])
    minutes = minutes.drop_duplicates(["unit", "time", *COUNTERS, *STATES])
    _measure_links(devices, minutes)
    # A group's row has the UUID of its first member alone.
    groups = rows.loc[(rows["member_count"] > 0) & (rows["status"] == "ok")]
    devices["measured"] |= _in_groups(devices, groups[["backend", "members"]].drop_duplicates())
    minutes = _with_rises(minutes.sort_values(["launch", "time"], ignore_index=True))
    return Evidence(results, rows, minutes, _sweeps(rows))


def _measure_links(devices: pd.DataFrame, minutes: pd.DataFrame) -> None:
    """`link` becomes the bus as it was under load, and `best_link` is what the device stated."""
    seen = minutes.groupby(["source", "device"])[["pcie_generation", "pcie_lanes"]].max().dropna()
    texts = {line: f"PCIe {gen:.1f} x{lanes:.0f}" for line, gen, lanes in seen.itertuples()}
    devices["best_link"] = devices["link"]
    lines = zip(_keys(devices, ["source", "device"]), devices["link"], strict=True)
    devices["link"] = [texts.get(line, stated) for line, stated in lines]


def _once(results: Results) -> pd.DataFrame:
    """The rows, less those that an earlier file has too."""
    rows = results.rows
    if len(results.paths) == 1:
        return rows
    key = ["uuid", "members", "case_id", "problem_id", "repeat", "started", "time_s"]
    first = rows["source"] == rows["source"].groupby(group_numbers(rows, key)).transform("min")
    return rows if first.all() else rows[first]


def _rows(results: Results) -> pd.DataFrame:
    roles, attempts = results.roles, results.attempts
    details = [*roles.task[2:], *roles.variant]
    key = ["backend", *roles.task, *roles.variant, *roles.having("effort")]
    naming = ["dtype", "problem", "name", "flop_count", *(EXTRA + name for name in PARAMETERS)]
    kept = list(dict.fromkeys([*USED, *key, *naming, "library", "algorithm"]))
    rows = at_equal_work(results.rows).reindex(columns=kept).assign(replaced=False)
    attempts = attempts[attempts["problem_id"].isin(rows["problem_id"].unique())]
    if len(attempts):
        rows = pd.concat([rows, attempts.reindex(columns=kept).assign(replaced=True)])
    rows = rows.rename_axis("origin").reset_index()
    case = group_numbers(rows, key)
    cases = rows[~case.duplicated()].reset_index(drop=True)
    in_group = rows["member_count"] > 0
    spans = {members: host_count(members) for members in rows["members"].unique()}
    return rows[[*USED, "origin", "replaced"]].assign(
        case=case,
        algorithm=group_numbers(rows, ["library", "algorithm"]),
        text=case.map(case_texts(cases, details, roles).astype("category")),
        title=case.map(case_texts(cases, details, roles, brief=True).astype("category")),
        unit=group_unit(rows["members"], rows["backend"]).where(in_group, _device_units(rows)),
        group=rows[EXTRA + "group"].astype(object).fillna("world").where(in_group, ""),
        between_hosts=rows["members"].map(spans) > 1,
        works=(rows["op"] != "wait") | ~has_value(rows, EXTRA + "us", 0),
        on_bus=has_value(rows, EXTRA + "direction", "h2d", "d2h"),
    )


def _with_rises(minutes: pd.DataFrame) -> pd.DataFrame:
    """Adds each counter's `rise_NAME` in a launch, and `before_NAME` since the one before.

    A counter that fell was reset. Uncorrectable errors count from before the first launch too.
    """
    added: dict[str, pd.Series] = {}
    for name in COUNTERS:
        if not minutes[name].any():
            added |= dict.fromkeys([f"rise_{name}", f"before_{name}"], minutes[name])
            continue
        read = minutes.loc[minutes[name].notna(), ["unit", "launch", name, f"first_{name}"]]
        first, earlier = read[f"first_{name}"], read.groupby("unit")[[name, "launch"]].shift()
        step = (first - earlier[name]).where(first >= earlier[name], first)
        step = step.where(earlier[name].notna() | (name == "ecc_uncorrected"), 0)
        within = earlier["launch"] == read["launch"]
        added[f"rise_{name}"] = read[name] - first + step * within
        added[f"before_{name}"] = step * ~within
    firsts = [name for name in minutes.columns if name.startswith("first_")]
    return minutes.drop(columns=firsts).assign(**added)


def _sweeps(rows: pd.DataFrame) -> pd.DataFrame:
    """Per file, model and case of single devices: the most `passes` that one of them had."""
    rows = rows[(rows["member_count"] < 0) & (rows["device"] >= 0) & ~rows["replaced"]]
    sole = rows.groupby(["source", "model"])["unit"].transform("nunique") == 1
    rows = rows.assign(replicated=rows["mode"] == "replicate")[(rows["mode"] == "replicate") | sole]
    key = ["source", "model", "case"]
    each = rows.groupby([*key, "unit"]).agg(
        passes=("repeat", "nunique"), replicated=("replicated", "any")
    )
    return each.groupby(key).max().reset_index()


def group_unit(members: "pd.Series[str]", backend: "pd.Series[str] | str") -> "pd.Series[str]":
    """A host's CPUs and its GPUs have the same names as members."""
    return members + " " + backend


def _device_units(table: pd.DataFrame) -> "pd.Series[str]":
    return table["host"] + " " + table["uuid"]


def _keys(table: pd.DataFrame, columns: list[str]) -> pd.MultiIndex:
    return pd.MultiIndex.from_frame(table[columns])


def _has_member(members: str, place: str) -> bool:
    """A list that was cut short is that of a whole job."""
    return members.endswith("...") or place in members_of(members)


def _in_groups(devices: pd.DataFrame, groups: pd.DataFrame) -> "pd.Series[bool]":
    found, places = pd.Series(False, devices.index), as_members(devices)
    for backend, own in groups.groupby("backend")["members"]:
        named = places.isin({member for members in own for member in members_of(members)})
        found |= (devices["backend"] == backend) & (named | bool(own.str.endswith("...").any()))
    return found
