"""The one error that bad input raises, and help with wording it."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """A file or an argument cannot be used. The text is one line: place, cause and way out."""


def listing(values: Iterable[object], limit: int = 6) -> str:
    texts = [str(value) or '""' for value in values]
    more = f" and {len(texts) - limit} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + more


def suggestion(word: str, names: Iterable[str], likeness: float = 0.6) -> str:
    nearest = difflib.get_close_matches(word, list(names), n=1, cutoff=likeness)
    return f'; did you mean "{nearest[0]}"?' if nearest else ""
