"""Decides which rows of different sides are the same case."""

import re

import pandas as pd

from ..results.errors import InputError, listing
from ..results.schema import EXTRA, SKIPPED, Roles, group_numbers, plain


def match(rows: pd.DataFrame, labels: list[str], by: str | None, roles: Roles) -> pd.DataFrame:
    """Adds a `case` column, whose numbers follow op, type and size. `by` may differ in a case."""
    keys = _keys(rows, by, roles)
    task = group_numbers(keys, [name for name in roles.task if name != by])
    _require_overlap(rows, keys, task, labels, roles)
    for name in roles.variant:
        if name != by:
            task = _split_by_variant(rows, task, keys[name], labels)
    rows = rows.assign(case=task)
    by_size = ["op", "dtype", *roles.regime, "flop_count", "byte_count"]
    order = rows[[*by_size, "case"]].drop_duplicates().sort_values(by_size, kind="stable")["case"]
    return rows.assign(case=pd.Index(order.unique()).get_indexer(pd.Index(task)))


def _keys(rows: pd.DataFrame, by: str | None, roles: Roles) -> pd.DataFrame:
    """The columns to match on, with all trace of `by` taken out of them."""
    keys = rows[[*roles.task, *roles.variant]].copy()
    if by is None:
        return keys
    kind, _, name = by.partition(".")
    word = rf"(?:^| )'?{re.escape(name if kind in ('opt', 'env') else plain(by))}=(?:'[^']*'|\S*)"
    if kind in ("opt", "env") and name:
        column = "options" if kind == "opt" else "env"
        keys[column] = keys[column].str.replace(word, "", regex=True).str.strip()
    elif by in ("op", "dtype") or by.startswith(EXTRA):
        problem = rows[["op", "dtype"]].assign(
            problem=rows["problem"].str.replace(word, "", regex=True).str.strip()
        )
        keys["problem_id"] = group_numbers(problem, [c for c in problem.columns if c != by])
    return keys


def _require_overlap(
    rows: pd.DataFrame, keys: pd.DataFrame, task: "pd.Series[int]", labels: list[str], roles: Roles
) -> None:
    base = rows["side"] == 0
    for side, label in enumerate(labels[1:], 1):
        other = rows["side"] == side
        if task[other].isin(task[base]).any():
            continue
        cause = "they ran different problems"
        if keys.loc[other, "problem_id"].isin(keys.loc[base, "problem_id"]).any():
            cause = "their problems were timed differently" + "".join(
                f"; {plain(name)} is {listing(rows.loc[base, name].unique())} "
                f"against {listing(rows.loc[other, name].unique())}"
                for name in roles.task[1:]
                if set(rows.loc[base, name].unique()) != set(rows.loc[other, name].unique())
            )
        raise InputError(f"{labels[0]} and {label} have no case in common: {cause}")


def _split_by_variant(
    rows: pd.DataFrame, task: "pd.Series[int]", variant: pd.Series, labels: list[str]
) -> "pd.Series[int]":
    """Where a side ran a task in several ways, pairs like with like, or else asks."""
    table = pd.DataFrame({"task": task, "side": rows["side"], "variant": variant})
    ran = table[~rows["status"].isin(SKIPPED)].drop_duplicates()
    several = ran[ran.duplicated(["task", "side"], keep=False)]
    tried = table[table["task"].isin(several["task"])].drop_duplicates()
    sides_with_task = tried.groupby("task")["side"].nunique()
    sides_with_variant = tried.groupby(["task", "variant"]).size().rename("sides")
    choices = several.join(sides_with_variant, on=["task", "variant"])
    unpaired = choices[choices["sides"] < choices["task"].map(sides_with_task)]
    if len(unpaired):
        first, name = unpaired.iloc[0], plain(str(variant.name))
        same = (several["task"] == first["task"]) & (several["side"] == first["side"])
        row = rows.loc[unpaired.index[0]]
        raise InputError(
            f"{labels[first['side']]} ran {row['op']} {row['problem']} with {name} "
            f"{listing(several.loc[same, 'variant'])}; choose with --only {name}=VALUE,... "
            f"or --only '{name}!=VALUE,...'"
        )
    table["variant"] = variant.astype(str).where(task.isin(several["task"]), "")
    return group_numbers(table, ["task", "variant"])
