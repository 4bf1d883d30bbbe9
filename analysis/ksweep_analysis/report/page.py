"""Gathers the sections into one HTML file."""

from collections.abc import Iterable, Sequence
from importlib.metadata import version
from itertools import chain, islice
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from plotly.offline import get_plotlyjs

from ..compare.caveats import version_differences
from ..errors import InputError, listing
from ..output import replacing
from ..reader import Results
from ..schema import FAILED
from ..wording import count
from . import crossover, rivals
from .cases import annotate, machines, summarise
from .charts import Chart
from .families import families
from .peaks import peak_table
from .provenance import device_groups, launches
from .roofline import rooflines
from .sizes import curves, heat_maps
from .table import pack_table
from .trouble import troubles

MAX_CHARTS = 100  # of one section
MAX_FAMILIES = 100
MAX_CONTESTS = 40


def write_report(results: Results, target: Path, title: str | None, only: Sequence[str]) -> None:
    if results.rows.empty:
        raise InputError(f"{listing(results.paths)}: no rows to report")
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "default": vars}
    with replacing(target, results.paths) as draft, draft.open("w", encoding="utf-8") as file:
        rows = annotate(results)
        page = templates.get_template("page.html").generate(
            title=title or listing(results.labels, 4),
            only=only,
            version=version("ksweep-analysis"),
            plotly=get_plotlyjs(),
            count=count,
            table=pack_table(results, rows),
            **_facts(results, rows),
            **_findings(rows),
        )
        file.writelines(page)


def _facts(results: Results, rows: pd.DataFrame) -> dict[str, Any]:
    return {
        "ok_count": int((rows["status"] == "ok").sum()),
        "failed_count": int(rows["status"].isin(FAILED).sum()),
        "device_counts": rows.groupby("machine")["device_name"].nunique().to_dict(),
        "troubles": troubles(rows),
        "differences": list(
            version_differences(results, rows.assign(side=rows["source"]), results.labels)
        ),
        "devices": device_groups(results),
        "launches": launches(results),
    }


def _findings(rows: pd.DataFrame) -> dict[str, Any]:
    cases = summarise(rows)
    all_families = families(cases)
    swept = list(islice(all_families, MAX_FAMILIES))
    referee = rivals.Referee(rows)
    contests = chain(rivals.between_machines(cases), rivals.between_variants(cases))
    judged = [referee.judge(contest) for contest in islice(contests, MAX_CONTESTS)]
    speedups = crossover.speedups(swept, cases)
    sections: dict[str, Iterable[Chart]] = {
        "sizes": curves(swept),
        "grids": heat_maps(swept),
        "roofline": rooflines(cases),
        "ratios": chain.from_iterable(charts for _, charts in judged),
        "crossover": chain.from_iterable(crossover.charts(*found) for found in speedups),
    }
    charts = {name: list(islice(found, MAX_CHARTS + 1)) for name, found in sections.items()}
    cut = {name for name, found in charts.items() if len(found) > MAX_CHARTS}
    cut |= {"sizes", "grids", "crossover"} if next(all_families, None) else set()
    cut |= {"ratios"} if next(contests, None) else set()
    return {
        "machines": machines(cases),
        "peaks": peak_table(cases),
        "means": [mean for means, _ in judged for mean in means],
        "crossovers": [line for found in speedups for line in crossover.crossovers(*found)],
        "charts": {name: found[:MAX_CHARTS] for name, found in charts.items()},
        "cut": cut,
    }
