"""A CSV file as people save it, by the rules that ksweep has for shapes files (docs/sweeps.md)."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from ..results.errors import InputError

MAX_BYTES = 16 << 20
MAX_TITLE_LINES = 200
SEPARATORS = ",;\t|"
TOTALS = ("total", "totals", "total:", "grand total", "sum")
COMMENT = re.compile(r" *#(?!DIV/0!|N/A|NAME\?|NULL!|NUM!|REF!|VALUE!)")
GROUPED = re.compile(r"[1-9]\d{0,2}(?:[,' \u00a0\u202f\u2019]\d{3})+(?=[.,]|$)")


@dataclass
class Sheet:
    location: str  # FILE:LINE of the header
    titles: list[str]
    separator: str
    rows: list[tuple[str, list[str]]] = field(default_factory=list)  # each with its location
    warnings: list[str] = field(default_factory=list)

    def number(self, cell: str) -> str:
        """Without thousands marks, and with a decimal point."""
        if self.separator != "," and re.fullmatch(r"[1-9]\d{0,2},\d{3}", cell):
            raise InputError(f'"{cell}" is ambiguous; write it without the comma')
        if grouped := GROUPED.match(cell):
            cell = re.sub(r"\D", "", grouped[0]) + cell[grouped.end() :]
        return cell if self.separator == "," else cell.replace(",", ".")


def letters(title: str) -> str:
    """So that "Trans A", TransA and trans_a are one."""
    return re.sub(r"[\W_]", "", title.lower())


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    if len(content) > MAX_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_BYTES >> 20} MiB")
    return content


def read_sheet(path: Path, content: bytes, score_of: Callable[[list[str]], int]) -> Sheet | None:
    """The header is the first line of the highest `score_of`; there is none if all have 0."""
    try:
        text = content.decode().replace("\ufeff", "")  # on any line, where files were joined
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save it as CSV UTF-8") from error
    lines = list(io.StringIO(text, newline=None))
    best, sheet, first = (False, 0), None, 0
    for number, line in enumerate(islice(lines, MAX_TITLE_LINES), 1):
        for separator in SEPARATORS:
            # NumPy writes its header as a comment.
            _, titles = next(_rows(path, [line.lstrip("# ")], separator, number), (0, []))
            if (score := score_of(titles)) and (rank := (not COMMENT.match(line), score)) > best:
                best, sheet, first = rank, Sheet(f"{path}:{number}", titles, separator), number
    if sheet:
        _read_rows(sheet, path, lines, first)
    return sheet


def _read_rows(sheet: Sheet, path: Path, lines: list[str], header_line: int) -> None:
    def ignore(number: int, reason: str) -> None:
        sheet.warnings.append(f"{path}:{number}: ignoring this row, as it {reason}")

    def uncommented() -> Iterator[str]:
        for number, line in enumerate(lines[header_line:], header_line + 1):
            if COMMENT.match(line) and sheet.separator in line:
                ignore(number, "starts with #")
            yield "\n" if COMMENT.match(line) else line

    for number, line in enumerate(lines[: header_line - 1], 1):
        cells = line.split(sheet.separator)
        if not COMMENT.match(line) and sum(cell.strip().isdigit() for cell in cells) > 1:
            raise InputError(
                f"{path}:{number}: this looks like data, but the header is on line {header_line}; "
                "keep one table to a file, or start this line with #"
            )
    for number, cells in _rows(path, uncommented(), sheet.separator, header_line + 1):
        if list(map(str.lower, cells)) == list(map(str.lower, sheet.titles)):
            continue
        if next(filter(None, cells)).lower() in TOTALS:
            ignore(number, "is a total")
        elif len(cells) > len(sheet.titles):
            raise InputError(
                f"{path}:{number}: more cells than the header has; quote any with a comma"
            )
        else:
            sheet.rows.append((f"{path}:{number}", cells))


def _rows(
    path: Path, lines: Iterator[str] | list[str], separator: str, first: int
) -> Iterator[tuple[int, list[str]]]:
    """Those that are not blank, each up to its last cell that is not empty."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield first - 1 + reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"{path}:{first - 1 + reader.line_num}: {error}") from error
