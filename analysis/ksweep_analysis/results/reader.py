"""Results files in, checked tables out. The raw samples and the sensors stay in the files."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd

from .errors import InputError
from .filter import select
from .hdf5 import has_table, opened, read_table
from .migration import with_options, with_reasons
from .schema import COLUMNS, EXTRA, LATER, WORKLOAD_KINDS, Roles, kinds, name_in_memory
from .spelling import assignments


@dataclass(frozen=True)
class Results:
    """The tables of several files. In each, `source` indexes `paths` and `labels`.

    `devices` and `runs` also have `device` and `run`, the numbers by which rows refer to them.
    A device is `measured` if its file has a row of it, whatever --only leaves out.
    ksweep's own columns keep the file's "" and -1 for "none", so that they can be grouped by.
    """

    paths: list[Path]
    labels: list[str]
    roles: Roles
    rows: pd.DataFrame
    attempts: pd.DataFrame
    devices: pd.DataFrame
    runs: pd.DataFrame
    workloads: pd.DataFrame
    conditions: Sequence[str] = ()  # of --only

    def only(self, conditions: Sequence[str]) -> "Results":
        """With the rows that meet --only."""
        if not conditions:
            return self
        rows = select(self.rows, conditions, self.runs).reset_index(drop=True)
        return replace(self, rows=rows, conditions=conditions)

    def with_setup(self, rows: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
        """Adds to `rows` these columns of their line of /devices, or else of /runs."""
        of_device = [name for name in columns if name in self.devices]
        of_run = [name for name in columns if name not in of_device]
        for table, line, own in (self.devices, "device", of_device), (self.runs, "run", of_run):
            if own:
                rows = rows.join(table.set_index(["source", line])[own], on=["source", line])
        return rows

    @property
    def by_file(self) -> pd.DataFrame:
        """The rows, with each file as a `side`."""
        return self.rows.assign(side=self.rows["source"])

    @property
    def unfinished(self) -> list[str]:
        """The labels of the files whose last launch was stopped or killed."""
        last = self.runs.drop_duplicates("source", keep="last")
        stopped = last["finished"].isna() | (last["complete"] == 0)
        return [self.labels[source] for source in last.loc[stopped, "source"]]

    def per_file(self, table: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
        """The label of each file that has lines in `table`, and those lines."""
        return ((self.labels[int(str(source))], own) for source, own in table.groupby("source"))


def read_results(files: Sequence[str | os.PathLike[str]]) -> Results:
    if not files:
        raise InputError("name at least one results file")
    paths = [Path(file) for file in files]
    own_roles, tables = zip(*map(_read_file, paths), strict=True)
    roles, labels = Roles.joined(own_roles), _labels(paths, [own["runs"] for own in tables])

    def joined(name: str, defaults: Mapping[str, Any]) -> pd.DataFrame:
        parts = [
            with_defaults(own[name], {**defaults, "source": source})
            for source, own in enumerate(tables)
        ]
        return pd.concat([part for part in parts if len(part)] or parts, ignore_index=True)

    rows, attempts = (
        joined(n, {**roles.default, **LATER["results"]}) for n in ("results", "attempts")
    )
    devices, runs, workloads = (
        joined(name, LATER[name]) for name in ("devices", "runs", "workloads")
    )
    added = _words(rows["options"], "opt.") | _words(rows["env"], "env.")
    added["label"] = rows["source"].map(dict(enumerate(labels)))
    rows = pd.concat([rows, pd.DataFrame(added)], axis="columns")
    return Results(paths, labels, roles, rows, attempts, devices, runs, workloads)


def with_defaults(table: pd.DataFrame, defaults: Mapping[str, Any]) -> pd.DataFrame:
    absent = {name: value for name, value in defaults.items() if name not in table}
    return pd.concat([table, pd.DataFrame(absent, index=table.index)], axis="columns")


def with_missing_values(column: pd.Series) -> pd.Series:
    """Turns the file's -1 and "" into missing values."""
    if column.dtype.kind == "b":
        return column
    absent = column.eq(-1 if column.dtype.kind in "if" else "").fillna(False)
    return (column.astype("Int64") if column.dtype.kind == "i" else column).mask(absent)


def _read_file(path: Path) -> tuple[Roles, dict[str, pd.DataFrame]]:
    with opened(path) as file:
        tables = {name: read_table(file, name, kinds(name)) for name in COLUMNS}
        rows, devices, runs = tables.values()
        tables |= {"attempts": rows[:0], "workloads": pd.DataFrame()}
        for name, needed in ("attempts", kinds("results")), ("workloads", WORKLOAD_KINDS):
            if has_table(file, name):
                tables[name] = read_table(file, name, needed)
        names, roles = _describe(file, rows)
        for name in "results", "attempts":
            if name == "results" or len(tables[name]):
                tables[name] = with_reasons(_in_memory(tables[name], names, devices), runs)
            else:
                tables[name] = tables["results"][:0]
        _check_rows(path, tables["results"], len(file["samples"]))
        runs = with_options(runs, has_table(file, "columns"))
    tables["runs"] = runs.assign(run=runs.index)
    devices["device"] = devices.index
    devices["measured"] = devices["uuid"].isin(rows["uuid"].unique())
    return roles, tables


def _describe(file: h5py.File, rows: pd.DataFrame) -> tuple[dict[str, str], Roles]:
    """The name in memory of each column of `rows`, and the roles that the file gives them."""
    if not has_table(file, "columns"):
        return {name: name_in_memory(name, None) for name in rows.columns}, Roles({}, {})
    table = read_table(file, "columns", dict.fromkeys(["name", "role", "default"], "S"))
    described = table.set_index("name").loc[rows.columns]
    names, roles, defaults = {}, {}, {}
    for stored, role, default in zip(
        rows.columns, described["role"], described["default"], strict=True
    ):
        name = names[stored] = name_in_memory(stored, role)
        if role != "parameter":
            roles[name], defaults[name] = role, _value(default, rows[stored].dtype.kind)
    return names, Roles(roles, defaults)


def _value(text: str, kind: str) -> Any:
    if kind in "if":
        return int(text) if kind == "i" else float(text)
    return text == "true" if kind == "b" else text


def _in_memory(rows: pd.DataFrame, names: dict[str, str], devices: pd.DataFrame) -> pd.DataFrame:
    columns = {
        name: with_missing_values(rows[stored]) if name.startswith(EXTRA) else rows[stored]
        for stored, name in names.items()
    }
    columns.setdefault("time_s", columns["median_s"])
    place = devices["host"] + " " + devices["backend"] + ":" + devices["ordinal"].astype(str)
    columns["device_name"] = columns["device"].map(place).fillna("").astype(str)
    return pd.DataFrame(columns, copy=False)


def _check_rows(path: Path, rows: pd.DataFrame, sample_count: int) -> None:
    timed = rows["time_s"].between(0, np.inf, "neither") & (rows["median_s"] > 0)
    first, count = rows["sample_offset"], rows["sample_count"]
    astray = (count < 0) | ((count > 0) & ((first < 0) | (count > sample_count - first)))
    for bad, cause in (
        ((rows["status"] == "ok") & ~timed, "is ok but has no time"),
        (astray, "points outside /samples"),
        ((rows["device"] >= 0) & (rows["device_name"] == ""), "points outside /devices"),
    ):
        if bad.any():
            raise InputError(f"{path}: damaged: row {bad.idxmax()} of /results {cause}")


def _labels(paths: list[Path], runs: list[pd.DataFrame]) -> list[str]:
    """Each file's --label, or else as little of its path as tells it from the others."""
    labels = [
        next((label for label in table["label"][::-1] if label), path.stem)
        for path, table in zip(paths, runs, strict=True)
    ]
    for fallback in (
        [path.stem for path in paths],
        [str(path) for path in paths],
        [f"{path}#{number}" for number, path in enumerate(paths, 1)],
    ):
        labels = [
            label if labels.count(label) == 1 else other
            for label, other in zip(labels, fallback, strict=True)
        ]
    return labels


def _words(texts: "pd.Series[str]", prefix: str) -> "dict[str, pd.Series[str]]":
    """A column for each NAME of the NAME=VALUE words in `texts`."""
    values: dict[str, dict[str, str]] = {}
    for text in texts.unique():
        for name, value in assignments(text).items():
            values.setdefault(prefix + name, {})[text] = value
    return {name: texts.map(by_text) for name, by_text in values.items()}
