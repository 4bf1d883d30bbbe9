"""Reads a workload mix: a CSV file in which each row picks a case and says how often it is run."""

import csv
import io
import math
import re
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from ..conditions import equals
from ..errors import InputError, listing, suggestion
from ..schema import EITHER, EXTRA, Roles, plain, public_names
from ..spelling import parse_number

MAX_BYTES = 16 << 20
WEIGHT_NAMES = ("weight", "weights", "count", "calls")
CASE_COLUMNS = ("name", "sweep", "op", "dtype", "problem")
SEPARATORS = ",;\t|"

Line = tuple[int, list[str]]


def read_weights(
    path: Path, rows: pd.DataFrame, roles: Roles
) -> tuple["pd.Series[float]", list[str]]:
    """The calls of each `case` of `rows`, and the headers that were ignored."""
    names = {
        _bare(name): column
        for name, column in public_names(rows).items()
        if column in (*CASE_COLUMNS, *roles.task, *roles.variant)
        or column.startswith((EXTRA, EITHER, "opt.", "env."))
    }
    (header_line, header), lines = _table(path)
    columns, ignored = _columns(f"{path}:{header_line}", header, names)
    cases = rows.drop_duplicates(["case", "side"])[["case", *dict.fromkeys(names.values())]]
    calls: dict[int, float] = {}
    for number, cells in lines:
        place = f"{path}:{number}"
        if any(cells[len(header) :]):
            raise InputError(f"{place}: more cells than the header has; quote any with a comma")
        wanted = {columns[i]: cell for i, cell in enumerate(cells) if cell and i in columns}
        weight = _weight(place, wanted.pop("weight", ""))
        case = _find_case(place, cases, wanted)
        calls[case] = calls.get(case, 0) + weight
    weights = pd.Series(calls, dtype=float)
    if not weights.any():
        raise InputError(f"{path}: no row has a weight above 0")
    return weights[weights > 0], ignored


def _bare(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.lower())


def _table(path: Path) -> tuple[Line, list[Line]]:
    """The header, which is the first row to name a weight and something else, and what follows."""
    try:
        with path.open(encoding="utf-8-sig", newline=None) as file:
            text = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save it as CSV UTF-8") from error
    if len(text) > MAX_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_BYTES >> 20} MiB")
    tables = []
    for separator in SEPARATORS:
        lines = _lines(path, text, separator)
        for number, cells in lines:
            if sum(map(bool, cells)) > 1 and any(_bare(cell) in WEIGHT_NAMES for cell in cells):
                tables.append(((number, cells), [line for line in lines if line[1] != cells]))
    if not tables:
        raise InputError(f'{path}: no header with a "weight" column and one such as "name" or "m"')
    return max(tables, key=lambda table: len(table[0][1]))


def _lines(path: Path, text: str, separator: str) -> Iterator[Line]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            if any(cells) and not cells[0].startswith("#"):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"{path}:{reader.line_num}: {error}") from error


def _columns(
    place: str, header: list[str], names: dict[str, str]
) -> tuple[dict[int, str], list[str]]:
    names = {**names, **dict.fromkeys(WEIGHT_NAMES, "weight")}
    columns: dict[int, str] = {}
    ignored = []
    for position, cell in enumerate(header):
        column = names.get(_bare(cell))
        if column in columns.values():
            raise InputError(f'{place}: "{cell}" repeats an earlier column')
        if column:
            columns[position] = column
        elif cell:
            hint = suggestion(cell.lower(), map(plain, names.values()), 0.8)
            if hint:
                raise InputError(f'{place}: the results have no column "{cell}"{hint}')
            ignored.append(cell)
    return columns, ignored


def _weight(place: str, text: str) -> float:
    if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text):
        whole, fraction = re.split("[.,]", text)
        raise InputError(
            f'{place}: the weight "{text}" is ambiguous; '
            f"write {whole}{fraction} or {whole}.{fraction}0"
        )
    weight = parse_number(re.sub(r"\s(?=\d{3}\b)", "", text).replace(",", "."))
    if not math.isfinite(weight):
        raise InputError(f'{place}: the weight "{text}" is not a number such as 1200 or 0.5')
    return weight


def _find_case(place: str, cases: pd.DataFrame, wanted: dict[str, str]) -> int:
    if not wanted:
        raise InputError(f"{place}: the row has a weight but names no case")
    for column, text in wanted.items():
        found = cases[equals(cases[column], text)]
        if found.empty:
            raise InputError(
                f'{place}: no such case: {plain(column)} is "{text}", '
                f"where the results have {listing(cases[column].dropna().unique()) or 'none'}"
            )
        cases = found
    cases = cases.drop_duplicates("case")
    if len(cases) > 1:
        differing = [
            name
            for name, column in public_names(cases).items()
            if column not in ("case", "problem", "problem_id") and cases[column].nunique() > 1
        ]
        raise InputError(
            f"{place}: fits {len(cases)} cases, which differ in {listing(differing)}; "
            "add a column or --only"
        )
    return int(cases["case"].iloc[0])
