"""What an audit finds."""

from dataclasses import dataclass

import pandas as pd

from ...results.errors import listing
from ...results.schema import Roles
from ...results.wording import case_texts, count


@dataclass(frozen=True)
class Flaw:
    kind: str  # numbers, missing, settings, plugin, replaced, mixed, apart or unchecked
    label: str  # of the file
    what: str

    def __str__(self) -> str:
        return f"{self.label}: {self.what}"


def some_cases(rows: pd.DataFrame, roles: Roles, noun: str = "case") -> str:
    """Counts `rows`, and names the first."""
    first = case_texts(rows.drop_duplicates("problem_id")[:1], [], roles, brief=True)
    return f"{count(len(rows), noun)}{', such as' if len(rows) > 1 else ':'} {listing(first)}"
