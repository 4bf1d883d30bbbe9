"""@ksweep.op: an op from a signature and a reference function."""

import dataclasses
import inspect
import math
import os
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal

from ksweep import abi, bridge
from ksweep.declaring import Call, Function, Option, is_option, origin_of
from ksweep.failures import Disagreement
from ksweep.formulas import Formula, read_operands
from ksweep.precision import Array, Numbers

FLOATS = ("f64", "f32", "tf32", "f16", "bf16")
CASE_TYPES = (*FLOATS, "fp8", "int8")
MAX_AXES = 8

Fill = str | int | Callable[..., Any]


@dataclasses.dataclass
class Operand:
    name: str
    axes: list[Formula]
    role: str  # as src/registry/signature.h spells it
    dtype: str = ""  # where it is not the case's
    is_complex: bool = False  # with parts of that type
    fill: Callable[..., Any] | Formula | None = None
    tolerance: float | None = None

    def shape(self, params: Mapping[str, Any]) -> tuple[int, ...]:
        return tuple(round(axis(params)) for axis in self.axes)


@dataclasses.dataclass
class Definition:
    name: str
    function: Callable[..., Any]
    origin: str
    inputs: list[Operand]
    outputs: list[Operand]
    defaults: Mapping[str, Option]
    dtypes: list[str]
    flops: Formula
    bytes: Formula | None
    arrays: str
    # Optional, for a shipped op whose impl=torch is not its reference; see Implementation.bind.
    bind: Callable[..., Call | None] | None = None
    state: dict[str, Any] = dataclasses.field(default_factory=dict)  # of the case in hand

    @property
    def path(self) -> str:
        return self.origin.rpartition(":")[0]

    @property
    def axis_names(self) -> list[str]:
        axes = (axis for operand in self.outputs + self.inputs for axis in operand.axes)
        return list(dict.fromkeys(name for axis in axes for name in axis.names))

    def numbers(self) -> Numbers:
        if self.arrays == "numpy":
            return Numbers()
        from ksweep.pytorch.precision import TorchNumbers

        return TorchNumbers()

    def keywords(self, params: Mapping[str, Any]) -> dict[str, Any]:
        return bridge.taken_by(inspect.signature(self.function), len(self.inputs), dict(params))

    def refine(self, numbers: Numbers, index: int, array: Array, params: dict[str, Any]) -> None:
        """Replaces an input's uniform values, if it should hold others."""
        fill = self.inputs[index].fill
        if isinstance(fill, Formula):
            numbers.write(array, numbers.integers(round(fill(params)), array))
        elif fill:
            signature = inspect.signature(fill)
            takes_values = next(iter(signature.parameters), "").lower() not in ("", *params)
            is_narrow = numbers.is_real(array) and array.itemsize < 4
            given = numbers.cast(array, numbers.xp.float32) if is_narrow else array
            values = [given] if takes_values else []
            made = fill(*values, **bridge.taken_by(signature, len(values), params))
            numbers.write(array, values[0] if made is None else made)

    def require_agreement(
        self, numbers: Numbers, results: Sequence[Array], outputs: Sequence[Array]
    ) -> None:
        start = f"{os.path.basename(self.origin)}: {self.name}() returns"
        if len(results) != len(outputs):
            raise Disagreement(
                f"{start} {len(results)} arrays, and its signature has {len(outputs)}"
            )
        for operand, result, output in zip(self.outputs, results, outputs, strict=True):
            if result.shape != output.shape:
                axes = " ".join(axis.text for axis in operand.axes)
                raise Disagreement(
                    f"{start} the shape {list(result.shape)} for {operand.name}, where its "
                    f'signature has "{axes}", which is {list(output.shape)}'
                )
            if numbers.kind(result) != numbers.kind(output):
                found = str(result.dtype).removeprefix("torch.")
                name = "complex" if numbers.kind(result) == "complex" else found
                raise Disagreement(
                    f"{start} {found} for {operand.name}, which is {numbers.kind(output)} in the "
                    f'op; convert it, or name its type as in types={{"{operand.name}": "{name}"}}'
                )


definitions: dict[str, Definition] = {}  # of all the files that this process has run


def type_named(kind: object, known: Sequence[str]) -> tuple[str, bool]:
    """The type of a scalar, and whether two make a number. PyTorch's and NumPy's own serve too."""
    name = getattr(kind, "__name__", str(kind)).removeprefix("torch.").rstrip("_")
    for dtype in known:
        if name in (dtype, abi.ARRAY_TYPES.get(dtype), abi.COMPLEX_TYPES.get(dtype)):
            return dtype.removeprefix("complex"), name.startswith("complex")
    raise ValueError(f"the type {kind!r} is none of {', '.join(known)}")


def as_list(names: Any) -> list[Any]:
    return names.replace(",", " ").split() if isinstance(names, str) else list(names)


def operands_of(signature: str, function: Callable[..., Any]) -> list[Operand]:
    sides = signature.split("->")
    if len(sides) != 2:
        raise ValueError(f'{signature!r} needs one arrow, as in "rows n, n -> rows"')
    inputs, outputs = map(read_operands, sides)
    parameters = inspect.signature(function).parameters.values()
    names = [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
    names += [f"in{i}" for i in range(len(names), len(inputs))]
    out_names = [f"out{i}" for i in range(len(outputs))] if len(outputs) > 1 else ["out"]
    return [
        *(Operand(name, axes, "activation") for name, axes in zip(names, inputs, strict=False)),
        *(Operand(name, axes, "output") for name, axes in zip(out_names, outputs, strict=True)),
    ]


def named(keyword: str, operands: list[Operand], names: Iterable[str]) -> list[Operand]:
    known = {operand.name: operand for operand in operands}
    if strays := [name for name in names if name not in known]:
        raise ValueError(f"{keyword}= names {strays[0]!r}, which is none of {', '.join(known)}")
    return [known[name] for name in names]


def validate(op: Definition, signature: str) -> None:
    params = dict.fromkeys((*op.axis_names, *op.defaults))
    if len(set(re.findall(r"\b[A-Za-z]\w*\b(?!\()", signature))) > len(op.axis_names):
        raise ValueError("two axes differ only in their case, which a sweep's keys do not have")
    for name, default in op.defaults.items():
        is_number = isinstance(default, int | float)
        if not is_option(default) or (is_number and not 0 <= default < math.inf):  # type: ignore[operator]
            raise ValueError(
                f"params= needs a bool, a number from 0 up or a list of words for {name}"
            )
        if name in op.axis_names and not is_number:
            raise ValueError(f"{name} is in an axis, so its default must be a number")
    for formula in (op.flops, op.bytes, *(operand.fill for operand in op.inputs)):
        if isinstance(formula, Formula) and (strays := set(formula.names) - set(params)):
            raise ValueError(f"{formula.text} names {min(strays)}, which is no axis or parameter")
    for operand in op.inputs:
        if operand.dtype in ("int32", "int64", "uint8") and operand.fill is None:
            raise ValueError(
                f"say what the integers of {operand.name} are; "
                f'fill={{"{operand.name}": "n"}} draws them from 0 to n-1'
            )
    axes = [len(operand.axes) + operand.is_complex for operand in op.inputs + op.outputs]
    if len(axes) > abi.MAX_OPERANDS or max(axes) > MAX_AXES:
        raise ValueError(f"an op has at most {abi.MAX_OPERANDS} operands of {MAX_AXES} axes")
    if not op.dtypes:
        raise ValueError("dtypes= leaves the op no type; complex operands need f64, f32 or tf32")
    if any(not 0 <= (operand.tolerance or 0) < math.inf for operand in op.outputs):
        raise ValueError("a tolerance is a number from 0 up")
    try:
        inspect.signature(op.function).bind(*op.inputs, **op.keywords(params))
    except TypeError as error:
        count = f"{len(op.inputs)} input{'s' * (len(op.inputs) > 1)}"
        raise TypeError(f"the signature gives {op.name}() {count}: {error}") from None


def op(
    signature: str,
    *,
    flops: str | float = 0,
    bytes: str | float | None = None,
    name: str | None = None,
    params: Mapping[str, Option] | None = None,
    dtypes: Sequence[Any] = FLOATS,
    types: Mapping[str, Any] | None = None,
    weights: Sequence[str] = (),
    fill: Mapping[str, Fill] | None = None,
    tolerance: float | Mapping[str, float] | None = None,
    arrays: Literal["torch", "numpy"] = "torch",
) -> Callable[[Function], Function]:
    """Declares a function as an op, named after it unless `name` is given, and as its reference.

    The signature gives each operand's axes, as in "rows hidden, hidden -> rows 2*hidden". Their
    names are the op's parameters; `params` gives defaults, and adds others. The function gets the
    inputs, and those parameters that it takes. `types`, `weights`, `fill` and `tolerance` call the
    inputs by the function's names, and the outputs "out", or "out0", "out1" and so on.
    """
    if not isinstance(signature, str):
        raise TypeError('give a signature, as in @ksweep.op("rows n, n -> rows")')
    if arrays not in ("torch", "numpy"):
        raise ValueError('arrays is "torch" or "numpy"')
    origin = origin_of(sys._getframe(1))

    def declare(function: Function) -> Function:
        operands = operands_of(signature, function)
        inputs = [operand for operand in operands if operand.role != "output"]
        outputs = operands[len(inputs) :]
        for operand in named("weights", inputs, as_list(weights)):
            operand.role = "weight"
        for operand in named("types", operands, types or {}):
            kind = (types or {})[operand.name]
            operand.dtype, operand.is_complex = type_named(kind, (*abi.DTYPES, "complex"))
            operand.fill = Formula(2) if operand.dtype == "bool" else None
        case_types = [type_named(kind, CASE_TYPES)[0] for kind in as_list(dtypes)]
        if any(operand.is_complex and not operand.dtype for operand in operands):
            case_types = [each for each in case_types if each in abi.COMPLEX_TYPES]
        for operand in named("fill", inputs, fill or {}):
            given = (fill or {})[operand.name]
            operand.fill = given if callable(given) else Formula(given)
        reals = [operand.name for operand in outputs if operand.dtype not in abi.INTEGERS]
        each = tolerance if isinstance(tolerance, Mapping) else dict.fromkeys(reals, tolerance)
        for operand in named("tolerance", outputs, each):
            operand.tolerance = each[operand.name]
        definition = Definition(
            *(name or function.__name__, function, origin, inputs, outputs),
            defaults={key.lower(): value for key, value in (params or {}).items()},
            dtypes=case_types,
            flops=Formula(flops),
            bytes=None if bytes is None else Formula(bytes),
            arrays=arrays,
        )
        validate(definition, signature)
        if not re.fullmatch(r"[a-z][a-z0-9_]*", definition.name):
            raise ValueError(
                f"{definition.name!r} is no name for an op; give one of a-z, 0-9 and _ with name="
            )
        if definitions.get(definition.name, definition).origin != origin:
            raise ValueError(
                f"{definitions[definition.name].origin} has an op {definition.name} already"
            )
        definitions[definition.name] = definition
        function.ksweep_op = definition.name  # type: ignore[attr-defined]
        return function

    return declare
