"""A call's text as an operator and its arguments. kernels/ops/aten.c has vetted the text."""

import dataclasses
import functools
import math
import re
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ksweep import abi
from ksweep.failures import Unsupported

OWN_TYPES = {"c128": "complex128", "c64": "complex64", "int16": "int16"}
TYPES = {name: getattr(torch, own) for name, own in (abi.ARRAY_TYPES | OWN_TYPES).items()}
ITEM = re.compile(r"(?:(\w+)\[([\d,]*)\](?::\[([\d,]*)\])?|([\w.+-]+))(?:\*(\d+))?|[][]")
WORDS = {"True": True, "False": False, "None": None, "inf": math.inf, "nan": math.nan}
OVERWRITING = re.compile("(_foreach_)?(copy|fill|zero|bernoulli|normal|uniform)_")
# The types of a schema that take each literal.
TAKERS = {
    bool: ("bool", "number"),
    int: ("int", "float", "number"),
    float: ("float", "number"),
    str: ("str",),
    Tensor: ("Tensor",),
}

Arguments = dict[str, Any]  # by their names in the operator's schema


def tensors_in(value: Any) -> list[Tensor]:
    if isinstance(value, list | tuple):
        return [tensor for each in value for tensor in tensors_in(each)]
    return [value] if isinstance(value, Tensor) else []


def map_tensors(function: Callable[[Tensor], Any], value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [map_tensors(function, each) for each in value]
    return function(value) if isinstance(value, Tensor) else value


def is_float(tensor: Tensor) -> bool:
    return bool(tensor.is_floating_point() or tensor.is_complex())


def wide(dtype: torch.dtype) -> torch.dtype:
    if dtype.is_complex:
        return torch.complex128
    return torch.float64 if dtype.is_floating_point else dtype


def read_item(name: str, dims: str, strides: str, literal: str) -> Any:
    if not name:
        if literal[0].isdigit() or literal[0] == "-":
            return int(literal) if literal.lstrip("-").isdigit() else float(literal)
        return WORDS.get(literal, literal)
    size, stride = ([int(n) for n in text.split(",") if n] for text in (dims, strides))
    if stride:
        return torch.empty_strided(size, stride, dtype=TYPES[name], device="meta")
    return torch.empty(size, dtype=TYPES[name], device="meta")


def read_values(text: str) -> list[Any]:
    """Tensors come without memory."""
    values: list[Any] = []
    into = values
    for found in ITEM.finditer(text.replace(" ", "")):
        if found[0] == "[":
            values.append(into := [])
        elif found[0] == "]":
            into = values
        else:
            *parts, times = found.groups("")
            into += [read_item(*parts)] * int(times or 1)
    return values


def fits(value: Any, kind: str, numbers_are_tensors: bool) -> bool:
    if kind.startswith("Optional["):
        return value is None or fits(value, kind[9:-1], numbers_are_tensors)
    if kind.startswith("List["):
        return isinstance(value, list) and all(fits(each, kind[5:-1], False) for each in value)
    is_number = numbers_are_tensors and isinstance(value, int | float)
    return kind in TAKERS.get(type(value), ()) or (is_number and kind == "Tensor")


def name_values(operator: Any, values: list[Any], numbers_are_tensors: bool) -> Arguments | None:
    """None if they are not this overload's. A value of None also takes a default."""
    schema, named = operator._schema.arguments, {}
    if len(values) > len(schema) or not torch._C._dispatch_has_kernel(operator.name()):
        return None
    for i, argument in enumerate(schema):
        if (i >= len(values) or values[i] is None) and argument.has_default_value():
            named[argument.name] = argument.default_value
        elif i < len(values) and fits(values[i], str(argument.type), numbers_are_tensors):
            is_wrapped = str(argument.type) == "Tensor" and not isinstance(values[i], Tensor)
            named[argument.name] = torch.tensor(values[i]) if is_wrapped else values[i]
        else:
            return None
    return named


def is_elementwise(name: str) -> bool:
    """Each element of a result comes from those of the arguments at its place."""
    if re.fullmatch(r"_foreach_(?!norm).*|_fused_(adamw?|sgd)_|copy_|(masked_)?fill_", name):
        return True
    twin = getattr(torch.ops.aten, name.removesuffix("_"), None)
    tags = (getattr(twin, overload).tags for overload in twin.overloads()) if twin else ()
    return name not in ("min", "max") and any(torch.Tag.pointwise in each for each in tags)


@dataclasses.dataclass
class Call:
    name: str
    operator: Any
    arguments: Arguments
    operands: list[str]  # the arguments that have storage in the harness, in its order
    is_elementwise: bool

    @functools.cached_property
    def changed(self) -> list[str]:
        """The arguments that it writes. A batch norm's schema omits its running statistics."""
        schema = self.operator._schema.arguments
        names = [each.name for each in schema if each.alias_info and each.alias_info.is_write]
        if self.name == "batch_norm" and self.arguments["training"]:
            names = ["running_mean", "running_var"]
        return [name for name in names if name in self.operands]

    @functools.cached_property
    def overwritten(self) -> list[str]:
        """Those of them that it does not read."""
        is_updating = self.name == "batch_norm" or self.name.endswith("_")
        return [] if is_updating and not OVERWRITING.fullmatch(self.name) else self.changed

    @functools.cached_property
    def is_wide(self) -> bool:
        """No type has more digits than those of its tensors."""
        tensors = tensors_in([self.arguments[name] for name in self.operands])
        return all(wide(each.dtype) == each.dtype for each in tensors)

    def place(self, name: str, storage: Tensor) -> Any:
        """An argument with its tensors as views of these bytes."""
        start = 0

        def view(shape: Tensor) -> Tensor:
            nonlocal start
            size = shape.untyped_storage().nbytes()
            own = storage[start : start + size].view(shape.dtype)
            start += -(-size // abi.ALIGNMENT) * abi.ALIGNMENT
            return own.as_strided(shape.shape, shape.stride())

        return map_tensors(view, self.arguments[name])


def read_call(text: str) -> Call:
    name, _, rest = text.partition("(")
    name, values = name.strip(), read_values(rest)
    packet = getattr(torch.ops.aten, name, None)
    overloads = [getattr(packet, each) for each in packet.overloads()] if packet else []
    overloads.sort(
        key=lambda each: (len(each._schema.arguments) != len(values), each._schema.is_mutable)
    )
    elementwise = is_elementwise(name)
    for numbers_are_tensors in (False, elementwise):  # elsewhere, one could be an index
        for operator in overloads:
            if (named := name_values(operator, values, numbers_are_tensors)) is not None:
                given = zip(named, values, strict=False)
                operands = [each for each, value in given if tensors_in(value)]
                return Call(name, operator, named, operands, elementwise)
    raise Unsupported(f"PyTorch {torch.__version__} has no {name} that takes these arguments")
