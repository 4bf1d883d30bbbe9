"""A fleet survey as a table, Markdown, CSV or JSON."""

from collections.abc import Iterator

import pandas as pd

from ..claims.outliers.findings import Finding
from ..claims.outliers.survey import Survey
from ..results.wording import count
from .text import Block, Command, as_csv, as_json, as_page, as_records, as_table

MAX_LINES = 16  # of one kind


def render(survey: Survey, style: str) -> str:
    findings, uncertain = as_table(Finding, survey.findings), as_table(Finding, survey.uncertain)
    if style == "json":
        tables = {"findings": as_records(findings), "uncertain": as_records(uncertain)}
        return as_json(vars(survey) | tables | {"verdict": survey.verdict})
    if style == "csv":
        return as_csv(findings.assign(cases=findings["cases"].map("; ".join)))
    blocks: list[Block] = [f"Checked {'; '.join(survey.checked)}."] if survey.checked else []
    limit = f"{survey.threshold * 100:g}%"
    if survey.verdict == "fail":
        blocks += [*_table(findings), f"FAIL: {count(len(findings), 'finding')}."]
    elif survey.verdict == "inconclusive":
        blocks += _table(uncertain)
        blocks.append(
            f"INCONCLUSIVE: {count(len(uncertain), 'lag')} over {limit}, but within noise. "
            "To settle that, add repeats, launched as before:"
        )
        blocks += map(Command, survey.commands)
    else:
        blocks.append(f"PASS: nothing lags its fleet by more than {limit}, or is unwell.")
    if style == "markdown":
        blocks += [f"Warning: {text}." for text in survey.warnings]
    return as_page(blocks, style)


def _table(findings: pd.DataFrame) -> Iterator[Block]:
    shown = findings.groupby("kind").head(MAX_LINES)
    slower = shown["slowdown"].map("{:.1%}".format, na_action="ignore").fillna("")
    yield shown.drop(columns=["model", "cases"]).assign(slowdown=slower)
    for kind, rest in findings.drop(shown.index).groupby("kind"):
        yield (
            f"And {len(rest):,} more of the kind {kind}, on {count(rest['host'].nunique(), 'host')}"
            "; --format json lists them."
        )
