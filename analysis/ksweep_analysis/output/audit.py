"""An audit as a table, Markdown, CSV or JSON."""

from dataclasses import asdict

from ..claims.audit.flaws import Flaw
from ..claims.audit.review import Audit
from ..results.wording import count
from .text import Block, as_csv, as_json, as_page, as_table


def render(found: Audit, style: str) -> str:
    table = as_table(Flaw, found.findings)
    if style in ("json", "csv"):
        return as_json(asdict(found)) if style == "json" else as_csv(table)
    verdict = {
        "fail": f"FAIL: {count(len(table), 'finding')}.",
        "pass": "PASS: nothing disagrees. Only a test of the delivery proves the rates.",
        "inconclusive": "INCONCLUSIVE: a file has no ok row to check.",
    }
    blocks: list[Block] = [f"Checked {found.checked}.", *[table] * bool(len(table))]
    return as_page([*blocks, verdict[found.verdict]], style)
