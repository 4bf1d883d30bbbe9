"""A comparison as a table, Markdown, CSV or JSON."""

from collections.abc import Iterator

import pandas as pd

from ..claims.compare.comparison import Comparison
from ..claims.compare.summary import SUMMARY_COLUMNS
from ..claims.verdict import State
from ..results.schema import RELEASED_SETTINGS
from ..results.wording import count, error_text, quantity, ratio_text
from .ranking import cost_table, headline, ranking_table, sentences, steps_table, with_range
from .text import Block, Command, as_csv, as_json, as_page, as_records, filled

# In CSV these keep their places, and whatever is added comes after them.
FIRST_COLUMNS = [
    *SUMMARY_COLUMNS[: SUMMARY_COLUMNS.index("workload")],
    *("dtype", "problem", "name", "problem_id", "member_count", *RELEASED_SETTINGS["regime"]),
    *("case", "baseline_impl", "impl", "baseline_gflops_per_watt", "gflops_per_watt"),
    *("status", "message"),
]
MAX_FINDINGS = 16
SUBJECT = ["label", "host", "device", "uuid"]
WORDS = {State.REFUTED: "regression", State.NOT_SHOWN: "uncertain"}


def render(comparison: Comparison, warnings: list[str], style: str) -> str:
    if style == "json":
        return as_json(_document(comparison, warnings))
    if style == "csv":
        parts = [
            comparison.summary,
            comparison.cases.assign(scope="case"),
            comparison.lacking.assign(scope="lacking"),
        ]
        rarer = {"mix_lacking": comparison.mix_lacking, "finding": _findings(comparison)}
        parts += [own.assign(scope=scope) for scope, own in rarer.items() if len(own)]
        table = pd.concat(parts).astype({"cases": "Int64"})
        return as_csv(table[sorted(table.columns, key=lambda name: name not in FIRST_COLUMNS)])
    return as_page(_blocks(comparison, warnings, style), style)


def _document(comparison: Comparison, warnings: list[str]) -> dict[str, object]:
    tables = ("sides", "ranking", "cases", "lacking", "mix_lacking")
    return {
        "fail_below": comparison.fail_below,
        "verdict": comparison.verdict and comparison.verdict.outcome,
        "warnings": warnings,
        "notes": list(comparison.notes()),
        "commands": comparison.remedies(),
        "summary": as_records(comparison.summary),
        **{name: as_records(getattr(comparison, name)) for name in tables},
        "findings": as_records(_findings(comparison)),
        "not_covered": comparison.verdict.not_covered if comparison.verdict else [],
    }


def _blocks(comparison: Comparison, warnings: list[str], style: str) -> Iterator[Block]:
    """A terminal shows the end of the output and a document its start: the answer goes there."""
    details = [*_cases(comparison), *_lacking(comparison.lacking)]
    details += _mix_lacking(comparison.mix_lacking)
    answer = [*_sides(comparison.sides), *_summary(comparison)]
    answer += _verdict(comparison) if comparison.verdict else _decision(comparison)
    if style == "table":
        yield from details + answer
    else:
        yield from [*answer, *(f"Warning: {text}." for text in warnings), *details]


def _ratio_columns(table: pd.DataFrame) -> dict[str, pd.Series]:
    ratio, low, high = (table["ratio" + end].map(ratio_text) for end in ("", "_low", "_high"))
    return {"ratio": ratio, "95% interval": low + " to " + high}


def _time_columns(table: pd.DataFrame) -> dict[str, pd.Series]:
    return {
        heading: table[name].map(lambda time_s: quantity(time_s, "s"), na_action="ignore")
        for heading, name in (("baseline", "baseline_s"), ("time", "time_s"))
    }


def _error_columns(cases: pd.DataFrame) -> dict[str, pd.Series]:
    """Other software may buy its speed with accuracy."""
    if all(cases[name].equals(cases[f"baseline_{name}"]) for name in ("backend", "impl")):
        return {}
    base, other = (cases[f"{side}rel_error"].map(error_text) for side in ("baseline_", ""))
    return {"rel_error of each": (base + ", " + other).where(cases["rel_error"].notna())}


def _best_options(comparison: Comparison) -> dict[str, pd.Series]:
    names = {"its best": "options", "baseline's best": "baseline_options"}
    return {
        heading: comparison.cases[name].mask(comparison.cases[name] == "")
        for heading, name in names.items()
        if comparison.by == "impl"
    }


def _cases(comparison: Comparison) -> Iterator[Block]:
    if len(cases := comparison.cases):
        yield filled(
            {"side": cases["label"], "case": cases["title"]}
            | _best_options(comparison)
            | _time_columns(cases)
            | _ratio_columns(cases)
            | _error_columns(cases)
            | {
                "per watt": cases["per_watt_ratio"].map(ratio_text, na_action="ignore"),
                "verdict": cases["verdict"],
            }
        )


def _lacking(lacking: pd.DataFrame) -> Iterator[Block]:
    if len(lacking):
        yield "What each side lacks:"
        shown = {name: lacking[name] for name in ("status", "message", "verdict")}
        yield filled({"side": lacking["label"], "case": lacking["title"]} | shown)


def _mix_lacking(lacking: pd.DataFrame) -> Iterator[Block]:
    if len(lacking):
        yield "The cases of each mix that a side has no time for:"
        yield filled(
            {"mix": lacking["workload"], "side": lacking["label"], "case": lacking["title"]}
            | {"status": lacking["status"]}
            | {"calls": lacking["calls"].map("{:,.12g}".format, na_action="ignore")}
            | {"share of time": lacking["share"].map("{:.1%}".format, na_action="ignore")}
        )


def _decision(comparison: Comparison) -> Iterator[Block]:
    bids = not comparison.by and (len(comparison.sides) > 2 or comparison.unlike)
    if bids or comparison.priced or comparison.workloads:
        tables = cost_table(comparison), ranking_table(comparison, wide=False)
        yield from (table for table in tables if len(table))
        yield from sentences(comparison)
        doubt = "Do not decide on these figures: the results contradict themselves"
        yield f"{doubt if comparison.is_doctored() else headline(comparison)}."


def _sides(sides: pd.DataFrame) -> Iterator[Block]:
    columns = {"side": sides["label"], "model": sides["model"], "devices": sides["devices"]}
    if sides["price"].notna().all():
        columns["devices per node"] = sides["devices_per_node"]
        columns["price per node"] = sides["price"].map("{:,.12g}".format)
    yield filled(columns)


def _summary(comparison: Comparison) -> Iterator[Block]:
    summary = comparison.summary
    if summary.empty:
        return
    yield (
        f"Speed against {comparison.sides['label'][0]}, per device; above 1 is faster. "
        "Geometric means over the cases that every side has:"
    )
    of = summary["op"].fillna(summary["scope"])
    of = of.mask(summary["scope"] == "mix", "mix: " + summary["workload"].astype(str))
    named = {"side": summary["label"], "of": of}
    ends = ("", "_low", "_high")
    whole = {f"ratio{e}": summary[f"step_ratio{e}"].fillna(summary[f"ratio{e}"]) for e in ends}
    equal, cases = with_range(summary, "equal_software_ratio"), summary["equal_software_cases"]
    equal += cases.map(", {:.0f} of the cases".format).where(cases < summary["cases"], "")
    yield filled(
        named
        | {"cases": summary["cases"]}
        | _ratio_columns(pd.DataFrame(whole))
        | {"on equal software": equal}
        | _time_columns(summary.where(summary["covered_share"].isna()))
        | {"verdict": summary["verdict"]}
    )
    if (summary["scope"] == "mix").any():
        yield "A mix is scored by its whole step. Its interval allows for what was not measured."
    if len(steps := steps_table(summary)):
        yield from ("What each step consists of, and the ratios of its parts:", steps)
    value = {f"per {w}": with_range(summary, f"per_{w}_ratio") for w in ("watt", "node", "price")}
    if (valued := pd.DataFrame(value).notna().any(axis="columns")).any():
        yield filled({heading: column[valued] for heading, column in (named | value).items()})
    if summary["extrapolated"].any():
        yield "Per node and per price are extrapolated: one device's rate times devices per node."
    yield from comparison.notes()


def _findings(comparison: Comparison) -> pd.DataFrame:
    """The claims that do not hold, and that no other table has."""
    verdict = comparison.verdict
    unmet = [*verdict.having(State.REFUTED), *verdict.having(State.NOT_SHOWN)] if verdict else []
    lines = [
        [
            c.kind,
            *(getattr(c.subject, name) for name in SUBJECT),
            c.evidence,
            WORDS[c.state],
            c.ratio,
        ]
        for c in unmet
        if c.kind not in ("mean", "case", "lacking", "mix")
    ]
    return pd.DataFrame(lines, columns=["kind", *SUBJECT, "what", "verdict", "ratio"])


def _verdict(comparison: Comparison) -> Iterator[Block]:
    if not (verdict := comparison.verdict):
        return
    findings = _findings(comparison).drop(columns="ratio").rename(columns={"label": "side"})
    if len(findings):
        yield findings.loc[:, (findings != "").any()][:MAX_FINDINGS]
    if len(findings) > MAX_FINDINGS:
        yield f"And {len(findings) - MAX_FINDINGS:,} more; --format csv lists them."
    limit, refuted = f"{comparison.fail_below:g}", verdict.having(State.REFUTED)
    if refuted:
        lost = sum(claim.kind == "lacking" for claim in refuted)
        slow = count(len(refuted) - lost, "ratio")
        yield f"FAIL: {count(lost, 'case')} lost, {slow} below {limit} beyond noise."
    elif verdict.outcome == "pass":
        lowest = ratio_text(comparison.cases["ratio_low"].min())
        yield (
            f"PASS: no case is lost, and no ratio is below {limit}. "
            f"The lowest interval reaches {lowest}."
        )
    else:
        unsure = verdict.having(State.NOT_SHOWN)
        yield f"INCONCLUSIVE: {count(len(unsure), 'claim')} not shown, such as {unsure[0]}."
        if commands := comparison.remedies():
            yield (
                f"To tell whether a ratio is below {limit}, add repeats on each side's machine, "
                "launched as before. Where an interval is mostly the assumed drift, only a "
                "measured --drift narrows it."
            )
            yield from map(Command, commands)
    yield from verdict.closing
