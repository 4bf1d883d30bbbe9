"""Chooses the rows of each side, and says which in a `side` column. Side 0 is the baseline."""

import pandas as pd

from ..results.errors import InputError, listing
from ..results.filter import equals
from ..results.reader import Results
from ..results.schema import SKIPPED, plain

# Comparing by one of these sets GPUs against CPUs on purpose.
DEVICE_COLUMNS = ("backend", "model", "device", "uuid")


def by_file(results: Results) -> tuple[pd.DataFrame, list[str]]:
    rows = results.rows
    for source, path in enumerate(results.paths):
        if not (rows["source"] == source).any():
            raise InputError(f"{path}: has no rows, or none that meets --only")
    rows = gpus_else_cpus(results.by_file)
    require_one_model(rows, results.labels)
    return rows, results.labels


def by_column(
    rows: pd.DataFrame, column: str, baseline: str, rivals: bool
) -> tuple[pd.DataFrame, list[str]]:
    """With `rivals`, an option's values are joined by the implementations that lack it."""
    name = plain(column)
    values = rows[column].astype(str).where(rows[column].notna(), "")
    is_baseline = equals(rows[column], baseline)
    if rivals and column.startswith("opt."):
        met = (rows["status"] == "ok") & rows["problem_id"].isin(rows["problem_id"][values != ""])
        rival = (values == "") & met.groupby([rows["impl"], values]).transform("any")
        values = values.mask(rival, rows["impl"])
        is_baseline |= rival & equals(rows["impl"], baseline)
    if not is_baseline.any():
        raise InputError(f'no row has {name} "{baseline}"; there are {listing(values.unique())}')
    label = values[is_baseline].iloc[0]
    # "Not set" is a side of its own only for these; elsewhere it means "does not apply".
    applies = ~values.isin(["", "-1"]) | (column in ("options", "env"))
    rows = rows[is_baseline | applies].assign(side=values)
    if column not in DEVICE_COLUMNS:
        backends = gpus_else_cpus(rows[rows["side"] == label])["backend"]
        alike = rows[rows["backend"].isin(backends)]
        rows = alike if alike["side"].nunique() > 1 else rows
    rows = gpus_else_cpus(rows)
    if column != "op":
        ops = rows.groupby(rows["side"] == label)["op"].unique()
        rows = rows[rows["op"].isin(ops.get(True, [])) & rows["op"].isin(ops.get(False, []))]
    labels = list(dict.fromkeys([label, *rows["side"]]))
    if len(labels) < 2:
        raise InputError(f'no op ran with {name} "{baseline}" and with another {name}')
    rows = rows.assign(side=rows["side"].map(labels.index))
    labels = [label or "default" for label in labels]
    require_one_model(rows, labels)
    return rows, labels


def communicating(rows: pd.DataFrame) -> pd.DataFrame:
    """Less the collectives of one member, which move nothing, unless a side has nothing else."""
    lone = rows["member_count"] == 1
    return rows[~lone | lone.groupby(rows["side"]).transform("all")] if lone.any() else rows


def gpus_else_cpus(rows: pd.DataFrame) -> pd.DataFrame:
    """A GPU on which everything failed still counts: its CPUs must not stand in for it."""
    on_gpu = rows["backend"] != "cpu"
    has_gpu = (on_gpu & (rows["device"] >= 0)).groupby(rows["side"]).transform("any")
    has_cpu = (~on_gpu).groupby(rows["side"]).transform("any")
    kept = on_gpu == (has_gpu | ~has_cpu)
    return rows if kept.all() else rows[kept]


def require_one_model(rows: pd.DataFrame, labels: list[str]) -> None:
    alone = ~rows["status"].isin(SKIPPED) & (rows["model"] != "") & (rows["member_count"] < 0)
    ran = rows.loc[alone, ["side", "model"]]
    for side, label in enumerate(labels):
        models = ran.loc[ran["side"] == side, "model"].unique()
        if len(models) > 1:
            raise InputError(
                f"{label} has several device models ({listing(models)}); "
                "choose with --only model=NAME or --only 'model!=NAME'"
            )
