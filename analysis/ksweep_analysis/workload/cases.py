"""Finds the cases that a row of a workload means, as `ksweep run shapes=FILE` would read it."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from ..results.errors import InputError, listing
from ..results.filter import equals, matches, sets, shorthands
from ..results.reader import Results
from ..results.schema import EXTRA, parameters_of, plain, public_names
from ..results.spelling import WORDS, assignments, parse_span
from ..results.wording import value_text
from .mixes import NOT_RUN

CASE_COLUMNS = ("name", "sweep", "op", "dtype", "problem")
MAX_VALUES = 10_000  # of the ranges in one row
TRANSPOSED = {"m": "n", "n": "m", "trans_a": "trans_b", "trans_b": "trans_a"}

Row = dict[str, str]


class NoSuchCase(InputError):
    pass


@dataclass
class ShapesOptions:
    """What ksweep was told about a file when it ran it as shapes."""

    columns: dict[str, str] = field(default_factory=dict)  # THEIRS: OURS
    column_major: bool | None = False  # None where other shapes were, so that either may be meant
    names_op: bool = False


def options_of(path: Path, digest: str, runs: pd.DataFrame) -> ShapesOptions:
    """Of the shapes file with this hash, or else with this name."""
    hashed = [line.partition("  ") for line in "\n".join(runs["hashes"]).splitlines()]
    name = next((Path(known).name for own, _, known in hashed if own == digest), path.name)
    unknown = ShapesOptions()
    for words, sweep in zip(runs["assignments"], runs["sweep"], strict=True):
        given = dict(word.partition("=")[::2] for word in json.loads(words))
        for keys in (entry | given for entry in _entries(sweep)):
            column_major = bool(WORDS.get(str(keys.get("column_major")).lower()))
            if re.search(rf"(^|[/,'\[ ]){re.escape(name)}($|[,'\]])", str(keys.get("shapes"))):
                columns = {k[8:]: str(v) for k, v in keys.items() if k.startswith("columns.")}
                return ShapesOptions(columns, column_major, "op" in keys)
            if column_major and "shapes" in keys:
                unknown.column_major = None
    return unknown


def _entries(sweep: str) -> list[dict[str, Any]]:
    """Each with the file's defaults, and with `columns` spelt out."""

    def keys(layer: Any) -> dict[str, Any]:
        named = {f"columns.{theirs}": ours for theirs, ours in layer.get("columns", {}).items()}
        return {str(key): value for key, value in layer.items()} | named

    with suppress(yaml.YAMLError, AttributeError, TypeError, RecursionError):
        root = yaml.safe_load(sweep)
        root = {"sweeps": root} if isinstance(root, list) else root
        return [keys(root.get("defaults", {})) | keys(one) for one in root.get("sweeps", [root])]
    return [{}]


class CaseFinder:
    def __init__(self, rows: pd.DataFrame, results: Results, options: ShapesOptions) -> None:
        roles, self._options = results.roles, options
        self._usual = {plain(name): value_text(roles.default[name]) for name in roles.regime}
        self._columns = {
            name: column
            for name, column in public_names(rows).items()
            if column in (*CASE_COLUMNS, *roles.task, *roles.variant)
            or column.startswith((EXTRA, "opt.", "env."))
        }
        first = rows[["case", "side"]].drop_duplicates().index
        extras = [column for column in rows.columns if column.startswith(EXTRA)]
        self._cases = rows.loc[first, [*dict.fromkeys(["case", *self._columns.values(), *extras])]]
        self.ops = set(self._cases["op"].str.lower())
        self._shorthands = {
            key: {op: targets for op, targets in by_op.items() if op in self.ops}
            for key, by_op in shorthands(results.runs).items()
            if self.ops & by_op.keys()
        }
        self._masks: dict[tuple[str, str], pd.Series] = {}
        self.keys = [*dict.fromkeys([*self._columns, *self._shorthands, "column_major"])]

    def is_numeric(self, key: str) -> bool:
        column = self._columns.get(key)
        return key in self._shorthands or bool(column and self._cases[column].dtype.kind in "if")

    def has_name(self, name: str) -> bool:
        return bool(self._equal("name", name).any())

    def cases(self, row: Row) -> Iterator[int]:
        """One for each value of the row's ranges."""
        row = dict(row)
        regime = row.pop("regime", "")
        if self._options.names_op and row.get("op", "").lower() not in self.ops:
            row.pop("op", None)  # a profiler's word
        turned = WORDS.get(row.pop("column_major", "").lower(), self._options.column_major)
        transposed = {TRANSPOSED.get(key, key): text for key, text in row.items()}
        if ("k" in row or "size" in row) and transposed != row:
            if turned is None:
                raise InputError(
                    "the results' shapes were column-major, and this is another file; "
                    "add a column column_major that says whether it is too"
                )
            row = transposed if turned else row
        if not row:
            raise InputError("the row has a weight but names no case")
        ranges = {
            key: parse_span(text, whole=True).values(MAX_VALUES + 1)
            for key, text in row.items()
            if ".." in text and self.is_numeric(key)
        }
        if prod(map(len, ranges.values())) > MAX_VALUES:
            raise InputError(f"the row's ranges make more than {MAX_VALUES:,} cases")
        for values in product(*ranges.values()):
            own = dict(zip(ranges, map(value_text, values), strict=True))
            yield self._case(row | own, regime)

    def _case(self, row: Row, regime: str) -> int:
        fits = pd.Series(True, self._cases.index)
        for key in sorted(row, key=lambda key: key == "name"):
            narrower = fits & self._meets(key, row)
            # A name is only a label for a row that states a whole problem.
            labels = key == "name" and bool(row.keys() - set(CASE_COLUMNS))
            if not narrower.any() and labels and not all(self._unstated(fits, row)):
                continue
            if not narrower.any():
                others = self._cases.loc[fits, self._columns.get(key, "problem")].dropna().unique()
                raise NoSuchCase(
                    f'no such case: {key} is "{row[key]}", '
                    f"where the results have {listing(others) or 'none'}"
                )
            fits = narrower
        return self._plainest(self._in_regime(fits, regime), row)

    def recorded_case(self, problem_ids: pd.Series, row: pd.Series) -> int:
        """Of a row whose problem ksweep worked out, or whose several problems."""
        choices, name, ranks = row[["choices", "name", "traced_ranks"]]
        fits = self._cases["problem_id"].isin(problem_ids)
        fits &= (self._cases["member_count"] == ranks) | (ranks < 0)
        for key, text in assignments(choices).items():
            if key in self._columns and text.lower() not in ("all", "auto"):
                fits &= matches(self._cases, key, text, {})
        fits = self._in_regime(fits, row["regime"])
        named = fits & self._equal("name", name)
        return (
            self._plainest(named if name and named.any() else fits, {}) if fits.any() else NOT_RUN
        )

    def _in_regime(self, fits: pd.Series, regime: str) -> pd.Series:
        """Where a problem ran in several ways: that which a row's `regime` asks for, if any."""
        for key, text in (self._usual | assignments(regime)).items() if regime else ():
            narrower = fits & self._equal(key, text)
            fits = narrower if narrower.any() else fits
        return fits

    def _plainest(self, fits: pd.Series, row: Row) -> int:
        cases = self._cases[fits].drop_duplicates("case")
        # What the row leaves out is at its default, unless ksweep gave it to all of these cases.
        unstated = self._unstated(fits, row)
        plainest = [own == set.intersection(*unstated) for own in unstated]
        cases = cases.loc[plainest] if any(plainest) else cases
        if len(cases) > 1:
            differing = [
                name
                for name, column in self._columns.items()
                if column not in ("problem", "problem_id") and cases[column].nunique() > 1
            ]
            raise InputError(
                f"fits {len(cases)} cases, which differ in {listing(differing)}; "
                "add a column or --only"
            )
        return int(cases["case"].iloc[0])

    def _unstated(self, fits: pd.Series, row: Row) -> list[set[tuple[str, str]]]:
        """Of each case: its parameters that are neither in the row nor at their default."""
        keys = set(row)
        for key in row:
            for targets in self._shorthands.get(key, {}).values():
                keys |= set(targets or ["batch"])
        return [
            {item for item in parameters_of(problem).items() if item[0] not in keys}
            for problem in self._cases[fits].drop_duplicates("case")["problem"]
        ]

    def _meets(self, key: str, row: Row) -> pd.Series:
        found = self._equal(key, row[key]).copy()
        for op, targets in self._shorthands.get(key, {}).items():
            own = self._cases[self._cases["op"] == op]
            # A parameter beats a shorthand that would set it.
            left = [target for target in targets if target not in row]
            overruled = not left if targets else "batch" in row
            found[own.index] = overruled or sets(own, key, left, [parse_span(row[key], whole=True)])
        return found

    def _equal(self, key: str, text: str) -> pd.Series:
        if key not in self._columns:
            return pd.Series(False, self._cases.index)
        if (key, text) not in self._masks:
            self._masks[key, text] = equals(self._cases[self._columns[key]], text)
        return self._masks[key, text]
