"""Numbers, ranges, type names and NAME=VALUE words, as a sweep spells them."""

import math
import re
import shlex
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .errors import InputError

WORDS = {
    **dict.fromkeys(["true", "t", "yes", "y", "on"], 1.0),
    **dict.fromkeys(["false", "f", "no", "n", "off"], 0.0),
    "auto": -1.0,
}
MULTIPLES = {
    **{letter: 1000.0**power for power, letter in enumerate("kmgt", 1)},
    **{f"{letter}i": 1024.0**power for power, letter in enumerate("kmgt", 1)},
}
UNITS = {
    **{"": 1.0, "b": 1.0, "%": 0.01},
    **{unit + b: size for unit, size in MULTIPLES.items() if "i" in unit for b in ("", "b")},
}
TIMES = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1.0, "sec": 1.0}
TIMES |= {"m": 60.0, "min": 60.0, "h": 3600.0}
DTYPE_SPELLINGS = {
    "f64": "fp64 float64 double",
    "f32": "fp32 float32 float single",
    "tf32": "tfloat32 tensorfloat32",
    "f16": "fp16 float16 half",
    "bf16": "bfloat16",
    "fp8": "float8 e4m3 fp8_e4m3 float8_e4m3fn",
    "int8": "i8 s8",
}
DTYPES = {other: name for name, others in DTYPE_SPELLINGS.items() for other in others.split()}
DECIMAL = r"(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
STEP_SLACK = 1e-9  # 0.1..0.3/0.1 must reach its end although 0.1 is not exact


@dataclass(frozen=True)
class Span:
    """One number, or a range. Without a step it holds all between its ends."""

    first: float
    last: float
    step: float | None = None
    multiplies: bool = False

    def has(self, numbers: NDArray[np.float64]) -> NDArray[np.bool_]:
        within = (numbers >= self.first) & (numbers <= self.last)
        if self.step is not None:
            nearest = self._at(self._position(numbers[within]).round())
            within[within] = np.isclose(numbers[within], nearest, rtol=1e-14, atol=0)
        return within

    def values(self, limit: int) -> NDArray[np.float64]:
        """The first so many, with steps of 1 where it has none."""
        count = self._position(np.array([self.last]))[0] + STEP_SLACK
        return self._at(np.arange(int(min(count + 1, limit)), dtype=float))

    def _position(self, numbers: NDArray[np.float64]) -> NDArray[np.float64]:
        step = self.step or 1
        if self.multiplies:
            return np.log(numbers / self.first) / math.log(step)
        return (numbers - self.first) / step

    def _at(self, positions: NDArray[np.float64]) -> NDArray[np.float64]:
        step = self.step or 1
        return self.first * step**positions if self.multiplies else self.first + step * positions


def dtype_named(text: str) -> str:
    word = text.lower().rpartition(".")[2]  # after torch, np or jnp
    return DTYPES.get(word, word)


def parse_number(text: str) -> float:
    """Reads 4096, 4096.0, 1e3, 4Ki and 2M. Anything else is NaN."""
    match = re.fullmatch(rf"\+?({DECIMAL}) ?(?:([kmgt]i?)b?)?", text.strip().lower())
    return float(match[1]) * MULTIPLES.get(match[2], 1) if match else np.nan


def parse_value(text: str, whole: bool) -> float:
    """With 1_000, 1% and 4Ki; and with 5ms, unless it is for a column of whole numbers."""
    match = re.fullmatch(rf"([-+]?{DECIMAL}) *(\D*)", re.sub(r"(?<=.)_", "", text.strip().lower()))
    units = UNITS if whole or text.rstrip().endswith("M") else UNITS | TIMES
    if match and match[2] not in units and re.fullmatch("[kmgt]b?", match[2]):
        raise InputError(f'"{text}" can be read in two ways; write it out, or as in 4Ki')
    if whole and re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", text.strip()):
        raise InputError(f'the point in "{text}" may mark thousands; write it without')
    if not match or match[2] not in units:
        raise InputError(f'"{text}" is not a number, such as 4096, 4Ki or 1e3')
    size = float(match[1]) * units[match[2]]
    return float(f"{size:.15g}") if units[match[2]] < 1 else size  # so that 0.7% is 0.007


def parse_span(text: str, whole: bool) -> Span:
    """A value, FIRST..LAST, FIRST..LAST/STEP or FIRST..LAST/xFACTOR."""
    if ".." not in text:
        number = WORDS[text.lower()] if text.lower() in WORDS else parse_value(text, whole)
        return Span(number, number)
    match = re.fullmatch(r"(.+?)\.\.([^/]+)(?:/ *([xX*]?)(.+))?", text)
    if match and "..." not in text:
        first, last = parse_value(match[1], whole), parse_value(match[2], whole)
        step, multiplies = parse_value(match[4], whole) if match[4] else None, bool(match[3])
        if first <= last and (step is None or step > multiplies) and (first > 0 or not multiplies):
            return Span(first, last, step, multiplies)
    raise InputError(f'"{text}" is not a range such as 128..4096, 128..4096/128 or 8..1Ki/x2')


def shell_words(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise InputError(f"the results are damaged: cannot read {text!r}") from error


def assignments(text: str) -> dict[str, str]:
    """From NAME=VALUE words."""
    return dict(word.partition("=")[::2] for word in shell_words(text))
