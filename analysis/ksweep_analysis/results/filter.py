"""Picks rows by KEY=VALUE. The twin of src/sweep/filter.h; tests/e2e/test_sweep_only.py holds
both to one table."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
import yaml

from .errors import InputError, listing
from .schema import EXTRA, find_column, public_names
from .spelling import Span, dtype_named, parse_number, parse_span

NAME_JOINT = " | "  # between the names of a case that several shapes rows gave
SWEEP_KEYS = {"max_time": "max_time_s", "timeout": "timeout_s"}
MAX_DERIVED_VALUES = 1000


def select(rows: pd.DataFrame, conditions: Sequence[str], runs: pd.DataFrame) -> pd.DataFrame:
    """The rows that meet every KEY=VALUES and KEY!=VALUES. `runs` names their shorthands."""
    kept = pd.Series(True, index=rows.index)
    for condition in conditions:
        match = re.fullmatch(r"([^=!]+)(!?)=(.*)", condition, re.DOTALL)
        if not match:
            raise InputError(f'--only takes KEY=VALUE or KEY!=VALUE, not "{condition}"')
        key = SWEEP_KEYS.get(match[1].strip(), match[1].strip())
        by_op = shorthands(runs).get(key, {})
        found = matches(rows, key, match[3].strip(), by_op)
        if not found.any() and not match[2]:
            present = [] if by_op else rows[find_column(rows, key)].dropna().unique()
            hint = f"; the values are {listing(present)}" if len(present) else ""
            raise InputError(f"--only {condition} matches no row{hint}")
        kept &= ~found if match[2] else found
    if conditions and not kept.any():
        raise InputError(f"no row meets all of --only {' '.join(conditions)}")
    return rows[kept]


def equals(column: pd.Series, text: str) -> "pd.Series[bool]":
    """Where `column` holds the one value that `text` spells; to the letter, if any row does."""
    if column.dtype.kind in "ifb":
        pieces, whole = [] if ".." in text else [text.strip()], column.dtype.kind != "f"
        if np.isnan(parse_number(text)):
            return _within(column, _readable_spans(pieces, whole))
        return _within(column, _spans(text, pieces, whole))  # which refuses an ambiguous number
    exact = column.fillna("") == text
    return exact if exact.any() else _has_text(column, [text.strip()], [])


def shorthands(runs: pd.DataFrame) -> dict[str, dict[str, list[str]]]:
    """The targets of each shorthand, by op. One that derives its value has none."""
    found: dict[str, dict[str, list[str]]] = {}
    for line in "\n".join(runs["shorthands"]).splitlines():
        if len(words := line.split()) > 1:
            found.setdefault(words[1], {})[words[0]] = words[2:]
    return found


def matches(
    rows: pd.DataFrame, key: str, text: str, by_op: dict[str, list[str]]
) -> "pd.Series[bool]":
    pieces = _split(key, text)
    if by_op and key not in public_names(rows):
        column = pd.Series(pd.NA, rows.index, dtype="Int64")
    else:
        column = rows[find_column(rows, key)]
    if column.dtype.kind in "ifb":
        found = _within(column, _spans(text, pieces, whole=column.dtype.kind != "f"))
    else:
        # These hold numbers as text; any other text is a number only to a range.
        numeric = str(column.name).startswith(("opt.", "env."))
        numbers = [piece for piece in pieces if numeric or ".." in piece]
        found = _has_text(column, [text, *pieces], _readable_spans(numbers, whole=False))
        # Unless a plugin has a backend of that name, it stands for any but the host's.
        if (
            column.name == "backend"
            and "gpu" in map(str.lower, pieces)
            and "gpu" not in set(column)
        ):
            found |= column != "cpu"
    for op, targets in by_op.items():
        own, spans = rows[rows["op"] == op], _readable_spans(pieces, whole=True)
        if len(own):
            found[own.index] = sets(own, key, targets, spans)
    return found


def _split(key: str, text: str) -> list[str]:
    """Within [ ], a comma in a variable's value is part of it."""
    if text.startswith("["):
        with suppress(yaml.YAMLError, RecursionError):
            items = yaml.load(text, yaml.BaseLoader)
            if isinstance(items, list) and all(isinstance(item, str) for item in items):
                if key.startswith("env."):
                    return items
                text = ",".join(items)
    return [piece.strip() for piece in text.split(",")]


def _spans(text: str, pieces: list[str], whole: bool) -> list[Span]:
    if re.search(r"^[^[].*(?<=,)0\d\d(?!\d)", text):  # 4,096 is not meant as 4 and 96
        raise InputError(f'a comma makes a list, so write "{text}" without thousands marks')
    return [parse_span(piece, whole) for piece in pieces]


def _readable_spans(pieces: list[str], whole: bool) -> list[Span]:
    spans = []
    for piece in pieces:
        with suppress(InputError):
            spans.append(parse_span(piece, whole))
    return spans


def _within(column: pd.Series, spans: list[Span]) -> "pd.Series[bool]":
    numbers = column.to_numpy(dtype=float, na_value=np.nan)
    found = np.zeros(len(numbers), dtype=bool)
    for span in spans:
        found |= span.has(numbers)
    return pd.Series(found, column.index, dtype=bool)


def _has_text(column: pd.Series, texts: list[str], spans: list[Span]) -> "pd.Series[bool]":
    wanted = {dtype_named(text) if column.name == "dtype" else text.lower() for text in texts}

    def is_wanted(value: str) -> bool:
        names = value.split(NAME_JOINT) if column.name == "name" else []
        if any(name.strip().lower() in wanted for name in (value, *names)):
            return True
        if not spans or not re.fullmatch(r"true|false|[-+.\d](?!.*\.\.).*", value.lower()):
            return False
        numbers = np.array([own.first for own in _readable_spans([value], whole=False)])
        return any(span.has(numbers).any() for span in spans)

    values = column.fillna("")
    return values.isin([value for value in values.unique() if is_wanted(value)])


def sets(rows: pd.DataFrame, key: str, targets: list[str], spans: list[Span]) -> "pd.Series[bool]":
    """Where all the targets of a shorthand have one value, and that is in `spans`."""
    if not targets:
        return _derives(rows, key, spans)
    values = rows[[EXTRA + target for target in targets]].astype(float)
    return _within(values.min(axis=1), spans) & (values.min(axis=1) == values.max(axis=1))


def _derives(rows: pd.DataFrame, key: str, spans: list[Span]) -> "pd.Series[bool]":
    """Only its op can work a derived shorthand out, and a file holds no code."""
    op = rows["op"].iloc[0]
    if (op, key) != ("fft", "elements"):
        raise InputError(f"only {op}'s own code knows what {key} sets; name its parameters")
    given = [value for span in spans for value in span.values(MAX_DERIVED_VALUES + 1)]
    if len(given) > MAX_DERIVED_VALUES:
        raise InputError(
            f"{key} can be matched with at most {MAX_DERIVED_VALUES} values; give the range a step"
        )
    n, n2, n3, batch = (rows[EXTRA + name].to_numpy(float) for name in ("n", "n2", "n3", "batch"))
    found = np.zeros(len(rows), dtype=bool)
    for elements in given:
        found |= (elements >= 0) & (batch == np.maximum(elements // (n * n2 * n3), 1))
    return pd.Series(found, rows.index, dtype=bool)
