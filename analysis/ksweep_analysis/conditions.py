"""Picks rows by KEY=VALUE, with values spelt as in a sweep."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from .errors import InputError, listing
from .schema import find_column

FLAGS = {
    **dict.fromkeys(["true", "t", "yes", "y", "on"], 1.0),
    **dict.fromkeys(["false", "f", "no", "n", "off"], 0.0),
}
MULTIPLES = {
    **{letter: 1000.0**power for power, letter in enumerate("kmgt", 1)},
    **{f"{letter}i": 1024.0**power for power, letter in enumerate("kmgt", 1)},
}
UNITS = {"%": 0.01, "ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0}
DTYPE_SPELLINGS = {
    "f64": "fp64 float64 double",
    "f32": "fp32 float32 float single",
    "tf32": "tfloat32 tensorfloat32",
    "f16": "fp16 float16 half",
    "bf16": "bfloat16",
    "fp8": "float8 e4m3 fp8_e4m3 float8_e4m3fn",
    "int8": "i8 s8",
}
DTYPES = {other: name for name, others in DTYPE_SPELLINGS.items() for other in others.split()}


def parse_number(text: str) -> float:
    """Reads 4096, 4096.0, 1e3, 4Ki and 2M. Anything else is NaN."""
    pattern = r"\+?((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?) ?(?:([kmgt]i?)b?)?"
    match = re.fullmatch(pattern, text.strip().lower())
    return float(match[1]) * MULTIPLES.get(match[2], 1) if match else np.nan


def _parse_value(text: str) -> float:
    """As in a sweep: with 1_000, 1% and 5ms, and without 4K, which may mean 4000 or 4096."""
    word = text.strip().lower().replace("_", "")
    if re.fullmatch(r"[\d.]+ ?[kmgt]b?", word):
        raise InputError(f'"{text}" can be read in two ways; write it out, or as in 4Ki')
    for unit, size in UNITS.items():
        if word.endswith(unit):
            return parse_number(word.removesuffix(unit)) * size
    return parse_number(word)


def equals(column: pd.Series, text: str) -> "pd.Series[bool]":
    """Where `column` holds the one value that `text` spells."""
    word = text.strip().lower()
    if column.dtype.kind in "ifb":
        return column.astype(float) == (FLAGS[word] if word in FLAGS else _parse_value(word))
    if column.name == "dtype":
        word = word.removeprefix("torch.")
        word = DTYPES.get(word, word)
    exact = column.fillna("") == text
    return exact if exact.any() else column.fillna("").str.strip().str.lower() == word


def select(rows: pd.DataFrame, conditions: Sequence[str]) -> pd.DataFrame:
    """The rows that meet every KEY=VALUES and KEY!=VALUES."""
    kept = pd.Series(True, index=rows.index)
    for condition in conditions:
        match = re.fullmatch(r"([^=!]+)(!?)=(.*)", condition, re.DOTALL)
        if not match:
            raise InputError(f'--only takes KEY=VALUE or KEY!=VALUE, not "{condition}"')
        column = rows[find_column(rows, match[1].strip())]
        found = equals(column, match[3])  # a model's name may itself hold a comma
        if not found.any():
            for text in match[3].split(","):
                found |= _within(column, text) if ".." in text else equals(column, text)
        if not found.any() and not match[2]:
            present = listing(column.dropna().unique())
            raise InputError(f"--only {condition} matches no row; the values are {present}")
        kept &= ~found if match[2] else found
    if conditions and not kept.any():
        raise InputError(f"no row meets all of --only {' '.join(conditions)}")
    return rows[kept]


def _within(column: pd.Series, text: str) -> "pd.Series[bool]":
    """FIRST..LAST, with an optional /STEP or /xFACTOR."""
    bounds, _, step_text = text.partition("/")
    first, last = (_parse_value(bound) for bound in bounds.split("..", 1))
    step = _parse_value(step_text.removeprefix("x")) if step_text else 1
    geometric = step_text.startswith("x")
    if not (first <= last and step > geometric and (first > 0 or not geometric)):
        raise InputError(f'"{text}" is not a range such as 128..4096, 128..4096/128 or 8..1Ki/x2')
    values = pd.to_numeric(column, errors="coerce").astype(float)
    values = values.where(values.between(first, last))
    if not step_text:
        return values.notna()
    steps = (values / first).apply(np.log) / np.log(step) if geometric else (values - first) / step
    return pd.Series((steps - steps.round()).abs() < 1e-9)
