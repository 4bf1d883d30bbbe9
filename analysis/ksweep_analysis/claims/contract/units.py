"""Quantities as a data sheet spells them."""

import re
from dataclasses import dataclass

from ...results.errors import InputError
from ...results.spelling import MULTIPLES
from ...results.wording import prefix_for

LARGE = {"": 1, **MULTIPLES, "p": 1e15}
HOURS = {"s": 1 / 3600, "sec": 1 / 3600, "second": 1 / 3600, "min": 1 / 60, "minute": 1 / 60}
HOURS |= {"h": 1, "hr": 1, "hour": 1, "d": 24, "day": 24}
GROUPED = r"[1-9]\d{0,2}(?P<mark>[ '’_.,])\d{3}(?:(?P=mark)\d{3})*(?:(?!(?P=mark))[.,]\d+)?"
NUMBER = r"\d[\d '’_.,]*?(?:[eE][-+]?\d+)?|\.\d+"
# A figure that is beaten so many times over has a wrong prefix or a misplaced point.
SLIP = 50
# Each unit's spellings in lower case, with the size of each in the plain unit.
SPELLINGS = {
    "s": {"s": 1, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ns": 1e-9},
    "h": {n + end: s for n, s in HOURS.items() for end in ("", "s")[: 1 + (len(n) > 1)]},
    "W": {"w": 1, "watt": 1, "watts": 1, "kw": 1e3},
    **{
        unit: {prefix + end: size for prefix, size in LARGE.items() for end in ends.split()}
        for unit, ends in {
            "FLOP/s": "flop/s flops flops/s",
            "OP/s": "op/s ops ops/s",
            "B/s": "b/s byte/s bytes/s",
            "FLOP": "flop",
            "OP": "op",
            "B": "b byte bytes",
        }.items()
    },
}


@dataclass(frozen=True)
class Quantity:
    value: float
    unit: str  # a key of SPELLINGS

    def text(self, like: "Quantity | None" = None) -> str:
        """With the prefix that suits `like`, so that the two can be set side by side."""
        factor, prefix = prefix_for((like or self).value, self.unit)
        return f"{float(f'{self.value / factor:.4g}'):.12g} {prefix}{self.unit}"


def parse_quantity(text: str, units: list[str], example: str, bits: bool = False) -> Quantity:
    """With `bits`, a rate in B/s may be given in bits too."""
    match = re.fullmatch(rf"\s*({NUMBER})\s*([^\d\s.,][^\d]*?)\s*", text)
    for unit in units if match else []:
        assert match
        value = _number(match[1], text) * _size(match[2].replace(" ", ""), unit, bits, text)
        if 0 < value < float("inf"):
            return Quantity(value, unit)
    raise InputError(f'"{text}" is not a number above 0 with a unit, such as {example}')


def refuse_if_beaten(ratio: float, place: str, stated: str, found: str) -> None:
    """`ratio` says how many times better `found` is than `stated`."""
    if ratio >= SLIP:
        raise InputError(
            f"{place}: {found} beats {stated} {ratio:,.0f} times over, so that must be a slip; "
            "check its unit and its point"
        )


def _number(digits: str, text: str) -> float:
    # Contracts are drafted with figures such as 1.425, but never with a 0 at the end.
    if re.fullmatch(r"[1-9]\d{0,2}(,\d{3}|\.\d\d0)", digits):
        whole, fraction = re.split("[.,]", digits)
        other = f"{float(f'{whole}.{fraction}'):g}"
        raise InputError(f'"{text}" can be read in two ways; write {whole}{fraction} or {other}')
    if re.fullmatch(r"(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?", digits):
        return float(digits.replace(",", "."))
    grouped = re.fullmatch(GROUPED, digits)
    return float(digits.replace(grouped["mark"], "").replace(",", ".")) if grouped else 0


def _size(spelling: str, unit: str, bits: bool, text: str) -> float:
    """In `unit`; 0 if it is no spelling of that."""
    in_bits = re.fullmatch(r"([kKMGTP]i?)b(?:/s|ps)?|((?i:[kmgtp]i?))(?i:bits?(?:/s)?)", spelling)
    if in_bits and unit in ("B", "B/s"):
        if not bits or not spelling.endswith(("/s", "ps")):
            raise InputError(f'"{text}" counts bits; write bytes, with a capital B')
        return LARGE.get((in_bits[1] or in_bits[2]).lower(), 0) / 8
    if bits and re.fullmatch(r"[mgt]i?b/s", spelling):
        raise InputError(f'"{text}" can be read in two ways; write Gb/s for bits or GB/s for bytes')
    return SPELLINGS[unit].get(spelling.lower(), 0)
