"""Numbers and cases as people read them."""

import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from .errors import listing
from .schema import Roles, plain

# Data sheets stop at tera too.
PREFIXES = {-3: "n", -2: "µ", -1: "m", 0: "", 1: "k", 2: "M", 3: "G", 4: "T"}


def printable(text: str) -> str:
    """One line, with nothing in it that a terminal would obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", text)


def digits(value: float) -> str:
    """Three significant digits, with no exponent."""
    if not math.isfinite(value) or value == 0:
        return "0" if value == 0 else "-"
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.{max(0, 2 - math.floor(math.log10(abs(rounded))))}f}"


def prefix_for(value: float, unit: str) -> tuple[float, str]:
    """The factor and SI prefix that leave one to three digits of `value` before the point."""
    power = math.floor(math.log10(float(f"{value:.3g}")) / 3) if value > 0 else 0
    power = min(max(power, min(PREFIXES)), 0 if unit == "s" else max(PREFIXES))
    return 1000.0**power, PREFIXES[power]


def quantity(value: float, unit: str) -> str:
    if not math.isfinite(value):
        return "-"
    factor, prefix = prefix_for(value, unit)
    return f"{digits(value / factor)} {prefix}{unit}"


def duration_text(span_s: float) -> str:
    unit, size_s = ("h", 3600) if span_s >= 3600 else ("min", 60) if span_s >= 60 else ("s", 1)
    return f"{span_s / size_s:.3g} {unit}"


def ratio_text(ratio: float) -> str:
    return f"{ratio:.3f}" if 0.1 <= ratio < 10 else digits(ratio)


def error_text(rel_error: float) -> str:
    return f"{rel_error:.1e}".replace("e-0", "e-") if rel_error > 0 else digits(rel_error)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def cases_text(titles: "pd.Series[str]", limit: int = 1) -> str:
    """Counts the distinct ones, and names the first."""
    return f"{count(titles.nunique(), 'case')}: {listing(titles.unique(), limit)}"


def brief_problem(problem: str) -> str:
    """Shortens "m=8 n=8 k=8" to "m=n=k=8", and "bytes=1048576" to "1 MiB"."""
    problem = re.sub(r"\bm=(\d+) n=\1 k=\1\b", r"m=n=k=\1", problem)
    return re.sub(r"\bbytes=(\d+)", lambda match: _binary_size(int(match[1])), problem)


def _binary_size(size_bytes: int) -> str:
    power = max(p for p in range(5) if size_bytes % 1024**p == 0)
    return f"{size_bytes // 1024**power} {('B', 'KiB', 'MiB', 'GiB', 'TiB')[power]}"


def work_of(rows: pd.DataFrame) -> pd.DataFrame:
    """The `work` of one call that a rate counts, and its `unit`; empty where an op has no rate."""
    on_bus = rows["busbw_gbytes_s"] > 0
    counts_flops = (rows["flop_count"] > 0) & ~on_bus
    work = rows["flop_count"].where(counts_flops, rows["byte_count"]).astype(float)
    work = work.mask(on_bus, rows["busbw_gbytes_s"] * 1e9 * rows["time_s"])
    kinds = [counts_flops & (rows["dtype"] == "int8"), counts_flops, work > 0]
    unit = pd.Series(np.select(kinds, ["OP", "FLOP", "B"], ""), rows.index, dtype=str)
    return pd.DataFrame({"work": work.where(work > 0), "unit": unit})


def size_text(size_bytes: float) -> str:
    return f"{size_bytes / 2**30:,.1f} GiB" if size_bytes > 0 else ""


def value_text(value: object) -> str:
    """As a sweep spells it."""
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def regime_text(row: Mapping[Any, Any], roles: Roles) -> str:
    """Timer, cache and load, and whatever else is not at its default."""
    words = [f"{row[name]} {name}" for name in ("timer", "cache", "load")]
    for name in roles.regime:
        if name not in ("timer", "cache", "load") and row[name] != roles.default[name]:
            word = f"{plain(name)}={value_text(row[name])}"
            words.append({"residency": row[name], "pinned": name}.get(name, word))
    return ", ".join(words)


def case_texts(
    cases: pd.DataFrame, details: list[str], roles: Roles, brief: bool = False
) -> "pd.Series[str]":
    """Names each case by its problem, and by those `details` in which its op's cases differ.

    A `brief` text has the case's name in place of its problem, if no other problem has that name.
    """
    problem = cases["problem"].map(brief_problem) if brief else cases["problem"]
    named = problem + (" (" + cases["name"] + ")").where(cases["name"] != "", "")
    if brief:
        apart = cases.groupby(["op", "dtype", "name"])["problem"].transform("nunique") == 1
        named = cases["name"].where(apart & (cases["name"] != ""), named)
    computes = (cases["flop_count"] > 0) | (cases["dtype"] != "f32")
    text = cases["op"] + (" " + cases["dtype"]).where(computes, "") + " " + named
    for name in (name for name in details if cases[name].nunique() > 1):
        varies = cases.groupby("op")[name].transform("nunique") > 1
        value = cases[name].map(value_text).astype(str)
        word = value if name in ("options", "env") else f"{plain(name)}=" + value
        silent = value.isin(["", "-1"]) | ((value == "false") & (roles.default.get(name) is False))
        text = text.str.rstrip() + (" " + word).where(varies & ~silent, "")
    return text.str.strip()
