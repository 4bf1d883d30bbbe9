"""What format 1 holds, as docs/results.md describes it."""

import pandas as pd

from .errors import InputError, suggestion

FORMAT_VERSION = 1

# Per dataset and NumPy kind: text, integer, number, flag.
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

# Any other column of /results is an op's parameter or a later release's. In memory its name has
# this prefix, so that it cannot clash with a column that the analysis adds.
EXTRA = "extra."

# What was timed. Rows that differ here are never averaged, or matched with each other.
REGIME = ["timer", "residency", "pinned", "cache", "load"]
# Different ways for one device to solve one problem.
VARIANT = ["impl", "threads", "options", "env"]
# A collective among more members is another task, though its problem_id is the same.
TASK = ["problem_id", "member_count", *REGIME]

FAILED = ["wrong", "timeout", "crashed", "error"]
SKIPPED = ["unsupported", "unavailable", "oom"]


def kinds(dataset: str) -> dict[str, str]:
    return {name: kind for kind, names in COLUMNS[dataset].items() for name in names.split()}


def public_names(rows: pd.DataFrame) -> dict[str, str]:
    """The columns that a user may name, from that name to the one in memory."""
    names = {column.removeprefix(EXTRA): column for column in rows.columns}
    hidden = ("source", "device_name")
    return {name: column for name, column in names.items() if column not in hidden}


def find_column(rows: pd.DataFrame, name: str) -> str:
    names = public_names(rows)
    if name not in names:
        raise InputError(f'the results have no column "{name}"{suggestion(name, names)}')
    return names[name]


def split_by_value(values: "pd.Series[str]") -> dict[str, pd.Index]:
    """The part of the index that has each value."""
    return {str(value): part.index for value, part in values.groupby(values)}


def group_numbers(rows: pd.DataFrame, columns: list[str]) -> "pd.Series[int]":
    """Numbers the distinct combinations of `columns`, in order of first appearance."""
    return rows.groupby(columns, sort=False, dropna=False).ngroup()
