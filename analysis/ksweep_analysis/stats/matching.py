"""Decides which rows of different sides are the same case."""

import numpy as np
import pandas as pd

from ..results.errors import InputError, listing
from ..results.schema import EXTRA, FAILED, SKIPPED, Roles, group_numbers, parameters_of, plain
from ..results.wording import value_text
from .choice import at_best
from .estimators import at_equal_work


def match(
    rows: pd.DataFrame, labels: list[str], by: str | None, roles: Roles
) -> tuple[pd.DataFrame, list[str]]:
    """Adds a `case` column, whose numbers follow op, type and size. `by` may differ in a case.

    A side may become several, whose `family` is its old number.
    """
    keys = rows[roles.task].copy()
    if by and (by in ("op", "dtype") or by.startswith(EXTRA)):
        rest = rows["problem"].map(
            {text: _problem_without(text, plain(by)) for text in rows["problem"].unique()}
        )
        problem = rows[["op", "dtype"]].assign(problem=rest)
        keys["problem_id"] = group_numbers(problem, [c for c in problem.columns if c != by])
    task = group_numbers(keys, [name for name in roles.task if name != by])
    _require_overlap(rows, keys, task, labels, roles)
    for name in [] if by else roles.variant:
        task = _split_by_variant(rows, task, rows[name], labels)
    rows = rows.assign(case=task, family=rows["side"])
    if by:
        rows, labels = _pair_variants(rows, labels, by, roles)
    by_size = ["op", "dtype", *roles.regime, "flop_count", "byte_count"]
    order = rows[[*by_size, "case"]].drop_duplicates().sort_values(by_size, kind="stable")["case"]
    return rows.assign(case=pd.Index(order.unique()).get_indexer(pd.Index(rows["case"]))), labels


def _pair_variants(
    rows: pd.DataFrame, labels: list[str], by: str, roles: Roles
) -> tuple[pd.DataFrame, list[str]]:
    """As `ksweep show --by` does: each variant meets the baseline's that is most like it, and of
    those the fastest. Variants of a side that meet the same one become sides of their own.

    But an implementation that is compared as a whole stands at its best options.
    """
    words = tuple(w for w, whole in (("opt.", "options"), ("env.", "env")) if whole != by)
    names = [
        *roles.variant,
        *roles.having("effort"),
        *(c for c in rows.columns if c.startswith(words)),
    ]
    names = [name for name in names if name not in ("options", "env", by)]
    options = [name for name in names if name.startswith("opt.")]
    whole = rows[by].isna() if by.startswith("opt.") else pd.Series(by == "impl", rows.index)
    if options and whole.any():
        chosen = at_best(rows, ["case", *(name for name in names if name not in options)], options)
        rows = rows[chosen | ~whole | rows["status"].isin(FAILED)]
    keys = rows[["case", "side", *names]].assign(**{n: rows[n].mask(whole) for n in options})
    way = group_numbers(keys, list(keys.columns))
    ways = keys.groupby(way).first()
    ways[names] = ways[names].astype(object).fillna("").map(value_text)
    ways["skipped"] = rows["status"].isin(SKIPPED).groupby(way).all()
    ways["log_s"] = np.log(at_equal_work(rows)["time_s"]).groupby(way).mean()
    base = ways["side"] == 0
    both = ways[~base].reset_index().merge(ways[base].reset_index(), on="case", suffixes=("", "0"))
    both["unlike"] = sum(both[name] != both[f"{name}0"] for name in names)
    best = both.sort_values(["skipped0", "unlike", "log_s0"]).drop_duplicates("index")
    ways["partner"] = best.set_index("index")["index0"]
    ways["partner"] = ways["partner"].fillna(ways.index.to_series().where(base, -1))
    ways = ways[~base | ways.index.isin(best["index0"]) | ~ways["case"].isin(best["case"])]
    label, alternatives = (
        ways["side"].map(dict(enumerate(labels))),
        [ways["side"], ways["case"], ways["partner"]],
    )
    for name in names:
        several = ways[name].mask(ways["skipped"]).groupby(alternatives).transform("nunique") > 1
        word = f" {plain(name).removeprefix('opt.')}=" + ways[name]
        label += word.where(several & (ways[name] != ""), "")
    labels = list(label[ways["side"].sort_values(kind="stable").index].unique())
    side, case = label.map(labels.index), group_numbers(ways, ["case", "partner"])
    kept = way[way.isin(ways.index)]
    return rows.loc[kept.index].assign(side=kept.map(side), case=kept.map(case)), labels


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


def _problem_without(problem: str, key: str) -> str:
    return repr([word for word in parameters_of(problem).items() if word[0] != key])
