"""Runs an op's function once on a small problem, as its file is read."""

import functools
import itertools
import math
import os
from collections.abc import Iterator
from typing import Any

from ksweep import abi
from ksweep.defining import Definition, Operand
from ksweep.failures import Disagreement
from ksweep.precision import Array, Numbers

MOST_ELEMENTS = 1 << 22


def small_problems(op: Definition) -> Iterator[dict[str, Any]]:
    """Their axes differ, so that two that are swapped show. Each in turn is longer than the axes of
    a fixed length, which may be slices of it."""
    given = {
        name: default if isinstance(default, int | float) else default[0]
        for name, default in op.defaults.items()
    }
    operands, free = op.inputs + op.outputs, [name for name in op.axis_names if name not in given]
    fixed = [
        axis(given) for each in operands for axis in each.axes if set(axis.names) <= set(given)
    ]
    for unit, longest in itertools.product((2, 12, 64), ("", *free)):
        params = given | {name: unit * length for length, name in enumerate(free, 2)}
        if longest:
            params[longest] = unit * math.ceil(max([len(free) + 2, *fixed]))
        shapes = [[axis(params) for axis in each.axes] for each in operands]
        is_whole = all(extent >= 1 and extent.is_integer() for shape in shapes for extent in shape)
        if is_whole and max(map(math.prod, shapes)) <= MOST_ELEMENTS:
            yield params


def array_for(numbers: Numbers, operand: Operand, params: dict[str, Any], dtype: str) -> Array:
    name = abi.array_type(operand.dtype or dtype, operand.is_complex)
    values = numbers.noise(numbers.xp.empty(operand.shape(params)))
    values = values * (1 + 2j) if operand.is_complex else values
    return numbers.dense(values, getattr(numbers.xp, name, name))


def fill(op: Definition, numbers: Numbers, index: int, array: Array, params: Any) -> None:
    """Twice, since a case fills an input many times, and must get the same values."""
    twin = numbers.dense(array, array.dtype, copy=True)
    for each in (array, twin):
        numbers.seed(0)
        op.refine(numbers, index, each, params)
    if ((array != twin) & (array == array)).any():  # NaN is left to the check
        raise Disagreement(
            f"{os.path.basename(op.origin)}: the fill of {op.inputs[index].name} differs each "
            "time; draw it from the global generator of PyTorch or NumPy, which ksweep seeds"
        )


def run_once(op: Definition, params: dict[str, Any]) -> None:
    """Marks the inputs that the function changes."""
    numbers, dtype = op.numbers(), "f32" if "f32" in op.dtypes else op.dtypes[0]
    inputs = [array_for(numbers, each, params, dtype) for each in op.inputs]
    for index, array in enumerate(inputs):
        fill(op, numbers, index, array, params)
    run = numbers.run(functools.partial(op.function, **op.keywords(params)), inputs, False)
    outputs = [array_for(numbers, each, params, dtype) for each in op.outputs]
    op.require_agreement(numbers, run.outputs, outputs)
    for operand, before, after in zip(op.inputs, inputs, run.inputs, strict=True):
        if before.shape != after.shape or (before != after).any():
            operand.role = "consumed"


def try_out(op: Definition) -> None:
    """The function may fail, or disagree, at a size that it was not meant for. If it never runs
    here, a real case says why."""
    disagreements = []
    for params in small_problems(op):
        try:
            return run_once(op, params)
        except Disagreement as error:
            disagreements.append(error)
        except Exception:
            continue
    if disagreements:
        raise disagreements[0]
