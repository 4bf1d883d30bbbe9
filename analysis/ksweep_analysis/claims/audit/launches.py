"""How each file came about: plugins, failures measured again, mixed launches, devices run apart."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...results.errors import listing
from ...results.reader import Results
from ...results.schema import OWN, group_numbers, has_value
from ...results.wording import count, value_text
from ...stats.estimators import Floats
from ..verdict import Claim
from .checklist import not_shown, refuted, some_cases
from .environment import differing

SETUP = {"driver": "drivers", "power_limit_w": "power limits", "ecc": "ECC modes"}
# The options of a launch that change what its rows mean.
OPTIONS = {"cpu_unit": "--cpu-unit", "share": "--share", "shuffle": "--shuffle"}
TOGETHER = 0.75  # of a host's devices are at work at once


def plugins(runs: pd.DataFrame) -> list[tuple[str, str]]:
    """The hash and the file name of each plugin that these launches loaded."""
    found = []
    for paths, hashes in zip(runs["plugins"], runs["hashes"], strict=True):
        named = {Path(path).name for path in json.loads(paths)}
        for digest, _, path in (line.partition("  ") for line in hashes.splitlines()):
            if (name := Path(path).name) in named or re.search(r"\.(so|py)(\.\d+)*$", name):
                found.append((digest, name))
    return list(dict.fromkeys(found))


def loaded_plugins(results: Results) -> Iterator[Claim]:
    """A plugin can say what it likes. One that every one of several files loaded was agreed on."""
    loaded = [plugins(results.runs[results.runs["source"] == s]) for s in range(len(results.paths))]
    agreed = set.intersection(*({digest for digest, _ in own} for own in loaded))
    for label, own in zip(results.labels, loaded, strict=True):
        for digest, name in own:
            if len(loaded) == 1 or digest not in agreed:
                yield refuted(
                    "plugin", label, f"loaded the plugin {name} (SHA-256 {digest[:16]}...)"
                )


def replaced_failures(results: Results) -> Iterator[Claim]:
    for source, label in enumerate(results.labels):
        attempts = results.attempts[results.attempts["source"] == source]
        for status, own in attempts[~_lost_nothing(attempts, results.rows)].groupby("status"):
            cases = some_cases(own, results.roles, "row")
            yield refuted("replaced", label, f"measured again what was {status}, in {cases}")
        retried = results.runs.loc[results.runs["source"] == source, "retry_failed"][1:]
        if attempts.empty and retried.any():
            yield refuted("replaced", label, "ran with --retry-failed, so failed rows may be gone")


def _lost_nothing(attempts: pd.DataFrame, rows: pd.DataFrame) -> "pd.Series[bool]":
    """The first tries of a case that stayed too large, which ksweep itself tried elsewhere."""
    fitted = rows.loc[rows["status"] == "ok", "case_id"].unique() if len(attempts) else []
    return (attempts["status"] == "oom") & ~attempts["case_id"].isin(fitted)


def mixed_launches(results: Results) -> Iterator[Claim]:
    used = results.rows[["source", "run", "device"]].drop_duplicates()
    for label, own in results.per_file(used):
        runs = results.runs.merge(own[["source", "run"]].drop_duplicates())
        if len(runs) < 2:
            continue
        changes = list(_device_changes(own.merge(results.devices, on=["source", "device"])))
        builds = pd.DataFrame(plugins(runs), columns=["digest", "name"])
        changes += [
            f"builds of {name}" for name in builds["name"][builds.duplicated("name")].unique()
        ]
        if names := differing([own for _, own in runs[runs["method"] > 1].groupby("run")]):
            changes.append(f"environments ({listing(names)})")
        for column, noun in {"version": "ksweep versions", "method": "methods", **OPTIONS}.items():
            if runs[column].nunique() > 1:
                changes.append(f"{noun} ({listing(map(value_text, runs[column].unique()))})")
        for change in changes:
            yield refuted("mixed", label, f"mixes launches with different {change}")


def _device_changes(devices: pd.DataFrame) -> Iterator[str]:
    for model, own in devices.groupby("model"):
        for column, noun in SETUP.items():
            known = own[own[column].notna() & (own[column] != "")]
            if known.groupby("run")[column].agg(frozenset).nunique() > 1:
                values = listing(map(value_text, known[column].unique()))
                yield f"{noun} on {model} ({values})"


def worked_apart(rows: pd.DataFrame, host: list[str]) -> "pd.Series[bool]":
    """The rows of each device and launch that mostly ran without the other devices of its host.

    `host` lists the columns that tell hosts apart.
    """
    timed = (rows["member_count"] < 0) & (rows["device"] >= 0) & (rows["wall_s"] > 0)
    columns = dict.fromkeys([*host, "source", "run", "backend", "uuid", "started", "wall_s"])
    own = rows.loc[timed & rows["started"].notna(), list(columns)]
    device, stint = (
        group_numbers(own, by).to_numpy() for by in (["uuid"], ["uuid", "source", "run"])
    )
    start, length = own["started"].to_numpy(), own["wall_s"].to_numpy()
    apart = np.zeros(len(own), dtype=bool)
    for at in own.groupby([*host, "backend"]).indices.values():
        apart[at] = _apart(stint[at], start[at], length[at], len(np.unique(device[at])))
    return pd.Series(apart, own.index).reindex(rows.index, fill_value=False).astype(bool)


def _apart(
    stint: NDArray[Any], start: Floats, length: Floats, device_count: int
) -> NDArray[np.bool_]:
    """A slow device ends alone, so those that finished while it worked count as present."""
    end, middle = start + length, start + length / 2
    at_work = np.searchsorted(np.sort(start), middle) - np.searchsorted(np.sort(end), middle)
    stints = [stint == number for number in np.unique(stint)]
    ends = np.sort([end[own].max() for own in stints])
    apart = np.zeros(len(start), dtype=bool)
    for own in stints:
        finished = np.searchsorted(ends, middle[own]) - np.searchsorted(ends, start[own].min())
        lonely = at_work[own] + finished < TOGETHER * device_count
        apart[own] = length[own][lonely].sum() > length[own].sum() / 2
    return apart


def run_apart(results: Results) -> Iterator[Claim]:
    rows = results.rows[~has_value(results.rows, OWN + "neighbours", "idle")]
    apart = worked_apart(rows, ["source", "host"])[rows["mode"] == "replicate"]
    share = apart.groupby([rows["source"], rows["host"], rows["uuid"]]).mean()
    for label, own in results.per_file(share[share > 0.5].reset_index(name="share")):
        hosts = own["host"].unique()
        what = f"the devices of {count(len(hosts), 'host')} were not measured at the same time"
        yield refuted("apart", label, f"{what}: {listing(hosts)}")
    timed = (rows["mode"] == "replicate") & (rows["member_count"] < 0) & (rows["status"] == "ok")
    alone = rows.loc[timed, ["source", "host", "backend", "device", "started", "wall_s"]]
    several = alone.groupby(["source", "host", "backend"])["device"].transform("nunique") > 1
    untimed = alone[several & ~(alone["started"].notna() & (alone["wall_s"] > 0))]
    for label, own in results.per_file(untimed):
        yield not_shown("apart", label, f"does not say when {count(len(own), 'row')} ran")
