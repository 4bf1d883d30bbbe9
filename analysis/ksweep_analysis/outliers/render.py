"""A fleet survey as a table, Markdown, CSV or JSON."""

from dataclasses import asdict, fields

import pandas as pd

from ..output import Block, as_csv, as_json, as_page, as_records
from ..wording import count
from .survey import Finding, Survey


def render(survey: Survey, style: str) -> str:
    columns = [column.name for column in fields(Finding)]
    findings = pd.DataFrame(map(asdict, survey.findings), columns=columns)
    if style == "json":
        return as_json(asdict(survey) | {"findings": as_records(findings)})
    if style == "csv":
        return as_csv(findings.assign(cases=findings["cases"].map("; ".join)))
    blocks: list[Block] = [f"Checked {'; '.join(survey.checked)}."] if survey.checked else []
    if survey.findings:
        slower = findings["slowdown"].map("{:.1%}".format, na_action="ignore").fillna("")
        blocks.append(findings.drop(columns=["model", "cases"]).assign(slowdown=slower))
        blocks.append(f"FAIL: {count(len(findings), 'finding')}.")
    else:
        blocks.append(f"PASS: nothing lags its fleet by more than {survey.threshold * 100:g}%.")
    if style == "markdown":
        blocks += [f"Warning: {text}." for text in survey.warnings]
    return as_page(blocks, style)
