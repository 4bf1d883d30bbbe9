"""Gathers the sections into one HTML file."""

from collections.abc import Iterable, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pandas as pd
from plotly.offline import get_plotlyjs

from ...claims.audit.review import quick_audit
from ...claims.compare.comparison import Request
from ...claims.history import shares_devices
from ...claims.verdict import State
from ...results.caveats import conditions, remarks, software_differences
from ...results.errors import InputError, listing
from ...results.reader import Results
from ...results.schema import FAILED
from ...stats.estimators import at_equal_work
from ..text import write_page
from . import crossover, ratios
from .cases import annotate, machines, summarise
from .charts import Chart
from .decision import Decision
from .failures import failure_lines
from .families import families
from .history import Timeline
from .matrix import matrices
from .peaks import peak_table
from .provenance import device_groups, launches
from .roofline import roofline_shares, rooflines
from .sizes import curves, heat_maps
from .table import pack_table
from .timelines import timelines

MAX_CHARTS = 100  # of one section
MAX_FAMILIES = 100
MAX_COMPARISONS = 40


def write_report(
    results: Results, target: Path, title: str | None, only: Sequence[str], request: Request
) -> None:
    if results.rows.empty:
        raise InputError(f"{listing(results.paths)}: no rows to report")
    rows = annotate(results)
    scaled = at_equal_work(rows)
    cases = summarise(scaled)
    rows["roofline_share"] = roofline_shares(cases, scaled)
    history = Timeline(results, request.drift) if shares_devices(results) else None
    write_page(
        "page.html",
        target,
        [*results.paths, *request.weights.values()],
        title=title or listing(results.labels, 4),
        only=only,
        plotly=get_plotlyjs(),
        history=history,
        priced=bool(request.prices),
        **_verdict(results, request, history),
        table=pack_table(results, rows, cases["row"]),
        **_facts(results, rows),
        **_findings(results, scaled, cases, request.drift, history),
    )


def _verdict(results: Results, request: Request, history: Timeline | None) -> dict[str, Any]:
    """Files that cannot be compared still get a report, unless it was to score them. Those of one
    fleet are no bids."""
    several, scored = len(results.paths) > 1, request.prices or request.weights
    if scored and not several:
        raise InputError("--price and --weights need several files to compare")
    several = several and (bool(scored) or not (history and history.is_of_one_fleet))
    unmet, decision, gaps = list(quick_audit(results, several)), None, []
    try:
        decision = Decision(results, request) if several else None
    except InputError as error:
        if scored:
            raise
        gaps = [f"There is no verdict, since {error}"]
    rows = results.rows.assign(side=results.rows["source"])
    # Without a decision, the table of troubles is near the top, and has the doubtful rows.
    said = (conditions if decision else remarks)(results, rows, results.labels)
    gaps += [*(decision.warnings() if decision else []), *said]
    gaps += [] if history and not decision else software_differences(results, rows, results.labels)
    return {
        "decision": decision,
        "doctored": any(c.kind == "numbers" and c.state is State.REFUTED for c in unmet),
        "warnings": [*map(str, unmet), *gaps],
    }


def _facts(results: Results, rows: pd.DataFrame) -> dict[str, Any]:
    return {
        "row_count": len(rows),
        "ok_count": int((rows["status"] == "ok").sum()),
        "failed_count": int(rows["status"].isin(FAILED).sum()),
        "device_counts": rows.groupby("machine")["device_name"].nunique().to_dict(),
        "troubles": failure_lines(rows),
        "devices": device_groups(results),
        "launches": launches(results),
    }


def _findings(
    results: Results,
    rows: pd.DataFrame,
    cases: pd.DataFrame,
    drift: float,
    history: Timeline | None,
) -> dict[str, Any]:
    all_families = families(cases)
    swept = list(islice(all_families, MAX_FAMILIES))
    estimator = ratios.RatioEstimator(rows, drift)
    compared = chain(ratios.between_machines(cases), ratios.between_variants(cases))
    estimates = [estimator.estimate(sides) for sides in islice(compared, MAX_COMPARISONS)]
    speedups = crossover.speedups(swept, cases)
    sections: dict[str, Iterable[Chart]] = {
        **({"history": history.charts()} if history else {}),
        "timelines": timelines(results, rows),
        "links": matrices(rows),
        "sizes": curves(swept),
        "grids": heat_maps(swept),
        "roofline": rooflines(cases),
        "ratios": chain.from_iterable(charts for _, charts in estimates),
        "crossover": chain.from_iterable(crossover.charts(*found) for found in speedups),
    }
    charts = {name: list(islice(found, MAX_CHARTS + 1)) for name, found in sections.items()}
    cut = {name for name, found in charts.items() if len(found) > MAX_CHARTS}
    cut |= {"sizes", "grids", "crossover"} if next(all_families, None) else set()
    cut |= {"ratios"} if next(compared, None) else set()
    return {
        "machines": machines(cases),
        "peaks": peak_table(cases),
        "means": pd.DataFrame([m for own, _ in estimates for m in own], None, ratios.MEAN_COLUMNS),
        "crossovers": [line for found in speedups for line in crossover.crossovers(*found)],
        "charts": {name: found[:MAX_CHARTS] for name, found in charts.items()},
        "cut": cut,
    }
