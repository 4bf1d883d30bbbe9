"""What the columns of the results are, and how they are named in memory.

A file says so itself, in /columns. Only the first release's files do not, and are described here.
"""

import re
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import nan
from typing import Any

import pandas as pd

from .errors import InputError, suggestion

FORMAT_VERSION = 1

# The columns that every file has, per dataset and NumPy kind: text, integer, number, flag.
COLUMNS = {
    "results": {
        "S": "case_id problem_id sweep name op tier backend impl dtype problem timer residency "
        "cache load verify options env mode host model uuid members library algorithm status "
        "message",
        "i": "threads warmup samples repeat flop_count byte_count run device rank member_count "
        "sample_offset sample_count calls_per_sample",
        "f": "precision max_time_s timeout_s started rel_error tolerance median_s mean_s min_s "
        "max_s stddev_s ci_low_s ci_high_s setup_s wall_s gflops gbytes_s busbw_gbytes_s power_w "
        "energy_j clock_mhz temperature_c throttled",
        "b": "pinned shared converged",
    },
    "devices": {
        "S": "host backend model uuid cpus driver pci link",
        "i": "ordinal cores memory_bytes",
        "f": "clock_mhz memory_clock_mhz power_limit_w",
    },
    "runs": {
        "S": "label command sweep hashes mode version libraries slurm_job",
        "i": "ranks",
        "f": "started finished",
    },
}
WORKLOAD_KINDS = {"line": "i", "part": "i", "calls": "f", "traced_s": "f", "share": "f"}
WORKLOAD_KINDS |= dict.fromkeys(
    ["hash", "name", "op", "dtype", "problem", "problem_id", "choices"], "S"
)
# The settings of a file without /columns, by role, with their defaults.
RELEASED_SETTINGS: dict[str, dict[str, Any]] = {
    "regime": dict(timer="sync", residency="resident", pinned=False, cache="hot", load="burst"),
    "variant": dict(backend="", impl="", threads=-1, options="", env=""),
    "effort": dict(verify="sample", warmup=-1, samples=-1, precision=0.01),
}
WITHHELD = "(withheld)"  # the value of a variable that may be a secret
# The later columns that this package reads by name, and their value in a file that lacks them.
LATER: dict[str, dict[str, Any]] = {
    "results": dict(time_s=nan, checked_calls=-1, mismatches=-1, digest="", throttle="")
    | dict(reason="", at_fault="", checked_share=nan),
    "devices": dict(serial="", firmware="", ecc=""),
    "runs": dict(
        method=1, cpu_unit="socket", duration_s=nan, silence_s=nan, max_cases=-1, complete=-1
    )
    | dict.fromkeys(["environment", "environment_names", "warnings", "shorthands"], "")
    | dict.fromkeys(["python", "sweep_file", "unused"], "")
    | dict.fromkeys(["assignments", "only", "plugins", "expect"], "[]")
    | dict.fromkeys(["share", "shuffle", "strict", "retry_failed"], False),
    "workloads": dict(file="", hash="", limited_by="", reason="", regime="", stand_in=False)
    | dict(overlapped_s=0.0, merge_error=0.0, traced_ranks=-1),
}

# In memory, every other column has a prefix, so that it cannot clash with one that we add.
EXTRA = "extra."  # an op's parameter
OWN = "ksweep."  # a column of ksweep's; in a file, only one whose name a parameter has too

FAILED = ["wrong", "timeout", "crashed", "error"]
SKIPPED = ["unsupported", "unavailable", "oom"]
# Why a row failed: by the job and not by its device; or without having had its chance.
LOST = ["job_ended", "rank_lost", "interrupted"]
UNTRIED = [*LOST, "device_retired"]
LAUNCH = ["source", "run"]


@dataclass(frozen=True)
class Roles:
    """The role and the default of ksweep's own columns, by their names in memory."""

    role: Mapping[str, str]
    default: Mapping[str, Any]

    @staticmethod
    def joined(parts: Iterable["Roles"]) -> "Roles":
        """Of several files together, and of the first release."""
        role = {name: role for role, names in RELEASED_SETTINGS.items() for name in names}
        default = {k: v for names in RELEASED_SETTINGS.values() for k, v in names.items()}
        for part in parts:
            role |= part.role
            default |= part.default
        return Roles(role, default)

    def having(self, role: str) -> list[str]:
        return [name for name, own in self.role.items() if own == role]

    @property
    def regime(self) -> list[str]:
        """What was timed. Rows that differ here are never averaged, or matched with each other."""
        return self.having("regime")

    @property
    def variant(self) -> list[str]:
        """Different ways for one device to solve one problem."""
        return [name for name in self.having("variant") if name != "backend"]

    @property
    def task(self) -> list[str]:
        """A collective among more members is another task, though its problem_id is the same."""
        return ["problem_id", "member_count", *self.regime]


def kinds(dataset: str) -> dict[str, str]:
    return {name: kind for kind, names in COLUMNS[dataset].items() for name in names.split()}


def name_in_memory(stored: str, role: str | None) -> str:
    """Of a column of /results. `role` is None in a file without /columns."""
    if role == "parameter" or (role is None and stored not in kinds("results")):
        return EXTRA + stored
    name = stored.removeprefix(OWN)
    return name if name in kinds("results") or name in LATER["results"] else OWN + name


def plain(column: str) -> str:
    """A column's name, as a message gives it."""
    return column.removeprefix(EXTRA).removeprefix(OWN)


def public_names(rows: pd.DataFrame) -> dict[str, str]:
    """The columns that a user may name, from that name to the one in memory."""
    names = {}
    for column in rows.columns.drop(["source", "device_name"], errors="ignore"):
        parameter = EXTRA + plain(column)
        names[OWN * (parameter in rows and parameter != column) + plain(column)] = column
    return names


def find_column(rows: pd.DataFrame, name: str) -> str:
    names = public_names(rows)
    if name not in names:
        raise InputError(f'the results have no column "{name}"{suggestion(name, names)}')
    return names[name]


def parameters_of(problem: str) -> dict[str, str]:
    """From the column `problem`, where a text is quoted as a shell would, and a choice is not."""
    words = re.findall(r"(\w+)=(?:((?:'[^']*'|\\')+)|(.*?)(?= \w+=|$))", problem)
    return {name: shlex.split(quoted)[0] if quoted else plain for name, quoted, plain in words}


def has_value(rows: pd.DataFrame, column: str, *values: object) -> "pd.Series[bool]":
    """False throughout where the files have no such column."""
    return rows[column].isin(values) if column in rows else pd.Series(False, rows.index)


def split_by_value(values: "pd.Series[str]") -> dict[str, pd.Index]:
    """The part of the index that has each value."""
    return {str(value): part.index for value, part in values.groupby(values)}


def group_numbers(rows: pd.DataFrame, columns: list[str]) -> "pd.Series[int]":
    """Numbers the distinct combinations of `columns`, in order of first appearance."""
    return rows.groupby(columns, sort=False, dropna=False).ngroup()
