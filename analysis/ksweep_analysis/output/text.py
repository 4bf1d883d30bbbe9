"""Tables as text and files, in which a user's words stay words."""

import json
import os
import re
import shlex
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from itertools import zip_longest
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from ..results.errors import InputError
from ..results.wording import count, printable

FORMATS = ("table", "markdown", "csv", "json")
WIDTH = 120  # of a terminal
FORMULA_START = r"^(\s*[=+\-@]|[\t\r])"

Block = str | pd.DataFrame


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
    cells = table.to_numpy(object, copy=True)
    cells[pd.isna(cells)] = None
    cells[(cells == float("inf")) | (cells == float("-inf"))] = None
    return pd.DataFrame(cells, columns=table.columns, dtype=object).to_dict("records")


def as_json(document: object) -> str:
    return json.dumps(document, indent=1, allow_nan=False) + "\n"


def filled(columns: dict[str, pd.Series]) -> pd.DataFrame:
    """A table to show, without the columns that have no value."""
    table = pd.DataFrame({name: column.to_numpy() for name, column in columns.items()})
    return table.dropna(axis="columns", how="all").fillna("")


class Command(str):
    """A block that is to be pasted into a shell."""


def as_page(blocks: Iterable[Block], style: str) -> str:
    """Paragraphs, commands and tables, for a terminal or as Markdown."""
    text, table = (_markdown_text, _markdown) if style == "markdown" else (wrapped, _aligned)
    parts = (
        _command(b) if isinstance(b, Command) else text(b) if isinstance(b, str) else table(b)
        for b in blocks
    )
    return "\n\n".join(parts) + "\n"


def wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(printable(text), WIDTH, subsequent_indent=indent, break_on_hyphens=False)


def _command(text: str) -> str:
    lines = ["   "]
    command, mark, comment = printable(text).partition("  # ")
    for word in map(shlex.quote, shlex.split(command)):
        if len(lines[-1]) + len(word) + len("  \\") > WIDTH:
            lines.append(" " * 7)
        lines[-1] += " " + word
    return " \\\n".join(lines) + mark + comment


def _aligned(table: pd.DataFrame) -> str:
    """The widest columns are folded until the table fits."""
    lines = [[printable(str(cell)) for cell in line] for line in _lines(table)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    # A column of single words, such as UUIDs, stays whole if anything else can give way.
    folds = [any(" " in cell for cell in column[1:]) for column in zip(*lines, strict=True)]
    while sum(widths) + 2 * (len(widths) - 1) > WIDTH and max(widths) > 1:
        widths[max(range(len(widths)), key=lambda i: (folds[i] and widths[i] > 18, widths[i]))] -= 1
    folded = (
        part for line in lines for part in zip_longest(*map(_folded, line, widths), fillvalue="")
    )
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in folded)


def _folded(cell: str, width: int) -> list[str]:
    return [cell] if len(cell) <= width else textwrap.wrap(cell, width, break_on_hyphens=False)


def _markdown(table: pd.DataFrame) -> str:
    lines = [[_markdown_text(str(cell)) for cell in line] for line in _lines(table)]
    lines.insert(1, ["---"] * len(table.columns))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _markdown_text(text: str) -> str:
    plain = printable(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", plain)


def _lines(table: pd.DataFrame) -> list[list[Any]]:
    return [list(table.columns), *table.to_numpy().tolist()]


def write_page(template: str, target: Path, inputs: Sequence[Path], **values: Any) -> None:
    """From a template in assets/."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("ksweep_analysis.output", "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "default": vars}
    values |= {"version": version("ksweep-analysis"), "count": count}
    with replacing(target, inputs) as draft, draft.open("w", encoding="utf-8") as file:
        file.writelines(templates.get_template(template).generate(values))


@contextmanager
def replacing(target: Path, inputs: Sequence[Path]) -> Iterator[Path]:
    """Gives a path to write to, which becomes `target` only once it is complete."""
    if target.suffix == ".h5" or any(target.resolve() == path.resolve() for path in inputs):
        raise InputError(f"{target}: will not write over results or an input; give -o another name")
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
