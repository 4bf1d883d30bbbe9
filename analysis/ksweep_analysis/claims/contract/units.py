"""Quantities as a data sheet spells them."""

import re
from dataclasses import dataclass

from ...results.errors import InputError
from ...results.spelling import MULTIPLES
from ...results.wording import prefix_for

LARGE = {"": 1, **MULTIPLES, "p": 1e15}
# Each unit's spellings in lower case, with the size of each in the plain unit.
SPELLINGS = {
    "s": {"s": 1, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ns": 1e-9},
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


def parse_quantity(text: str, units: list[str], example: str) -> Quantity:
    if re.match(r"\s*\d+,\d{3}(?!\d)", text):
        raise InputError(f'"{text}" can be read in two ways; write it without the comma')
    match = re.fullmatch(r"\s*((?:\d+[.,]?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(\S+)\s*", text)
    if match and re.fullmatch(r"[kKMGTP]i?b(/s)?", match[2]):
        raise InputError(f'"{text}" counts bits; write bytes, with a capital B')
    for unit in units if match else []:
        assert match
        value = float(match[1].replace(",", ".")) * SPELLINGS[unit].get(match[2].lower(), 0)
        if 0 < value < float("inf"):
            return Quantity(value, unit)
    raise InputError(f'"{text}" is not a number above 0 with a unit, such as {example}')
