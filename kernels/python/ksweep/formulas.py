"""The arithmetic in a signature. src/registry/signature.c evaluates it for a rank."""

import ast
import math
import re
from collections.abc import Mapping
from typing import Any

MAX_STEPS = 64
OPERATORS = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "_",
    ast.Pow: "^",
}
FUNCTIONS = {"ceil": math.ceil, "floor": math.floor, "log2": math.log2, "min": min, "max": max}
POSTFIX = {
    ("ceil", 1): "0 0 {} - 1 _ -",
    ("floor", 1): "{} 1 _",
    ("log2", 1): "{} 2 ?",
    ("min", 2): "{} {} <",
    ("max", 2): "{} {} >",
}


class Formula:
    """Names are in lower case, as a sweep's keys are."""

    def __init__(self, written: str | float) -> None:
        self.text = re.sub(r"\s*([^\w\s])\s*", r"\1", str(written).lower().strip())
        self.code = re.sub(
            r"\b[a-z]\w*\b(?!\()", r"_\g<0>", self.text
        )  # an axis may be called `in`
        self.names: list[str] = []
        try:
            self.postfix = self.translate(ast.parse(self.code, mode="eval").body)
        except (SyntaxError, KeyError):
            raise ValueError(
                f"cannot read {written!r}; a formula has numbers, names, + - * / // ** and "
                f"{', '.join(FUNCTIONS)}"
            ) from None
        if len(self.postfix.split()) > MAX_STEPS:
            raise ValueError(f"{written!r} is too long for a formula")

    def translate(self, node: ast.expr) -> str:
        match node:
            case ast.Constant(int() | float() as number):
                return repr(number + 0)
            case ast.Name(name) if re.match("_[a-z]", name):
                self.names.append(name[1:])
                return name[1:]
            case ast.BinOp(left, operator, right):
                return f"{self.translate(left)} {self.translate(right)} {OPERATORS[type(operator)]}"
            case ast.Call(ast.Name(name), arguments, []):
                return POSTFIX[name, len(arguments)].format(*map(self.translate, arguments))
        raise SyntaxError

    def __call__(self, params: Mapping[str, Any]) -> float:
        return float(eval(self.code, FUNCTIONS | {f"_{name}": params[name] for name in self.names}))


def split(text: str, separator: str) -> list[str]:
    """At those separators that are outside parentheses."""
    parts = [""]
    for piece in re.split(f"({separator})", text):
        if piece == separator and parts[-1].count("(") == parts[-1].count(")"):
            parts.append("")
        else:
            parts[-1] += piece
    return parts


def read_operands(text: str) -> list[list[Formula]]:
    """The axes of each operand on one side of the arrow. A scalar has none."""
    tight = re.sub(r" ?([-+*/]) ?", r"\1", " ".join(text.split()))
    return [
        [Formula(axis) for axis in split(operand, " ") if axis not in ("", "()")]
        for operand in split(tight, ",")
    ]
