"""A comparison as a table, Markdown, CSV or JSON."""

from collections.abc import Iterator

import pandas as pd

from ..output import Block, as_csv, as_json, as_page, as_records
from ..wording import count, quantity, ratio_text
from .comparison import Comparison


def render(comparison: Comparison, style: str) -> str:
    if style == "json":
        return as_json(_document(comparison))
    if style == "csv":
        parts = [
            comparison.summary,
            comparison.cases.assign(scope="case"),
            comparison.lacking.assign(scope="lacking"),
        ]
        return as_csv(pd.concat(parts).astype({"cases": "Int64"}))
    return as_page(_blocks(comparison, style), style)


def _document(comparison: Comparison) -> dict[str, object]:
    tables = ("sides", "summary", "cases", "lacking")
    return {
        "fail_below": comparison.fail_below,
        "verdict": comparison.fail_below and ("fail" if comparison.failed else "pass"),
        "warnings": comparison.warnings,
        **{name: as_records(getattr(comparison, name)) for name in tables},
    }


def _blocks(comparison: Comparison, style: str) -> Iterator[Block]:
    """A terminal shows the end of the output and a document its start: the answer goes there."""
    details = [*_cases(comparison.cases), *_lacking(comparison.lacking)]
    answer = [*_sides(comparison.sides), *_summary(comparison), *_verdict(comparison)]
    if style == "table":
        yield from details + answer
    else:
        yield from [*answer, *(f"Warning: {text}." for text in comparison.warnings), *details]


def _ratio_columns(table: pd.DataFrame) -> dict[str, pd.Series]:
    low, high = (table[name].map(ratio_text) for name in ("ratio_low", "ratio_high"))
    return {"ratio": table["ratio"].map(ratio_text), "95% interval": low + " to " + high}


def _time_columns(table: pd.DataFrame) -> dict[str, pd.Series]:
    return {
        heading: table[name].map(lambda time_s: quantity(time_s, "s"), na_action="ignore")
        for heading, name in (("baseline", "baseline_s"), ("time", "time_s"))
    }


def _shown(columns: dict[str, pd.Series]) -> pd.DataFrame:
    table = pd.DataFrame({name: column.to_numpy() for name, column in columns.items()})
    return table.dropna(axis="columns", how="all").fillna("")


def _optional_ratio(column: pd.Series) -> pd.Series:
    return column.map(ratio_text, na_action="ignore")


def _cases(cases: pd.DataFrame) -> Iterator[Block]:
    if len(cases):
        yield _shown(
            {"side": cases["label"], "case": cases["case"]}
            | _time_columns(cases)
            | _ratio_columns(cases)
            | {"per watt": _optional_ratio(cases["per_watt_ratio"]), "verdict": cases["verdict"]}
        )


def _lacking(lacking: pd.DataFrame) -> Iterator[Block]:
    if len(lacking):
        yield "What each side lacks:"
        shown = {name: lacking[name] for name in ("case", "status", "message", "verdict")}
        yield _shown({"side": lacking["label"]} | shown)


def _sides(sides: pd.DataFrame) -> Iterator[Block]:
    columns = {"side": sides["label"], "model": sides["model"], "devices": sides["devices"]}
    if sides["price"].notna().all():
        columns["devices per node"] = sides["devices_per_node"]
        columns["price per node"] = sides["price"].map("{:,.12g}".format)
    yield _shown(columns)


def _summary(comparison: Comparison) -> Iterator[Block]:
    summary = comparison.summary
    if summary.empty:
        return
    yield (
        f"Speed against {comparison.sides['label'][0]}, per device; above 1 is faster. "
        "Geometric means over the cases that every side has:"
    )
    yield _shown(
        {"side": summary["label"], "of": summary["op"].fillna(summary["scope"])}
        | {"cases": summary["cases"]}
        | _ratio_columns(summary)
        | _time_columns(summary)
        | {
            "per watt": _optional_ratio(summary["per_watt_ratio"]),
            "per node": _optional_ratio(summary["per_node_ratio"]),
            "per price": _optional_ratio(summary["per_price_ratio"]),
            "verdict": summary["verdict"],
        }
    )
    if (summary["scope"] == "mix").any():
        yield "The mix is scored by its total time."
    if summary["extrapolated"].any():
        yield "Per node and per price are extrapolated: one device's rate times devices per node."


def _verdict(comparison: Comparison) -> Iterator[Block]:
    if comparison.fail_below is None:
        return
    limit = f"{comparison.fail_below:g}"
    if comparison.failed:
        lost, slow = count(comparison.tally("lost"), "case"), comparison.tally("regression")
        yield f"FAIL: {lost} lost, {count(slow, 'ratio')} below {limit} beyond noise."
    else:
        yield f"PASS: no case is lost, and no ratio is below {limit} beyond noise."
    if uncertain := comparison.tally("uncertain"):
        yield (
            f"Uncertain: {count(uncertain, 'ratio')} below {limit} but within noise. "
            "More repeats, or a measured --drift, would settle that."
        )
