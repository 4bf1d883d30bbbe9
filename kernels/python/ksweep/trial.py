"""Runs an op's function once on a small problem, as its file is read."""

import functools
import itertools
import math
from collections.abc import Iterator
from typing import Any

from ksweep.defining import Definition, Operand
from ksweep.precision import Array, Numbers

MOST_ELEMENTS = 1 << 22
OWN_NAMES = {"f64": "float64", "f32": "float32", "tf32": "float32", "f16": "float16"}
OWN_NAMES |= {"bf16": "bfloat16", "fp8": "float8_e4m3fn"}


def small_problems(op: Definition) -> Iterator[dict[str, Any]]:
    """Their axes differ where they can, so that two that are swapped show."""
    given = {
        name: default if isinstance(default, int | float) else default[0]
        for name, default in op.defaults.items()
    }
    free = [name for name in op.axis_names if name not in given]
    rising = range(2, 2 + len(free))
    for unit, lengths in itertools.product((2, 12, 64), (rising, rising[::-1], [2] * len(free))):
        params = given | {name: unit * length for name, length in zip(free, lengths, strict=True)}
        shapes = [[axis(params) for axis in each.axes] for each in op.inputs + op.outputs]
        is_whole = all(extent >= 1 and extent.is_integer() for shape in shapes for extent in shape)
        if is_whole and max(map(math.prod, shapes)) <= MOST_ELEMENTS:
            yield params


def array_for(numbers: Numbers, operand: Operand, params: dict[str, Any], dtype: str) -> Array:
    name = operand.dtype or dtype
    values = numbers.noise(numbers.xp.empty(operand.shape(params)))
    return numbers.dense(values, numbers.type_named(OWN_NAMES.get(name, name)))


def run_once(op: Definition) -> tuple[Numbers, list[Array], list[Array]] | None:
    """Marks the inputs that the function changes. It may fail at a size that it was not meant for;
    a real case then says so."""
    dtype = "f32" if "f32" in op.dtypes else op.dtypes[0]
    for params in small_problems(op):
        try:
            numbers = op.numbers()
            arrays = [array_for(numbers, each, params, dtype) for each in op.inputs + op.outputs]
            inputs, outputs = arrays[: len(op.inputs)], arrays[len(op.inputs) :]
            for index, array in enumerate(inputs):
                if (values := op.filled(numbers, index, array, params)) is not None:
                    numbers.write(array, values)
            run = numbers.run(functools.partial(op.function, **op.keywords(params)), inputs, False)
        except Exception:
            continue
        for operand, before, after in zip(op.inputs, inputs, run.inputs, strict=True):
            if before.shape != after.shape or (before != after).any():
                operand.role = "consumed"
        return numbers, run.outputs, outputs
    return None


def try_out(op: Definition) -> None:
    if found := run_once(op):
        op.require_agreement(*found)
