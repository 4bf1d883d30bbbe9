"""The verdict on a fleet as a table, Markdown, CSV or JSON."""

from collections.abc import Iterator

import pandas as pd

from ..claims.outliers import Outliers
from ..claims.verdict import Claim, State, Verdict
from ..results.wording import count
from .text import Block, Command, as_csv, as_json, as_page, as_records

MAX_LINES = 16  # of one kind
MAX_ADVISORIES = 3  # of one kind
COLUMNS = ["kind", "host", "device", "uuid", "model", "slowdown", "what", "cases"]


def advisories(verdict: Verdict) -> Iterator[str]:
    """As warnings."""
    unmet = verdict.advisories
    for kind in dict.fromkeys(claim.kind for claim in unmet):
        own = [claim for claim in unmet if claim.kind == kind]
        yield from map(str, own[:MAX_ADVISORIES])
        if rest := len(own[MAX_ADVISORIES:]):
            yield f"{rest:,} more of the kind {kind}; --strict counts and lists them"


def reproducers(commands: list[str]) -> Iterator[Block]:
    if commands:
        yield "To run just a corrupt case again on the same inputs, with a rank for each device:"
    yield from some_commands(commands, MAX_LINES)


def some_commands(commands: list[str], limit: int) -> Iterator[Block]:
    yield from map(Command, commands[:limit])
    if rest := len(commands[limit:]):
        yield f"And {rest:,} more; --format json lists them."


def _table(claims: list[Claim]) -> pd.DataFrame:
    lines = [
        [c.kind, s.host, s.device, s.uuid, s.model, 1 / c.ratio - 1, what, list(c.cases)]
        for c in claims
        for s, what in [(c.subject, str(c) if c.subject.label else c.evidence)]
    ]
    return pd.DataFrame(lines, columns=COLUMNS)


def render(found: Outliers, warnings: list[str], style: str) -> str:
    verdict = found.verdict
    findings, uncertain = (_table(verdict.having(s)) for s in (State.REFUTED, State.NOT_SHOWN))
    if style == "json":
        return as_json(
            {
                "threshold": found.threshold,
                "checked": found.checked,
                "findings": as_records(findings),
                "warnings": warnings,
                "uncertain": as_records(uncertain),
                "commands": found.commands,
                "reproducers": found.reproducers,
                "verdict": verdict.outcome,
                "left_out": found.left_out,
                "not_covered": list(verdict.not_covered),
            }
        )
    if style == "csv":
        both = [findings.assign(verdict="fail"), uncertain.assign(verdict="inconclusive")]
        table = pd.concat([own for own in both if len(own)] or both)
        return as_csv(table.assign(cases=table["cases"].map("; ".join)))
    blocks: list[Block] = [f"Checked {'; '.join(found.checked)}."] if found.checked else []
    blocks += [*found.left_out, *_lines(findings)]
    blocks += ["Not shown:", *_lines(uncertain)] if len(uncertain) else []
    blocks += _conclusion(found, len(findings), len(uncertain))
    blocks += [f"Warning: {text}." for text in warnings if style == "markdown"]
    return as_page([*blocks, *verdict.closing], style)


def _conclusion(found: Outliers, refuted: int, not_shown: int) -> Iterator[Block]:
    if found.verdict.outcome == "pass" and not found.has_peers:
        yield "PASS: nothing is unwell. Speeds were not compared, for want of peers."
    elif found.verdict.outcome == "pass":
        yield f"PASS: nothing lags its fleet by more than {found.threshold * 100:g}%, or is unwell."
    elif refuted:
        yield f"FAIL: {count(refuted, 'finding')}."
        yield from reproducers(found.reproducers)
    else:
        yield f"INCONCLUSIVE: nothing failed, but {count(not_shown, 'claim')} could not be shown."
        if found.commands:
            yield "To tell a lag from noise, add repeats, launched as before:"
            yield from map(Command, found.commands)


def _lines(table: pd.DataFrame) -> Iterator[Block]:
    shown = table.groupby("kind").head(MAX_LINES)
    if len(shown):
        slower = [f"{lag:.1%}" if pd.notna(lag) else "" for lag in shown["slowdown"]]
        yield shown.drop(columns=["model", "cases"]).assign(slowdown=slower)
    for kind, rest in table.drop(shown.index).groupby("kind"):
        yield (
            f"And {len(rest):,} more of the kind {kind}, on {count(rest['host'].nunique(), 'host')}"
            "; --format json lists them."
        )
