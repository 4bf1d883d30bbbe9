"""Which rows a line of a contract speaks of: a problem and its settings, on any backend."""

from typing import Any

import pandas as pd

from ...results.errors import InputError, listing, suggestion
from ...results.filter import equals
from ...results.members import host_count
from ...results.schema import EXTRA, OWN, Roles, parameters_of, plain
from ...results.spelling import DTYPES, dtype_named, parse_span
from ...results.wording import value_text
from .reader import Clause, Contract

# A delivery may always leave these to ksweep, whatever the bid fixed.
ADAPTIVE = ["samples", "warmup"]

Settings = dict[str, tuple[pd.Series, Any]]  # each one's values, and its default


def settings_of(rows: pd.DataFrame, roles: Roles) -> Settings:
    """What a contract holds equal beside the problem."""
    found = {
        (name if EXTRA + plain(name) in rows else plain(name)): (rows[name], roles.default[name])
        for name in (*roles.regime, *ADAPTIVE)
    }
    words = [name for name in rows.columns if name.startswith(("opt.", "env."))]
    found |= {name: (rows[name].fillna(""), "") for name in words}
    pairs = rows.loc[rows["member_count"] == 2, "members"].unique()
    hosts = rows["members"].map({pair: host_count(pair) for pair in pairs})
    return found | {
        "members": (rows["member_count"], -1),
        "hosts": (hosts.fillna(-1).astype(int), -1),
    }


def case_numbers(rows: pd.DataFrame, own: Settings, columns: list[str]) -> "pd.Series[int]":
    """Numbers the rows that are alike in these settings and columns."""
    keys = [*(values for values, _ in own.values()), *(rows[name] for name in columns)]
    return rows.groupby(keys, sort=False, dropna=False).ngroup()


def between_hosts(rows: pd.DataFrame) -> "pd.Series[bool]":
    return rows["members"].isin([one for one in rows["members"].unique() if host_count(one) > 1])


class Matcher:
    """Raises InputError for a word of the contract that can only be a slip."""

    def __init__(self, contract: Contract, rows: pd.DataFrame, roles: Roles) -> None:
        keys = ["op", "dtype", "problem", "max_time_s", "apart"]
        rows = rows.assign(apart=between_hosts(rows))
        self.case = case_numbers(rows, settings_of(rows, roles), keys)
        self._cases = rows[~self.case.duplicated()].reset_index(drop=True)
        self._settings = settings_of(self._cases, roles)
        self._agreed = contract.settings
        for name, (_, place) in contract.settings.items():
            if not self._is_setting(name):
                hint = suggestion(name, [*self._settings, "max_time"])
                raise InputError(f'{place}: the results have no setting "{name}"{hint}')

    def cases(self, clause: Clause) -> tuple[pd.Index, str]:
        """The cases that count for `clause`; if there are none, why those of its problem do not."""
        fitting = self._problem(clause)
        stated = {n: (v, clause.place) for n, v in clause.words.items() if self._is_setting(n)}
        if clause.between_hosts:  # its writer may have seen no run, so other settings are free
            fitting &= self._cases["apart"]
        else:
            stated = self._agreed | stated
        for name in stated if clause.between_hosts else dict.fromkeys([*self._settings, *stated]):
            fits, values = self._setting(name, stated.get(name))
            if fitting.any() and not (fitting & fits).any():
                others = listing(map(value_text, values[fitting].unique()))
                return self._cases.index[:0], f"only with {name}={others}".replace("=-1", "=auto")
            fitting &= fits
        return self._cases.index[fitting], ""

    def _is_setting(self, name: str) -> bool:
        return name in self._settings or name == "max_time" or name.startswith(("opt.", "env."))

    def _setting(self, name: str, stated: tuple[str, str] | None) -> tuple[pd.Series, pd.Series]:
        """Which cases meet a setting, and what they have."""
        cases = self._cases
        values, default = self._settings.get(name, (pd.Series("", cases.index), ""))
        if stated is None:
            return (values == default) | (name in ("members", "hosts")), values
        text, place = stated
        if name == "max_time":
            long = cases["max_time_s"] >= _number(text, name, place) * (1 - 1e-9)
            return long | (cases["load"] != "sustained"), cases["max_time_s"]
        known = [] if name.startswith(("opt.", "env.")) else [default]
        fits = _equals(values, text, name, place, known)
        return fits | ((values == default) & (name in ADAPTIVE)), values

    def _problem(self, clause: Clause) -> "pd.Series[bool]":
        cases, place = self._cases, clause.place
        if dtype_named(clause.dtype) not in {*DTYPES.values(), *cases["dtype"]}:
            hint = suggestion(clause.dtype, DTYPES.values())
            raise InputError(f'{place}: there is no type "{clause.dtype}"{hint}')
        own = cases["op"].str.lower() == clause.op
        if not own.any():
            if hint := suggestion(clause.op, cases["op"].unique(), 0.8):
                raise InputError(f'{place}: the results have no op "{clause.op}"{hint}')
            return own
        columns = [
            c for c in cases.columns if c.startswith(EXTRA) and cases.loc[own, c].notna().any()
        ]
        parameters = {c.removeprefix(EXTRA).removeprefix(OWN).lower(): c for c in columns}
        fitting = own & equals(cases["dtype"], clause.dtype)
        for name, text in clause.words.items():
            if name in parameters:
                fitting &= _equals(cases[parameters[name]], text, name, place, [])
            elif not self._is_setting(name):
                hint = (
                    suggestion(name, [*parameters, *self._settings])
                    or f"; it has {listing(parameters, 20)}"
                )
                raise InputError(f'{place}: {clause.op} has no parameter "{name}"{hint}')
        # What the line does not state is at its default, and so not in `problem`.
        stated = cases["problem"].map(
            lambda p: parameters_of(p.lower()).keys() <= clause.words.keys()
        )
        return fitting & stated.astype(bool)


def _number(text: str, name: str, place: str) -> float:
    try:
        span = parse_span(text, whole=name != "max_time")
    except InputError as error:
        raise InputError(f"{place}: {name}: {error}") from error
    if span.first != span.last:
        raise InputError(f"{place}: {name} takes one value; give each case its own line")
    return span.first


def _equals(values: pd.Series, text: str, name: str, place: str, known: list[Any]) -> pd.Series:
    if values.dtype.kind in "ifb":
        return values.astype(float) == _number(text, name, place)
    fits, others = equals(values, text), [*values.dropna().unique(), *known]
    if (
        known
        and not fits.any()
        and text.lower() not in known
        and (hint := suggestion(text, others, 0.7))
    ):
        raise InputError(f'{place}: {name} cannot be "{text}"{hint}')
    return fits
