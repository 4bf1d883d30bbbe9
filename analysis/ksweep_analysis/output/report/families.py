"""Groups cases into families that belong on one chart, and finds the axes they were swept on."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...results.schema import EXTRA
from .cases import parameters
from .charts import Axis, work_axis


@dataclass(frozen=True)
class Family:
    """One op of one sweep entry in one regime.

    `cases` has `x`, and `kind`: the values of the parameters that are not sizes. Each of `axes`
    lists the size parameters that move together, as m, n and k do under `size`.
    """

    title: str
    regime: str
    cases: pd.DataFrame
    axes: list[list[str]]
    x: Axis


def families(cases: pd.DataFrame) -> Iterator[Family]:
    groups = cases.groupby(["op", "sweep", "regime"], sort=False)
    return (_family(members) for _, members in groups)


def axis_title(axis: list[str], cases: pd.DataFrame) -> str:
    equal = [name for name in axis if cases[name].equals(cases[axis[0]])]
    others = ", ".join(name.removeprefix(EXTRA) for name in axis if name not in equal)
    title = " = ".join(name.removeprefix(EXTRA) for name in equal)
    return f"{title} (with its {others})" if others else title


def _family(cases: pd.DataFrame) -> Family:
    problems = cases.drop_duplicates("problem")
    varying = parameters(problems)
    sizes = [name for name in varying if _is_size(problems[name])]
    axes = list(_axes(problems, sizes))
    if len(axes) == 1 and (problems["name"] == "").all():
        x = cases[axes[0][0]].astype(float)
        binary = bool((x > 0).all() and (np.log2(x) % 1 == 0).mean() > 0.5)
        axis = Axis(axis_title(axes[0], problems), log=bool(x.min() > 0), binary=binary)
    else:
        x, axis = work_axis(cases)
    kind = pd.Series("", index=cases.index, dtype=str)
    for name in varying:
        if name not in sizes:
            word = f" {name.removeprefix(EXTRA)}=" + cases[name].astype(str)
            kind += word.where(~cases[name].isin([0]) | (len(varying) - len(sizes) == 1), "")
    first = cases.iloc[0]
    title = first["op"] + (f": {first['sweep']}" if first["sweep"] not in ("", first["op"]) else "")
    return Family(title, first["regime"], cases.assign(x=x, kind=kind.str.strip()), axes, axis)


def _is_size(values: pd.Series) -> bool:
    return values.dtype.kind in "if" and not values.isin([0, 1]).all()


def _axes(problems: pd.DataFrame, sizes: list[str]) -> Iterator[list[str]]:
    while sizes:
        first = problems[sizes[0]]
        together = [
            name
            for name in sizes
            if len(problems[[*{sizes[0], name}]].drop_duplicates())
            == first.nunique(dropna=False)
            == problems[name].nunique(dropna=False)
        ]
        yield together
        sizes = [name for name in sizes if name not in together]
