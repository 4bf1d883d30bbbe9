"""Reads a workload: a CSV file in which each row picks a case and says how much it counts."""

import hashlib
import math
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from ..results.errors import InputError, listing, suggestion
from ..results.reader import Results
from ..results.spelling import WORDS, parse_number, parse_value
from .cases import CaseFinder, NoSuchCase, Row, ShapesOptions, options_of
from .mixes import GAP, NOT_RUN, Mix, Part
from .problems import COMMUNICATION, HOST, IDLE, NETWORK, OTHER
from .sheet import Sheet, letters, read_bytes, read_sheet

CALLS, SECONDS, SHARE = KINDS = " calls", " seconds", " share"  # no parameter has such a name
WEIGHTS = {
    **dict.fromkeys(["weight", "weights", "count", "calls"], CALLS),
    **{"traceds": SECONDS, "share": SHARE, "timeshare": SHARE},
}
TRAITS = {letters(name): f" {name}" for name in Part._fields[Part._fields.index("share") + 1 :]}
REMARKS = {"reason": "", "regime": "regime"}  # no part of a case's name
UNRUN = {OTHER: "", IDLE: HOST, COMMUNICATION: NETWORK}  # by op, what limits the row
# As ksweep has them for shapes files.
SYNONYMS = {
    "trans_a": "atranspose atransposed atrans at transposea transposeda opa ta",
    "trans_b": "btranspose btransposed btrans bt transposeb transposedb opb tb",
    "batch": "numbatches numbatch nbatches nbatch batchcount batchnum batches",
    "dtype": "atype btype abtype adtype bdtype typea typeb dtypea dtypeb datatype intype indtype "
    "inputtype inputdtype weightdtype",
}
ROUNDING = 0.02  # by which shares may add up to more than the whole


def read_weights(path: Path, rows: pd.DataFrame, results: Results) -> tuple[Mix, list[str]]:
    """With any warnings. `rows` have a `case` and a `side`."""
    digest = _hash_by_name(path, results.workloads)
    content = b"" if digest else read_bytes(path)
    digest = digest or hashlib.sha256(content).hexdigest()
    recorded = results.workloads[results.workloads["hash"] == digest]
    if len(recorded):
        return _mix(
            path, _recorded_parts(path, recorded, CaseFinder(rows, results, ShapesOptions()))
        ), []
    options = options_of(path, digest, results.runs)
    finder = CaseFinder(rows, results, options)
    keys = REMARKS | TRAITS | {letters(key): key for key in finder.keys} | WEIGHTS
    keys["tracedranks"] = "member_count"

    def key_of(title: str) -> str | None:
        """It is "" for a column that is to be passed over, and None for an unknown one."""
        alike = (ours for name, ours in options.columns.items() if letters(name) == letters(title))
        ours = options.columns.get(title) or next(alike, "")  # a file may have both K and k
        return keys.get(letters(ours or title), "" if ours or not title else None)

    def score_of(titles: list[str]) -> int:
        known = list(filter(None, map(key_of, titles)))
        return len(known) if sum(map(bool, titles)) > 1 and set(known) & set(KINDS) else 0

    if not (sheet := read_sheet(path, content, score_of)):
        raise InputError(
            f'{path}: no header with a "weight" column (or "calls", or "share") '
            'and one such as "name" or "m"'
        )
    columns = _with_synonyms(sheet, list(map(key_of, sheet.titles)), finder.keys)
    table = _Table(sheet, columns, finder, options.names_op)
    return _mix(path, table.parts()), sheet.warnings


def _hash_by_name(path: Path, lines: pd.DataFrame) -> str:
    """Where `path` is no file, but the name of a workload that was run, such as a ready one."""
    named = [file for file in lines["file"].unique() if Path(file).stem == str(path)]
    hashes = [] if path.is_file() else lines.loc[lines["file"].isin(named), "hash"].unique()
    if len(hashes) > 1:
        raise InputError(f"{path}: the runs took different files of this name; give the file")
    return str(next(iter(hashes), ""))


def _recorded_parts(path: Path, lines: pd.DataFrame, finder: CaseFinder) -> Iterator[Part]:
    """From /workloads, as the first of the files that ran the workload read it."""
    lines = lines[lines["source"] == lines["source"].min()]
    weights = [name for name in ("calls", "traced_s", "share") if lines[name].notna().any()]
    if not weights:
        raise InputError(f'{path}: no column "calls", "weight", "share" or "traced_s" has a number')
    for _, own in lines.groupby(["line", "part"]):
        row = own.iloc[0].copy()
        is_gap, location = not row["problem_id"], f"{path}:{row['line']}"
        if unread := [n for n in weights if not (row[n] >= 0 or (is_gap and n == "calls"))]:
            raise InputError(f"{location}: {unread[0]} is not a number such as 1200 or 0.5")
        try:
            case = GAP if is_gap else finder.recorded_case(own["problem_id"], row)
        except InputError as error:
            raise InputError(f"{location}: {error}") from error
        text = " ".join(filter(None, row[["op", "dtype", "name", "problem"]]))
        row["limited_by"] = UNRUN.get(row["op"].lower()) or row["limited_by"]
        yield Part(case, text, *row[list(Part._fields[2:])])


def _with_synonyms(sheet: Sheet, columns: list[str | None], keys: list[str]) -> list[str | None]:
    """With other tools' titles understood."""
    synonyms = [
        next((key for key, words in SYNONYMS.items() if letters(title) in words.split()), "")
        for title in sheet.titles
    ]
    for position, title in enumerate(sheet.titles):
        typed = "dtype" in synonyms or columns.count("dtype") > 1
        if typed and re.fullmatch("d[-_ ]type", title.lower()):
            columns[position] = ""  # the type of the output D
        elif columns[position] and columns[position] in columns[:position]:
            raise InputError(f'{sheet.location}: "{title}" repeats an earlier column')
    for position, key in enumerate(synonyms):
        if key in keys and columns[position] is None:
            columns[position] = "" if key in columns else key
    return columns


class _Table:
    def __init__(
        self, sheet: Sheet, columns: list[str | None], finder: CaseFinder, names_op: bool
    ) -> None:
        self._sheet, self._columns, self._finder, self._names_op = sheet, columns, finder, names_op
        self._titles = dict(zip(columns, sheet.titles, strict=True))
        self._ignored: dict[str, None] = {}
        self._unknown: list[tuple[str, str, str]] = []  # each row's location, weight and fault

    def parts(self) -> list[Part]:
        parts: list[Part] = []
        for location, cells in self._sheet.rows:
            try:
                parts += self._parts_of(location, cells)
            except InputError as error:
                raise InputError(f"{location}: {error}") from error
        if self._unknown and (len(parts) == len(self._unknown) or not self._is_timed()):
            (location, _, fault), *rest = self._unknown
            more = [f"line {at.rpartition(':')[2]} (weight {weight})" for at, weight, _ in rest]
            raise InputError(f"{location}: {fault}" + f"; nor for {listing(more, 99)}" * bool(more))
        if self._ignored:
            self._sheet.warnings.append(f"{self._sheet.location}: ignored {listing(self._ignored)}")
        return parts

    def _is_timed(self) -> bool:
        return SECONDS in self._titles or SHARE in self._titles

    def _parts_of(self, location: str, cells: list[str]) -> Iterator[Part]:
        finder, sheet = self._finder, self._sheet
        filled = [one for one in zip(self._columns, sheet.titles, cells, strict=False) if one[2]]
        row: Row = {key: cell for key, _, cell in filled if key}
        lone = len(filled) == 1 and not re.search(r"^\d|[,;\t]", cells[-1])
        if lone and not finder.has_name(cells[-1]):
            sheet.warnings.append(f"{location}: ignoring this row, as it has no values")
            return
        op = row.get("op", "").lower()
        traits = self._traits(row)
        row = {key: cell for key, cell in row.items() if key not in TRAITS.values()}
        if op in UNRUN and op not in finder.ops:
            weights = self._weight(SECONDS, row), self._weight(SHARE, row)
            part = Part(GAP, "", math.nan, *weights, **traits)
            yield part._replace(limited_by=UNRUN[op] or part.limited_by)
            return
        calls, seconds, share = (self._weight(kind, row) for kind in KINDS)
        text = " ".join(
            cell if key in ("op", "dtype", "name") else f"{title}={cell}"
            for key, title, cell in filled
            if key not in (*KINDS, *TRAITS.values()) and letters(title) not in REMARKS
        )
        cases = [NOT_RUN]
        if not op or op in finder.ops or self._names_op:
            self._ignore([title for key, title, _ in filled if key is None])
            row = {k: sheet.number(v) if finder.is_numeric(k) else v for k, v in row.items()}
            try:
                cases = list(finder.cases({k: v for k, v in row.items() if k not in KINDS}))
            except NoSuchCase as error:
                if calls != 0:
                    self._unknown.append((location, row.get(CALLS, ""), str(error)))
        elif hint := suggestion(op, finder.ops, 0.85):
            raise InputError(f'the results have no op "{op}"{hint}')
        for case in cases:
            yield Part(case, text, calls, seconds / len(cases), share / len(cases), **traits)

    def _traits(self, row: Row) -> dict[str, Any]:
        traits: dict[str, Any] = {k[1:]: row[k].lower() for k in TRAITS.values() if k in row}
        for name in traits.keys() - {"limited_by"}:
            text = self._sheet.number(traits[name])
            traits[name] = WORDS[text] if text in WORDS else parse_value(text, whole=False)
            if traits[name] < 0:
                raise InputError(f'{name} cannot be "{text}"')
        return traits

    def _ignore(self, titles: list[str]) -> None:
        for title in titles:
            if title not in self._ignored and (
                hint := suggestion(title.lower(), [*self._finder.keys, "weight", "calls"], 0.8)
            ):
                raise InputError(f'the results have no column "{title}"{hint}')
            self._ignored[title] = None

    def _weight(self, kind: str, row: Row) -> float:
        if kind not in self._titles:
            return math.nan
        text = row.get(kind, "")
        if kind == CALLS:
            return _calls(text, self._sheet)
        number = self._sheet.number(text)
        in_percent = kind == SHARE and "%" in self._titles[kind] and "%" not in text
        value = parse_value(number, whole=False) / (100 if in_percent else 1)
        if value < 0 or (kind == SHARE and value > 1):
            example = "a share such as 40% or 0.4" if kind == SHARE else "a time"
            raise InputError(f'"{text}" is not {example}')
        return value


def _calls(text: str, sheet: Sheet) -> float:
    mark = r"\." if sheet.separator == "," else "[.,]"
    if match := re.fullmatch(rf"([1-9]\d{{0,2}}){mark}(\d{{3}})", text):
        either = f"{match[1]}{match[2]} or {match[1]}.{match[2]}0"
        raise InputError(f'the weight "{text}" is ambiguous; write {either}')
    calls = parse_number(sheet.number(text).replace(",", "."))
    if not math.isfinite(calls):
        advice = '; shares of the time go in a column "share"' * text.endswith("%")
        raise InputError(f'the weight "{text}" is not a number such as 1200 or 0.5{advice}')
    return calls


def _mix(path: Path, found: Iterable[Part]) -> Mix:
    parts = pd.DataFrame(found, columns=Part._fields)
    if (stated := parts["share"].sum()) > 1 + ROUNDING:
        raise InputError(f"{path}: the shares add up to {stated:.0%}")
    total_s = parts["traced_s"].sum()
    parts["share"] = (parts["traced_s"] / total_s).fillna(parts["share"] / max(stated, 1))
    untimed = (parts["case"] == GAP) & parts["share"].isna()
    parts.loc[parts["calls"] == 0, "case"] = GAP
    parts = parts[untimed | (parts[["calls", "share", "overlapped_s"]] > 0).any(axis="columns")]
    cases = parts[parts["case"] != GAP]
    if cases.empty:
        raise InputError(f"{path}: no row has a weight above 0")
    if (cases["case"] == NOT_RUN).all():
        raise InputError(
            f"{path}: the results have none of its cases, such as {cases['text'].iloc[0]}"
        )
    if (rest := 1 - parts["share"].sum(min_count=1)) > 1e-9:
        parts = pd.concat([parts, pd.DataFrame([Part(GAP, "", share=rest)])])
    parts["overlapped"] = parts["overlapped_s"] / total_s if total_s else 0.0
    return Mix(parts.astype({"stand_in": bool}).reset_index(drop=True))
