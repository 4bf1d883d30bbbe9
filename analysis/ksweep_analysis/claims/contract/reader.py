"""Reads a contract. People edit it, so spelling is free but nothing unknown is passed over."""

import math
import re
import shlex
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from ...results.counters import COUNTERS
from ...results.errors import InputError
from ...results.schema import RELEASED_SETTINGS
from ...results.spelling import parse_number
from .document import Document, key_of
from .units import Quantity, parse_quantity, refuse_if_beaten

PART = ["devices", "limits", "means", "burn_in"]
SECTIONS = [*PART, "bid", "max_errors", "plugins", "settings", "network", "cpus", "notes"]
ALL_CASES, BELOW_CAP = "all_cases", "below_the_cap"
PAIRS = "all_reduce bytes=268435456 group=pairs"  # what a bare rate under `network` is of


@dataclass(frozen=True)
class Offer:
    """What the bid did in a case."""

    speed: Quantity
    capped: bool  # by its power limit
    power_w: float = math.nan
    clock_mhz: float = math.nan


@dataclass(frozen=True)
class Clause:
    """One line of `limits` or `network`: a least rate, or a longest time."""

    place: str  # FILE:LINE
    text: str
    op: str
    dtype: str
    words: dict[str, str]  # parameters and settings
    between_hosts: bool
    limit: Quantity
    work: Quantity | None  # of one call, which the rate counts
    offer: Offer | None  # a line without one is in no mean

    @property
    def room(self) -> float:
        """The logarithm of the bid's speed over the required one."""
        ratio = self.offer.speed.value / self.limit.value if self.offer else math.nan
        return math.log(ratio) * (-1 if self.limit.unit == "s" else 1)


@dataclass(frozen=True)
class Mean:
    """The least geometric mean of the measured speed over the bid's, in some cases."""

    cases: str  # ALL_CASES or BELOW_CAP
    of: str  # device or fleet
    least: float

    def has(self, clause: Clause) -> bool:
        return clause.offer is not None and not (self.cases == BELOW_CAP and clause.offer.capped)


@dataclass(frozen=True)
class Part:
    """What is asked of the devices of one model."""

    count: int
    model: str
    setup: dict[str, Any]  # those of memory, power_limit, link and ecc that it states
    clauses: list[Clause]
    means: list[Mean]
    burn_in_h: float  # 0 if none is asked for
    places: dict[str, str]  # of its keys


@dataclass(frozen=True)
class Contract:
    path: Path
    parts: list[Part]  # a second one is the CPUs that come with the first one's GPUs
    network: list[Clause] | None  # of the first part; None if the contract does not say
    settings: dict[str, tuple[str, str]]  # each with its place
    max_errors: dict[str, int]
    plugins: list[str]  # their hashes
    bid: dict[str, str]


def read_contract(path: Path) -> Contract:
    file = Document(path)
    top = file.mapping(file.root, "a contract", SECTIONS, PART[:2])
    for name in ("notes", "bid", "plugins"):
        _refuse_swallowed_terms(file, name, top.get(name))
    parts = [_part(file, top)]
    if "cpus" in top:
        parts.append(_part(file, file.mapping(top["cpus"], "cpus", PART, PART[:2])))
    errors = file.mapping(top.get("max_errors"), "max_errors", [*COUNTERS, "links_down"])
    bid = file.mapping(top.get("bid"), "bid", ["file", "sha256", "software", "method"])
    return Contract(
        path=path,
        parts=parts,
        network=_network(file, top.get("network")),
        settings={
            key_of(file.value(key, str)): (file.value(value, str), file.place(key))
            for key, value in file.pairs(top.get("settings"), "settings")
        },
        max_errors={name: file.value(node, _whole) for name, node in errors.items()},
        plugins=[file.value(key, _hash) for key, _ in file.pairs(top.get("plugins"), "plugins")],
        bid={name: file.value(node, str) for name, node in bid.items()},
    )


def _part(file: Document, nodes: Mapping[str, yaml.Node]) -> Part:
    readers: dict[str, Callable[[str], Any]] = {"count": _whole, "model": str, **SETUP}
    devices = file.mapping(nodes["devices"], "devices", readers, ["count", "model"])
    setup = {name: file.value(node, readers[name]) for name, node in devices.items()}
    clauses = [_clause(file, *pair) for pair in file.pairs(nodes["limits"], "limits")]
    if not clauses or not setup["count"]:
        place = file.place(nodes["limits"] if setup["count"] else devices["count"])
        raise InputError(f"{place}: a contract needs at least one device and one line in limits")
    means = []
    for cases, node in file.mapping(nodes.get("means"), "means", [ALL_CASES, BELOW_CAP]).items():
        for of, least in file.mapping(node, cases, ["device", "fleet"]).items():
            means.append(Mean(cases, of, file.value(least, _share)))
    return Part(
        count=setup.pop("count"),
        model=setup.pop("model"),
        setup=setup,
        clauses=clauses,
        means=means,
        burn_in_h=file.value(nodes["burn_in"], _hours) if "burn_in" in nodes else 0,
        places={name: file.place(node) for name, node in {**nodes, **devices}.items()},
    )


def _network(file: Document, node: yaml.Node | None) -> list[Clause] | None:
    if node is None or not node.value:
        return None
    if not isinstance(node, yaml.ScalarNode):
        return [_clause(file, *pair, between_hosts=True) for pair in file.pairs(node, "network")]
    if file.value(node, str).lower() == "none":
        return []
    key = yaml.ScalarNode(node.tag, PAIRS, node.start_mark)
    return [_clause(file, key, node, between_hosts=True)]


def _refuse_swallowed_terms(file: Document, section: str, node: yaml.Node | None) -> None:
    """A section of free text that is put among other lines takes in those below it."""
    for place, line in file.lines(node):
        key, colon, value = re.sub(r"(^|\s)#.*", "", line).partition(":")
        if colon and _is_term(key_of(key.strip(" \t-\"'")), " ".join(value.strip(" \"'").split())):
            raise InputError(
                f'{place}: "{key.strip()}" stands under {section}, where it binds nobody; '
                f"move {section} to the end of the file, or put # before this line"
            )


def _is_term(key: str, value: str) -> bool:
    settings = [*RELEASED_SETTINGS["regime"], "max_time", "neighbours", "samples", "warmup"]
    if key in settings or key.startswith(("opt.", "env.")):
        return len(value.split()) == 1
    if key in (*PART[:3], ALL_CASES, BELOW_CAP, "network", "cpus", "settings", "max_errors"):
        return value.lower()[:1] in ("", "{", *"0123456789")
    readers = SETUP | {"link": pcie_link, "burn_in": _hours, "device": _share, "fleet": _share}
    readers |= dict.fromkeys([*COUNTERS, "links_down"], _whole)
    with suppress(InputError):
        if key in readers:
            return readers[key](value) is not None
        if "=" not in key:
            return _limit(value, bits=True)[0].unit != "s"
    return "=" in key and value[:1].isdigit()


def _hours(text: str) -> float:
    return 0 if text.lower() == "none" else parse_quantity(text, ["h"], "8 h or 30 min").value


def _share(text: str) -> float:
    match = re.fullmatch(r"(\d+(?:[.,]\d+)?) ?%", text)
    share = float(match[1].replace(",", ".")) / 100 if match else 0
    if not 0.25 <= share <= 2:
        raise InputError(f'"{text}" is not a share of the bid\'s speed, such as 96%')
    return share


def _hash(text: str) -> str:
    if not re.fullmatch("[0-9a-fA-F]+", text):
        raise InputError(f'"{text}" is not a plugin\'s SHA-256')
    return text.lower()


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


SETUP: dict[str, Callable[[str], Any]] = {
    "memory": lambda text: parse_quantity(text, ["B"], "80 GiB"),
    "power_limit": lambda text: parse_quantity(text, ["W"], "700 W"),
    "link": _link,
    "ecc": _switch,
}


def _clause(
    file: Document, key: yaml.Node, value: yaml.Node, between_hosts: bool = False
) -> Clause:
    place, text = file.place(key), file.value(key, str)
    limits = file.value(value, lambda text: _limit(text, bits=between_hosts))
    clause = Clause(place, text, *file.value(key, _case), between_hosts, *limits)
    if clause.offer:
        texts = clause.limit.text(), clause.offer.speed.text()
        refuse_if_beaten(math.exp(clause.room), place, texts[0], f"the bid's {texts[1]}")
        refuse_if_beaten(math.exp(-clause.room), place, f"the bid's {texts[1]}", texts[0])
    return clause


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
        if not value or key_of(name) in words:
            raise InputError(f'"{word}" must be KEY=VALUE, with a key that is not given twice')
        words[key_of(name)] = value
    return op.lower(), words.pop("dtype", dtype), words


def _limit(text: str, bits: bool) -> tuple[Quantity, Quantity | None, Offer | None]:
    stated, _, offer = text.partition("(")
    rate, _, work = stated.strip().partition(" on ")
    example = "360 Gb/s, 45 GB/s or none" if bits else "650 TFLOP/s, 3 TB/s or 12 us"
    limit = parse_quantity(rate, ["FLOP/s", "OP/s", "B/s", "s"], example, bits)
    return limit, _work(work, limit) if work else None, _offer(offer, limit) if offer else None


def _work(text: str, limit: Quantity) -> Quantity:
    units = ["B"] if limit.unit == "B/s" else ["FLOP", "OP"] if limit.unit != "s" else []
    try:
        return parse_quantity(text, units, "17.18 GFLOP")
    except InputError as error:
        problem = f'"{text}" is not the work that "{limit.text()}" counts; leave it out'
        raise InputError(problem) from error


def _offer(text: str, limit: Quantity) -> Offer:
    match = re.fullmatch(r"(?i) ?bid (.+?)([;,] capped(?: at (\d+) ?W and (\d+) ?MHz)?)? ?\)", text)
    if not match:
        raise InputError(f'"({text}" is not as in (bid 605 TFLOP/s); put remarks after a #')
    units = ["FLOP/s", "OP/s"] if "OP" in limit.unit else [limit.unit]
    speed = parse_quantity(match[1], units, limit.text())
    return Offer(speed, bool(match[2]), float(match[3] or "nan"), float(match[4] or "nan"))
