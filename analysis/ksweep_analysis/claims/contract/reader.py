"""Reads a contract. People edit it, so spelling is free but nothing unknown is passed over."""

import re
import shlex
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import yaml

from ...results.errors import InputError, listing, suggestion
from ...results.sensors import COUNTERS
from ...results.spelling import parse_number
from .units import Quantity, parse_quantity

MAX_BYTES = 1 << 20
SECTIONS = ["bid", "devices", "max_errors", "plugins", "settings", "limits", "notes"]

T = TypeVar("T")


@dataclass(frozen=True)
class Clause:
    """One line of `limits`: a least rate, or a longest time."""

    place: str  # FILE:LINE
    text: str
    op: str
    dtype: str
    words: dict[str, str]  # parameters and settings
    limit: Quantity
    work: Quantity | None  # of one call, which the rate counts


@dataclass(frozen=True)
class Contract:
    path: Path
    count: int
    model: str
    setup: dict[str, Any]  # those of memory, power_limit, link and ecc that it states
    clauses: list[Clause]
    settings: dict[str, tuple[str, str]]  # each with its place
    max_errors: dict[str, int]
    plugins: list[str]  # their hashes
    bid: dict[str, str]


def read_contract(path: Path) -> Contract:
    file = _File(path)
    top = file.mapping(file.root, "a contract", SECTIONS, ["devices", "limits"])
    readers: dict[str, Callable[[str], Any]] = {
        "count": _whole,
        "model": str,
        "memory": lambda text: parse_quantity(text, ["B"], "80 GiB"),
        "power_limit": lambda text: parse_quantity(text, ["W"], "700 W"),
        "link": _link,
        "ecc": _switch,
    }
    devices = file.mapping(top["devices"], "devices", readers, ["count", "model"])
    setup = {name: file.value(node, readers[name]) for name, node in devices.items()}
    clauses = [_clause(file, key, value) for key, value in file.pairs(top["limits"], "limits")]
    if not clauses or not setup["count"]:
        raise InputError(f"{path}: a contract needs at least one device and one line in limits")
    errors = file.mapping(top.get("max_errors"), "max_errors", COUNTERS)
    bid = file.mapping(top.get("bid"), "bid", ["file", "sha256", "software"])
    return Contract(
        path=path,
        count=setup.pop("count"),
        model=setup.pop("model"),
        setup=setup,
        clauses=clauses,
        settings={
            _key(file.value(key, str)): (file.value(value, str), file.place(key))
            for key, value in file.pairs(top.get("settings"), "settings")
        },
        max_errors={name: file.value(node, _whole) for name, node in errors.items()},
        plugins=[
            file.value(key, str).lower() for key, _ in file.pairs(top.get("plugins"), "plugins")
        ],
        bid={name: file.value(node, str) for name, node in bid.items()},
    )


class _File:
    """YAML as nodes, which keep their line and their text: `off` is no boolean, `010` no eight."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            with path.open("rb") as file:
                content = file.read(MAX_BYTES + 1)
            if content.startswith(b"\x89HDF"):
                raise InputError(f"{path}: a results file; name the contract first")
            if len(content) > MAX_BYTES:
                raise InputError(f"{path}: larger than the limit of {MAX_BYTES >> 20} MiB")
            self.root = yaml.compose(content, yaml.BaseLoader)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from error
        except yaml.MarkedYAMLError as error:
            line = (
                error.context_mark or error.problem_mark or yaml.Mark("", 0, 0, 0, None, 0)
            ).line
            raise InputError(f"{path}:{line + 1}: not YAML: {error.problem}") from error
        except (yaml.YAMLError, RecursionError) as error:
            raise InputError(f"{path}: not YAML text; save it as UTF-8") from error

    def place(self, node: yaml.Node | None) -> str:
        return f"{self._path}:{node.start_mark.line + 1}" if node else str(self._path)

    def value(self, node: yaml.Node, read: Callable[[str], T]) -> T:
        try:
            if not isinstance(node, yaml.ScalarNode) or not node.value.strip():
                raise InputError("one value is needed here")
            return read(" ".join(node.value.split()))
        except InputError as error:
            raise InputError(f"{self.place(node)}: {error}") from error

    def pairs(self, node: yaml.Node | None, name: str) -> list[tuple[yaml.Node, yaml.Node]]:
        if node is None or node.value == "":
            return []
        if not isinstance(node, yaml.MappingNode):
            raise InputError(f"{self.place(node)}: {name} takes lines of the form `KEY: VALUE`")
        seen = set()
        for key, _ in node.value:
            if (text := _key(self.value(key, str))) in seen:
                raise InputError(f'{self.place(key)}: "{key.value}" is given twice')
            seen.add(text)
        return list(node.value)

    def mapping(
        self, node: yaml.Node | None, name: str, known: Iterable[str], needed: Iterable[str] = ()
    ) -> dict[str, yaml.Node]:
        found = {}
        for key, value in self.pairs(node, name):
            if (text := _key(self.value(key, str))) not in known:
                hint = suggestion(text, known) or f"; it takes {listing(known, 9)}"
                raise InputError(f'{self.place(key)}: {name} has no key "{key.value}"{hint}')
            found[text] = value
        if absent := [key for key in needed if key not in found]:
            raise InputError(f"{self.place(node)}: {name} needs {listing(absent)}")
        return found


def _key(text: str) -> str:
    return text if text.startswith(("env.", "opt.")) else re.sub("[ -]", "_", text.lower())


def _whole(text: str) -> int:
    number = parse_number(re.sub(r"(?<=\d)[, ](?=\d{3}\b)", "", text))
    if re.fullmatch(r"\d+\.\d{3}", text) or not number >= 0 or not number.is_integer():
        raise InputError(f'"{text}" is not a whole number')
    return int(number)


def _switch(text: str) -> str:
    for state, spellings in ("on", "on true yes enabled"), ("off", "off false no disabled"):
        if text.lower() in spellings.split():
            return state
    raise InputError(f'"{text}" is neither on nor off')


def pcie_link(text: str) -> tuple[float, int] | None:
    """The generation and the lanes."""
    match = re.fullmatch(
        r"pci[ -]?e(?:xpress)? ?(?:gen ?)?(\d+(?:\.\d)?),? ?[x×] ?(\d+)", text.lower()
    )
    return (float(match[1]), int(match[2])) if match else None


def _link(text: str) -> str:
    if text.lower().startswith("pci") and not pcie_link(text):
        raise InputError(f'"{text}" is not a link such as PCIe 5.0 x16')
    return text


def _clause(file: _File, key: yaml.Node, value: yaml.Node) -> Clause:
    op, dtype, words = file.value(key, _case)
    limit, work = file.value(value, _limit)
    return Clause(file.place(key), file.value(key, str), op, dtype, words, limit, work)


def _case(text: str) -> tuple[str, str, dict[str, str]]:
    try:
        op, *rest = (word.rstrip(",") for word in shlex.split(re.sub(" ?= ?", "=", text)))
    except ValueError as error:
        slip = (
            "a backslash is left over" if text.endswith("\\") else "a quotation mark is not closed"
        )
        raise InputError(f'{slip} in "{text}"') from error
    dtype = rest.pop(0) if rest and "=" not in rest[0] else "f32"
    words: dict[str, str] = {}
    for word in rest:
        name, _, value = word.partition("=")
        if not value or _key(name) in words:
            raise InputError(f'"{word}" must be KEY=VALUE, with a key that is not given twice')
        words[_key(name)] = value
    return op.lower(), words.pop("dtype", dtype), words


def _limit(text: str) -> tuple[Quantity, Quantity | None]:
    rate, _, work = text.partition(" on ")
    limit = parse_quantity(rate, ["FLOP/s", "OP/s", "B/s", "s"], "650 TFLOP/s, 3 TB/s or 12 us")
    if not work:
        return limit, None
    units = ["B"] if limit.unit == "B/s" else ["FLOP", "OP"] if limit.unit != "s" else []
    try:
        return limit, parse_quantity(work, units, "17.18 GFLOP")
    except InputError as error:
        raise InputError(f'"{work}" is not the work that "{rate}" counts; leave it out') from error
