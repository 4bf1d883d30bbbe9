"""Tables as text and files, in which a user's words stay words."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from .errors import InputError

FORMATS = ("table", "markdown", "csv", "json")
FORMULA_START = r"^(\s*[=+\-@]|[\t\r])"

Block = str | pd.DataFrame


def printable(text: str) -> str:
    """One line, with nothing in it that a terminal would obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", text)


def as_csv(table: pd.DataFrame) -> str:
    """A text that a spreadsheet would run as a formula gets an apostrophe before it."""
    guarded = {
        name: table[name].astype("string").str.replace(FORMULA_START, r"'\1", regex=True)
        for name in table.columns
        if table[name].dtype.kind == "O"
    }
    return table.assign(**guarded).to_csv(index=False, lineterminator="\r\n")


def as_records(table: pd.DataFrame) -> list[dict[Any, Any]]:
    """For `as_json`. Unlike pandas' own JSON, this keeps every digit of a microsecond."""
    present = table.notna() & ~table.isin([float("inf"), float("-inf")])
    return table.astype(object).where(present, None).to_dict("records")


def as_json(document: object) -> str:
    return json.dumps(document, indent=1, allow_nan=False) + "\n"


def as_page(blocks: Iterable[Block], style: str) -> str:
    """Paragraphs and tables, for a terminal or as Markdown."""
    text, table = (_markdown_text, _markdown) if style == "markdown" else (printable, _aligned)
    return "\n\n".join(text(b) if isinstance(b, str) else table(b) for b in blocks) + "\n"


def _aligned(table: pd.DataFrame) -> str:
    lines = [[printable(str(cell)) for cell in line] for line in _lines(table)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def _markdown(table: pd.DataFrame) -> str:
    lines = [[_markdown_text(str(cell)) for cell in line] for line in _lines(table)]
    lines.insert(1, ["---"] * len(table.columns))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _markdown_text(text: str) -> str:
    plain = printable(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", plain)


def _lines(table: pd.DataFrame) -> list[list[Any]]:
    return [list(table.columns), *table.to_numpy().tolist()]


@contextmanager
def replacing(target: Path, inputs: Sequence[Path]) -> Iterator[Path]:
    """Gives a path to write to, which becomes `target` only once it is complete."""
    if target.suffix == ".h5" or any(target.resolve() == path.resolve() for path in inputs):
        raise InputError(f"{target}: will not write over a results file; give -o another name")
    in_place = target.is_symlink() or (target.exists() and not target.is_file())  # /dev/stdout
    draft = target if in_place else target.with_name(f".{target.name}.{os.getpid()}")
    try:
        yield draft
        if not in_place:
            draft.replace(target)
    except OSError as error:
        raise InputError(f"{target}: cannot write: {error.strerror or error}") from error
    finally:
        if not in_place and draft.exists():
            draft.unlink()
