"""Numbers and cases as people read them."""

import math
import re
from collections.abc import Mapping
from typing import Any

import pandas as pd

# Data sheets stop at tera too.
PREFIXES = {-3: "n", -2: "µ", -1: "m", 0: "", 1: "k", 2: "M", 3: "G", 4: "T"}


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


def ratio_text(ratio: float) -> str:
    return f"{ratio:.3f}" if 0.1 <= ratio < 10 else digits(ratio)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def brief_problem(problem: str) -> str:
    """Shortens "m=8 n=8 k=8" to "m=n=k=8", and "bytes=1048576" to "1 MiB"."""
    problem = re.sub(r"\bm=(\d+) n=\1 k=\1\b", r"m=n=k=\1", problem)
    return re.sub(r"\bbytes=(\d+)", lambda match: _binary_size(int(match[1])), problem)


def _binary_size(size_bytes: int) -> str:
    power = max(p for p in range(5) if size_bytes % 1024**p == 0)
    return f"{size_bytes // 1024**power} {('B', 'KiB', 'MiB', 'GiB', 'TiB')[power]}"


def regime_text(row: Mapping[Any, Any]) -> str:
    words = [f"{row['timer']} timer", f"{row['cache']} cache", f"{row['load']} load"]
    words += [row["residency"]] * (row["residency"] != "resident")
    words += ["pinned"] * bool(row["pinned"])
    return ", ".join(words)


def case_texts(cases: pd.DataFrame, details: list[str]) -> "pd.Series[str]":
    """Names each case by its problem, and by those `details` in which its op's cases differ."""
    text = cases["op"] + " " + cases["dtype"] + " " + cases["problem"]
    text += (" (" + cases["name"] + ")").where(cases["name"] != "", "")
    for name in details:
        varies = cases.groupby("op")[name].transform("nunique") > 1
        value = cases[name].astype(str)
        word = value if name in ("options", "env") else f"{name}=" + value
        text += (" " + word).where(varies & ~value.isin(["", "-1"]), "")
    return text.str.strip()
