"""Whether every device and link was tested in every case, and for as long as was asked."""

from collections.abc import Collection, Iterator
from itertools import combinations
from typing import Any

import pandas as pd

from ...results.errors import listing
from ...results.members import as_members, members_of
from ...results.schema import LAUNCH
from ...results.wording import cases_text, count, duration_text
from ..verdict import State
from .checklist import Checklist
from .evidence import Evidence, group_unit

ENOUGH = 0.9  # of the passes or the time. Burn-ins of one length differ by a few passes.
BURN_IN_PASSES = 10  # with fewer, a case may be one that some hosts measured again
BY_NATURE = ["no_type", "refused", "no_device", "no_group"]
CELL = ["unit", "case"]


def check_cases(
    checklist: Checklist, evidence: Evidence, one_sweep: bool, limited: Collection[str]
) -> None:
    """With `one_sweep`, each file's cases are asked of all. A contract asks for the `limited`."""
    rows = evidence.rows[~evidence.rows["replaced"]]
    cases = rows.drop_duplicates("case")[["case", "problem_id", "text", "title"]]
    passes = rows[rows["status"] == "ok"].groupby(CELL).size().rename("had").reset_index()
    asked = pd.concat([*_of_devices(evidence, one_sweep), *_of_groups(checklist, evidence)])
    cells = asked.groupby(CELL)[["passes", "is_pair"]].max().reset_index().merge(cases)
    excused = _impossible(checklist, evidence)[CELL].drop_duplicates().assign(excused=True)
    cells = cells.merge(excused, how="left").merge(passes, how="left").fillna({"had": 0})
    cells = cells[cells["excused"].isna()]
    checklist.require("incomplete", [*evidence.devices["unit"], *cells["unit"].unique()])
    checklist.show("incomplete", cells["unit"].unique())
    checklist.show("incomplete", _able(evidence))
    absent = cells[(cells["had"] == 0) & (cells["is_pair"] | ~cells["problem_id"].isin(limited))]
    totals = cells["unit"].value_counts()
    statuses = rows[rows["status"] != "ok"].groupby(CELL)["status"].first().to_dict()
    for unit, own in _by_unit(absent, ["case", "text", "title"]):
        why = {statuses.get((unit, case), "no row") for case, _, _ in own}
        what = f"lacks {len(own)} of {count(totals[unit], 'case')} ({listing(sorted(why))})"
        what += f": {listing((title for _, _, title in own), 1)}"
        checklist.record("incomplete", unit, State.NOT_SHOWN, what, (text for _, text, _ in own))
    few = cells[(cells["had"] < ENOUGH * cells["passes"]) & ~cells["unit"].isin(absent["unit"])]
    few = few[(few["had"] > 0) | (few["passes"] >= BURN_IN_PASSES)]
    for unit, own in _by_unit(few.sort_values("had"), ["had", "passes", "text", "title"]):
        what = f"had {own[0][0]:.0f} of {own[0][1]} passes of {listing((c[3] for c in own), 1)}"
        checklist.record("few_passes", unit, State.NOT_SHOWN, what, (cell[2] for cell in own))


def _by_unit(cells: pd.DataFrame, columns: list[str]) -> Iterator[tuple[str, list[list[Any]]]]:
    values = cells[columns].to_numpy()
    return ((str(unit), values[at].tolist()) for unit, at in cells.groupby("unit").indices.items())


def _able(evidence: Evidence) -> "pd.Series[str]":
    """The devices with an ok row, their own or a group's."""
    rows, devices = evidence.rows[evidence.rows["status"] == "ok"], evidence.devices
    in_group = devices["measured"] & devices["backend"].isin(
        rows.loc[rows["member_count"] > 0, "backend"].unique()
    )
    return devices.loc[in_group | devices["unit"].isin(rows["unit"].unique()), "unit"]


def _of_devices(evidence: Evidence, one_sweep: bool) -> Iterator[pd.DataFrame]:
    """The cases of a device's own files, and those of its fleet's burn-in."""
    devices, sweeps = evidence.devices[["source", "model", "unit"]], evidence.sweeps
    own = devices.drop_duplicates().merge(sweeps).assign(is_pair=False)
    yield own
    usual = own.groupby(["model", *CELL])["passes"].max().groupby(["model", "case"])
    fleet = usual.quantile(0.5, "higher").reset_index()
    sizes = fleet["model"].map(devices.groupby("model")["unit"].nunique()).astype(int)
    is_burn_in = (fleet["passes"] >= BURN_IN_PASSES) & (sizes <= 2 * usual.size().to_numpy())
    fleet = fleet.assign(passes=fleet["passes"].where(is_burn_in, 1))[is_burn_in | one_sweep]
    yield devices[["model", "unit"]].drop_duplicates().merge(fleet).assign(is_pair=False)


def _of_groups(checklist: Checklist, evidence: Evidence) -> Iterator[pd.DataFrame]:
    """Each group that a file has or should have, in each case of such groups."""
    rows, devices = evidence.rows, evidence.devices
    rows = rows[(rows["member_count"] > 1) & (rows["device"] >= 0) & ~rows["replaced"]]
    key = ["source", "backend", "group", "member_count"]
    for (source, backend, group, size), own in rows.groupby(key):
        like = devices[devices["backend"] == backend]
        like = like[like["host"].isin(like.loc[like["source"] == source, "host"])]
        seen = list(own["members"].unique())
        members = pd.Series([*seen, *_absent_groups(like, str(group), int(str(size)), seen)])
        units = pd.DataFrame({"members": members, "unit": group_unit(members, str(backend))})
        checklist.add_groups(units[len(seen) :].assign(model=own["model"].iloc[0]))
        cases = own.groupby(CELL).size().groupby("case").max().rename("passes").reset_index()
        yield units.merge(cases, how="cross").assign(is_pair=group == "all_pairs")


def _absent_groups(devices: pd.DataFrame, group: str, size: int, seen: list[str]) -> list[str]:
    """Spelt as ksweep spells them."""
    devices = devices.assign(place=as_members(devices)).drop_duplicates("place")
    devices = devices.sort_values(["host", "ordinal"])
    known = {frozenset(members_of(members)) for members in seen}
    wanted: list[tuple[str, ...]] = []
    if group == "all_pairs":
        wanted = list(combinations(devices["place"], 2))
    elif group == "node":
        wanted = [tuple(own) for _, own in devices.groupby("host")["place"] if len(own) == size]
    elif group == "pairs" and devices["host"].nunique() > 1:
        paired = {member for members in known for member in members}
        lone = devices.groupby("ordinal")["place"].transform("size") == 1
        wanted = [(place,) for place in devices.loc[~lone, "place"] if place not in paired]
    return [",".join(members) for members in wanted if frozenset(members) not in known]


def _impossible(checklist: Checklist, evidence: Evidence) -> pd.DataFrame:
    """The rows of cases that these machines cannot run. They are named, and asked of no unit."""
    rows, devices = evidence.rows, evidence.results.devices
    memory = rows["model"].map(devices.groupby("model")["memory_bytes"].max()).astype(float)
    too_large = (rows["status"] == "oom") & (memory > 0) & (rows["byte_count"] > memory)
    impossible = rows[rows["reason"].isin(BY_NATURE) | too_large]
    # A sweep for any machine has cases for devices that this one does not claim to have.
    if len(named := impossible[impossible["reason"] != "no_device"]):
        checklist.not_covered.append(
            f"what these machines cannot run, {cases_text(named['title'])}"
        )
    skipped = rows[(rows["status"] != "ok") & ~rows.index.isin(impossible.index)]
    unplaced = skipped[(skipped["device"] < 0) | (skipped["reason"] == "no_library")]
    for (source, status), own in unplaced.groupby(["source", "status"]):
        unit = checklist.add_file(evidence.results.labels[int(str(source))])
        what = f"{status} in {cases_text(own['title'])} ({own['message'].iloc[0]})"
        advisory = bool((own["reason"] == "no_library").all())
        checklist.record("incomplete", unit, State.NOT_SHOWN, what, own["text"], advisory=advisory)
    return pd.concat([impossible, unplaced])


def check_time(checklist: Checklist, evidence: Evidence) -> None:
    """Each file's last launch ended, and each device had the time that --duration asked for."""
    results, rows = evidence.results, evidence.rows
    checklist.show("unfinished", list(map(checklist.add_file, results.labels)))
    for label in results.unfinished:
        what = "its last launch was stopped before the sweep was done; --resume finishes it"
        checklist.record("unfinished", checklist.add_file(label), State.NOT_SHOWN, what)
    runs = results.runs.set_index(LAUNCH)
    timed = runs[runs["duration_s"] > 0]
    durations = timed.groupby("source")["duration_s"].last().reset_index()
    asked = evidence.sweeps.merge(durations).groupby("model")["duration_s"].max()
    ends = (rows["started"] + rows["wall_s"]).groupby([rows[name] for name in LAUNCH]).max()
    spans = (ends - timed["started"]).dropna().rename("span_s").reset_index()
    present = rows.loc[rows["status"] == "ok", [*LAUNCH, "unit"]].drop_duplicates()
    spent = present.merge(spans).groupby("unit")["span_s"].sum()
    devices = evidence.devices.drop_duplicates("unit")
    for unit, asked_s in zip(devices["unit"], devices["model"].map(asked), strict=True):
        if (had_s := spent.get(unit, 0)) < ENOUGH * asked_s:
            what = f"had {duration_text(had_s)} of a burn-in of {duration_text(asked_s)}"
            checklist.record("few_passes", unit, State.NOT_SHOWN, what)
