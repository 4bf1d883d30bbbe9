"""What an audit claims of every file."""

from collections.abc import Iterable, Iterator

import pandas as pd

from ...results.errors import listing
from ...results.reader import Results
from ...results.schema import Roles
from ...results.wording import case_texts, count
from ..verdict import Claim, State, Subject

STATEMENTS = {
    "numbers": "its figures agree with each other and with the raw samples",
    "missing": "it has every case and repeat, on every device",
    "devices": "every device of its hosts was measured",
    "settings": "it ran on the same terms",
    "plugin": "it loaded no plugin of its own",
    "replaced": "no failure was measured again",
    "mixed": "its launches are alike",
    "apart": "the devices of a host worked at the same time",
}


def refuted(kind: str, label: str, evidence: str, advisory: bool = False) -> Claim:
    return Claim(kind, Subject(label=label), STATEMENTS[kind], State.REFUTED, evidence, advisory)


def not_shown(kind: str, label: str, lacking: str, advisory: bool = False) -> Claim:
    return Claim(kind, Subject(label=label), STATEMENTS[kind], State.NOT_SHOWN, lacking, advisory)


def completed(results: Results, unmet: Iterable[Claim]) -> Iterator[Claim]:
    """Every statement of every file. Only ok rows can show one."""
    unmet = list(unmet)
    yield from unmet
    settled = {(claim.kind, claim.subject.label) for claim in unmet if not claim.advisory}
    timed = set(results.rows.loc[results.rows["status"] == "ok", "source"].unique())
    for source, label in enumerate(results.labels):
        for kind, statement in STATEMENTS.items():
            if (kind, label) not in settled:
                shown = Claim(kind, Subject(label=label), statement, State.SHOWN)
                yield shown if source in timed else not_shown(kind, label, "has no ok row to check")


def some_cases(rows: pd.DataFrame, roles: Roles, noun: str = "case") -> str:
    """Counts `rows`, and names the first."""
    first = case_texts(rows.drop_duplicates("problem_id")[:1], [], roles, brief=True)
    return f"{count(len(rows), noun)}{', such as' if len(rows) > 1 else ':'} {listing(first)}"
