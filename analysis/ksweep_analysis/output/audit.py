"""An audit as a table, Markdown, CSV or JSON."""

import pandas as pd

from ..claims.audit.review import Audit
from ..claims.verdict import Claim, State
from ..results.wording import count
from .text import Block, as_csv, as_json, as_page, as_records


def _table(claims: list[Claim]) -> pd.DataFrame:
    lines = [(c.kind, c.subject.label, c.evidence or c.statement, c.state.value) for c in claims]
    return pd.DataFrame(lines, columns=["kind", "label", "what", "verdict"])


def render(found: Audit, style: str) -> str:
    verdict = found.verdict
    refuted, not_shown = verdict.having(State.REFUTED), verdict.having(State.NOT_SHOWN)
    unmet = _table(refuted + not_shown)
    if style == "csv":
        return as_csv(unmet)
    if style == "json":
        return as_json(
            {
                "verdict": verdict.outcome,
                "checked": found.checked,
                "findings": as_records(unmet),
                "warnings": found.warnings,
                "shown": as_records(_table(verdict.having(State.SHOWN))),
                "not_covered": verdict.not_covered,
            }
        )
    blocks: list[Block] = [f"Checked {found.checked}."]
    blocks += [unmet if not_shown else unmet.drop(columns="verdict")] * bool(len(unmet))
    blocks.append(
        {
            "fail": f"FAIL: {count(len(unmet), 'finding')}.",
            "pass": "PASS: nothing disagrees.",
            "inconclusive": f"INCONCLUSIVE: {count(len(unmet), 'claim')} could not be shown.",
        }[verdict.outcome]
    )
    return as_page([*blocks, *verdict.closing], style)
