"""Gives the tables of an older file what later ones record. Only this module reads a stored command
or the words of a message."""

import argparse
import json
import re
import shlex
from typing import Any

import numpy as np
import pandas as pd

from .schema import LATER, WITHHELD
from .spelling import assignments, parse_value, shell_words

RECORDS_OPTIONS = 3  # the first `method` that does
USUAL_REASONS = {
    **{"ok": "", "unsupported": "refused", "unavailable": "no_library", "oom": "memory"},
    **{"wrong": "check", "timeout": "time_limit", "crashed": "crash"},
}
REASONS = {  # by the status and the message; the first that fits
    "job_ended_twice": "crashed the job ended during.*, twice$",
    "job_ended": "crashed the job ended during",
    "rank_lost": "error .* fell silent$",
    "device_retired": "error not measured: .* was retired$",
    "interrupted": "error not measured: ",
}
MOST_DEVICES_OF_ALL_PAIRS = 256
FLAGS = "--share --shuffle --strict --retry-failed"
WITH_VALUE = "-o --output --mode --label --by --baseline --expect --only --plugin --python "
WITH_VALUE += "--cpu-unit --duration --silence --max-cases"
FIRST_SHORTHANDS = """matmul size m n k
matmul_bias_relu size m n k
fft elements
conv2d size height width
conv2d kernel kernel_h kernel_w
conv2d stride stride_h stride_w
conv2d pad pad_h pad_w
conv2d dilation dilation_h dilation_w"""
# Those releases kept the value of any variable under a library's prefix, be it a password.
PUBLIC_VARIABLE = (
    r"\w+=(\d{1,3}|(?i:true|false|on|off))$|(LD_PRELOAD|\w+_(THREADS|BIND|PLACES|DYNAMIC|AFFINITY|"
    r"WAIT_POLICY|CORETYPE|CBWR|INSTRUCTIONS|ISA|ALGO|PROTO|LOADING|ALLOC_CONF|BUFFSIZE))="
)


def with_reasons(rows: pd.DataFrame, runs: pd.DataFrame) -> pd.DataFrame:
    """As src/store/migration.c gives them; a test holds the two to each other."""
    lacking = rows[(rows["status"] != "ok") & (rows.get("reason", "") == "")]
    if lacking.empty and "reason" in rows:
        return rows
    status, message = lacking["status"].astype(str), lacking["message"].astype(str)
    placeless = (status == "unavailable") & (lacking["device"] < 0)
    crowded = lacking["run"].map(runs["ranks"]) > MOST_DEVICES_OF_ALL_PAIRS
    told = {
        "too_many_pairs": placeless & crowded & message.str.startswith("group=all_pairs"),
        "no_group": placeless & message.str.startswith("group="),
        "no_device": placeless,
        **{name: (status + " " + message).str.match(words) for name, words in REASONS.items()},
    }
    usual = status.map(USUAL_REASONS).fillna("error")
    found = pd.Series(np.select([*told.values()], [*told], usual), lacking.index, dtype=str)
    return rows.assign(reason=found.reindex(rows.index).fillna(rows.get("reason", "")))


def with_options(runs: pd.DataFrame, described: bool) -> pd.DataFrame:
    """A file is `described` if it has /columns, which came with method 2."""
    launches: list[Any] = [
        LATER["runs"] | {"method": 1 + described} | run for run in runs.to_dict("records")
    ]
    for run in launches:
        if run["method"] < RECORDS_OPTIONS:
            run |= _options(run["command"]) | _unused_devices(run["warnings"])
            run["environment"] = _without_secrets(run["environment"])
            run["shorthands"] = f"{FIRST_SHORTHANDS}\n{run['shorthands']}"
    return pd.DataFrame(launches, columns=[*dict.fromkeys([*runs.columns, *LATER["runs"]])])


def _options(command: str) -> dict[str, Any]:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for flag in FLAGS.split():
        parser.add_argument(flag, action="store_true")
    for flag in WITH_VALUE.split():
        parser.add_argument(flag, nargs="?", action="append", default=[])
    known, rest = parser.parse_known_args(shell_words(command)[2:])
    words = [word for word in rest if not word.startswith("-")]
    keys = [word for word in words if re.match(r"[^/=]+=", word)]
    last = {
        name: values[-1]
        for name, values in vars(known).items()
        if isinstance(values, list) and values
    }
    numbers = {"duration_s": "duration", "silence_s": "silence", "max_cases": "max_cases"}
    return {
        **{name: value for name, value in vars(known).items() if value is True},
        **{name: last[name] for name in ("cpu_unit", "python") if name in last},
        **{name: parse_value(last[flag], False) for name, flag in numbers.items() if flag in last},
        "sweep_file": next((word for word in words if word not in keys), ""),
        "assignments": json.dumps(keys),
        **{name: json.dumps(vars(known)[name]) for name in ("only", "expect")},
        "plugins": json.dumps(known.plugin),
    }


def _unused_devices(warnings: str) -> dict[str, str]:
    unused = re.findall(r"(\d+) of \d+ (\S+) devices unused", warnings)
    return {
        "unused": " ".join(f"{backend}={number}" for number, backend in unused),
        "warnings": re.sub(r".*\d+ of \d+ (ranks idle|\S+ devices unused).*\n?", "", warnings),
    }


def _without_secrets(environment: str) -> str:
    return " ".join(
        f"{name}={shlex.quote(value if re.match(PUBLIC_VARIABLE, f'{name}={value}') else WITHHELD)}"
        for name, value in assignments(environment).items()
    )
