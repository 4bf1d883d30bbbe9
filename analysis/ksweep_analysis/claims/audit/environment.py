"""Whether launches had the same environment variables."""

import re
from collections.abc import Iterator

import pandas as pd

from ...results.errors import listing
from ...results.reader import Results
from ...results.schema import WITHHELD
from ...results.spelling import assignments
from ..verdict import Claim
from .checklist import not_shown, refuted

# Of a variable whose value is withheld: it names a place, an identity, a log or a secret.
INCIDENTAL = re.compile(
    r"_(DEVICES?|HOME|ROOT|PATH|DIR\w*|FILE|LIB|INC|VERSION|URL|(HOST)?ID|ADDR|PORT|DEBUG|LOG\w*|"
    r"\w*KEY|TOKEN|SECRET|PASS\w*)(_|$)"
)


def variables(runs: pd.DataFrame) -> dict[str, str]:
    names = " ".join(runs["environment_names"]).split()
    return dict.fromkeys(names, WITHHELD) | assignments(" ".join(runs["environment"]))


def differing(launches: list[pd.DataFrame]) -> list[str]:
    """The variables that are known to differ. A withheld value may equal any other."""
    values = pd.DataFrame(map(variables, launches), dtype=object)
    known = values.mask(values == WITHHELD).nunique()
    differs = values.isna().any() | (known > 1)
    return [name for name in values.columns[differs] if known[name] or not INCIDENTAL.search(name)]


def withheld(runs: pd.DataFrame) -> list[str]:
    """The variables that may matter, and whose values cannot be compared."""
    return [
        n for n, value in variables(runs).items() if value == WITHHELD and not INCIDENTAL.search(n)
    ]


def other_environments(results: Results) -> Iterator[Claim]:
    recorded = results.runs["method"] > 1
    for label, _ in results.per_file(results.runs[~recorded]) if len(results.paths) > 1 else []:
        yield not_shown("settings", label, "its release recorded no environment", advisory=True)
    sides = list(results.per_file(results.runs[recorded]))
    for label, theirs in sides[1:]:
        base, ours = sides[0]
        first, other = variables(ours), variables(theirs)
        if names := differing([ours, theirs]):
            words = (
                f"{n}={other.get(n, '(unset)')} against {first.get(n, '(unset)')}" for n in names
            )
            what = f"the environment differs from that of {base}: {listing(words, 4)}"
            yield refuted("settings", label, what)
