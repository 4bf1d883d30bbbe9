"""A traced operator as a `call` of the op aten, or the reason why it cannot be one."""

import re
from collections.abc import Iterator, Mapping, Sequence
from importlib import resources
from itertools import groupby
from math import prod
from typing import Any, NamedTuple

from .problems import Problem, problem

MAX_CALL_BYTES = 4096
MAX_ARGUMENTS, MAX_ITEMS, MAX_ELEMENTS = 31, 4096, 2**36  # within what ksweep reads
CHUNK = 65536  # the elements that a block of a foreach kernel takes

# By the names of C++, which a trace and its kernels share: the call's name, and an element's bytes.
TYPES = {
    "double": ("f64", 8),
    "float": ("f32", 4),
    "c10::Half": ("f16", 2),
    "c10::BFloat16": ("bf16", 2),
    "c10::complex<double>": ("c128", 16),
    "c10::complex<float>": ("c64", 8),
    "c10::Float8_e4m3fn": ("fp8", 1),
    "long int": ("int64", 8),
    "long": ("int64", 8),
    "int": ("int32", 4),
    "short int": ("int16", 2),
    "signed char": ("int8", 1),
    "unsigned char": ("uint8", 1),
    "bool": ("bool", 1),
}
BYTES = dict(TYPES.values())
TENSOR = re.compile(rf"\b({'|'.join(BYTES)})\[([\d,]*)\](?::\[([\d,]*)\])?(?:\*(\d+))?")
LITERAL = re.compile(r"True|False|nan|-?inf|-?\d{1,19}(\.\d*)?(e[-+]?\d+)?")
KERNEL_TYPE = re.compile(r"(?:Functor|Op)<(c10::complex<\w+>|c10::\w+|float|double)[,>]")
OPAQUE_TYPES = {"1": "uint8", "2": "bf16", "4": "f32", "8": "int64", "16": "c128"}

_LIST = (resources.files(__package__) / "operators.txt").read_text()
OPERATORS = {f"aten::{name}" for name in re.sub("#.*", "", _LIST).split()}
INDEXING = {"aten::index", "aten::_index_put_impl_"}
RECURRENT = {"aten::lstm", "aten::gru", "aten::rnn_tanh", "aten::_cudnn_rnn_backward"}
# Python's numbers reach these as tensors without axes, and the trace lacks their values.
ARITHMETIC = re.compile(r"aten::(add|sub|mul|div|floor_divide|remainder|fmod)_?")
NUMBERS = {"double": "0.75", "long int": "3", "c10::complex<double>": "0.75"}


class Traced(NamedTuple):
    name: str
    args: Mapping[str, Any]
    kernels: Sequence[tuple[str, int]]  # its own: the name, and the blocks of the grid or 0
    children: Sequence["Traced"]


class Unknown(Exception):
    """The trace does not say enough."""


def wants(name: str) -> bool:
    """Whether `call_of` may read the arguments of such an operator."""
    return name in OPERATORS or name in ("aten::as_strided", "aten::reshape", "aten::narrow")


def call_of(operator: Traced) -> Problem | str:
    """A call stands for the operator and all that ran below it."""
    if operator.name not in OPERATORS:
        return "not among the operators that aten may call"
    try:
        _refuse_wrappers(operator)
        call = f"{operator.name.removeprefix('aten::')}({', '.join(_arguments(operator))})"
    except Unknown as reason:
        return str(reason)
    except (LookupError, TypeError, ValueError):  # as for a nested tensor
        return "its arguments are not recorded in full"
    if not TENSOR.search(call):
        return "it has no tensor"
    if len(call) > MAX_CALL_BYTES:
        return f"its call is longer than {MAX_CALL_BYTES} bytes"
    return problem("aten", dtype_of(call), call=call)


def dtype_of(call: str) -> str:
    """As ksweep names the case: by the first floating-point tensor, or else as bytes."""
    floats = (found[1] for found in TENSOR.finditer(call) if not re.search("int|bool", found[1]))
    first = next(floats, "int8")
    return {"c128": "f64", "c64": "f32"}.get(first, first)


def bytes_of(call: str) -> int:
    """Of the tensors that it is given. An axis that is broadcast counts once."""
    total = 0
    for name, dims, strides, times in TENSOR.findall(call):
        axes = zip(dims.split(","), (strides or dims).split(","), strict=True)
        count = prod(int(extent) for extent, stride in axes if extent and stride != "0")
        total += count * BYTES[name] * int(times or 1)
    return total


def _below(operator: Traced) -> Iterator[Traced]:
    for child in operator.children:
        yield child
        yield from _below(child)


def _refuse_wrappers(operator: Traced) -> None:
    names = {child.name for child in operator.children}
    if operator.name in names:  # autocast, or another overload
        raise Unknown("it calls itself with other arguments")
    if operator.name == "aten::batch_norm" and operator.args["Concrete Inputs"][5] == "True":
        raise Unknown("the op batch_norm runs what is below it")
    if operator.name in INDEXING and "aten::nonzero" in names:
        raise Unknown("the trace does not record its mask")
    is_transfer = (re.match("Memcpy (HtoD|DtoH)", name) for name, _ in operator.kernels)
    if operator.name == "aten::copy_" and any(is_transfer):
        raise Unknown("it copies between the host and the device")


def _arguments(operator: Traced) -> list[str]:
    keys = "Input type", "Input Dims", "Input Strides", "Concrete Inputs"
    arguments = []
    for i, recorded in enumerate(zip(*(operator.args[key] for key in keys), strict=True)):
        kind, dims, strides, text = recorded
        if i == MAX_ARGUMENTS:
            raise ValueError(i)
        if i == 1 and operator.name in INDEXING:
            arguments.append(_indices(operator))
        elif kind == "TensorList":
            arguments.append(_tensor_list(operator, i, dims, strides))
        elif kind in NUMBERS and not dims and _may_be_number(operator, i):
            arguments.append(NUMBERS[kind])
        elif kind in TYPES:
            arguments.append(_tensor(TYPES[kind][0], dims, strides))
        elif kind == "ScalarList":
            arguments.append(_scalar_list(operator, text))
        elif kind in ("", "Scalar", "GenericList"):
            arguments.append(_literal(text) if text else _unrecorded(operator, i))
        else:
            raise Unknown(f"aten has no tensors of the type {kind[:40]}")
    if operator.name == "aten::cat" and arguments[0] == "[]":
        raise Unknown("the profiler leaves out the shapes of a long list")
    return arguments


def _may_be_number(operator: Traced, position: int) -> bool:
    has_axes = operator.args["Input Dims"][1:2] != [[]]
    is_operand = position == 1 or (position == 0 and has_axes)
    return is_operand and ARITHMETIC.fullmatch(operator.name) is not None


def _tensor(name: str, dims: Sequence[int], strides: Sequence[int]) -> str:
    if len(dims) > 16 or not all(type(n) is int and 0 <= n < 2**44 for n in (*dims, *strides)):
        raise ValueError(dims)
    axes = list(enumerate(zip(dims, strides, strict=True)))
    if max(prod(dims), sum((n - 1) * stride for _, (n, stride) in axes)) > MAX_ELEMENTS:
        raise ValueError(dims)
    is_plain = all(extent == 1 or stride == prod(dims[i + 1 :]) for i, (extent, stride) in axes)
    text = f"{name}{list(dims)}" + ("" if is_plain or 0 in dims else f":{list(strides)}")
    return text.replace(" ", "")


def _literal(text: str) -> str:
    """Seven digits, since a step's last ones, as of a learning rate, make no other case."""
    if not LITERAL.fullmatch(text):
        raise Unknown("it has a number that is not real")
    if not re.search(r"\d[.e]", text):
        return text
    short = float(f"{float(text):.7g}")
    return repr(short if abs(short) < 1e30 else float(text))  # as the lowest of a type


def _list(items: Sequence[str], separator: str = ", ") -> str:
    if len(items) > MAX_ITEMS:
        raise Unknown(f"it has a list of over {MAX_ITEMS} items")
    runs = ((item, len(list(run))) for item, run in groupby(items))
    parts = (f"{item}*{n}" if n > 3 else separator.join([item] * n) for item, n in runs)
    return f"[{separator.join(parts)}]"


def _scalar_list(operator: Traced, text: str) -> str:
    items = [_literal(item) for item in text.strip("[]").split(", ") if item]
    if operator.name.startswith("aten::_foreach_"):  # one for each tensor
        count = len(operator.args["Input Dims"][0] or _chunks(operator))
        items = (items or ["0.75"])[:1] * count
    return _list(items, ",")


def _unrecorded(operator: Traced, position: int) -> str:
    """The profiler records no words. None takes the operator's default."""
    if re.match("aten::_foreach_(?!norm)", operator.name):  # a long list of numbers
        return _scalar_list(operator, "")
    if operator.name.startswith("aten::scatter_reduce") and position == 4:
        kernels = " ".join(name for name, _ in operator.kernels)
        words = {"Maximum": "amax", "Minimum": "amin", "Mean": "mean", "Multiply": "prod"}
        return next((word for name, word in words.items() if f"Reduce{name}" in kernels), "sum")
    return "None"


def _tensor_list(
    operator: Traced, position: int, dims: list[list[int]], strides: list[list[int]]
) -> str:
    """An optimizer's kernels see each tensor as a run of elements, so a length is enough."""
    name, first = _list_type(operator), operator.args["Input Dims"][0]
    if not re.match("aten::_(foreach|fused)_", operator.name):
        return _list([_tensor(name, *shape) for shape in zip(dims, strides, strict=True)])
    lengths = [prod(each) for each in dims] if first else _chunks(operator)
    if operator.name.startswith("aten::_fused_adam"):
        if position == 5:  # the counts of steps
            return _list(["f32[]"] * len(lengths))
        if position == 4 and "True" not in operator.args["Concrete Inputs"][11]:  # amsgrad
            return "[]"
    return _list([_tensor(name, [length], [1]) for length in sorted(lengths, reverse=True)])


def _chunks(operator: Traced) -> list[int]:
    """The profiler leaves out the shapes of over 30 tensors. Each launch's grid gives their sum."""
    found = [blocks * CHUNK for name, blocks in operator.kernels if "multi_tensor_apply" in name]
    if not found or not all(found):
        raise Unknown("the profiler leaves out the shapes of a long list")
    return [sum(found)]


def _list_type(operator: Traced) -> str:
    """The trace has none, but a kernel's name may, or else what is below or beside the list."""
    for kernel, _ in operator.kernels:
        if (found := KERNEL_TYPE.search(kernel)) and found[1] in TYPES:
            return TYPES[found[1]][0]
        if found := re.search(r"OpaqueType<(\d+)", kernel):  # only moved, so the size is enough
            return OPAQUE_TYPES[found[1]]
    if operator.name in RECURRENT:
        return TYPES[operator.args["Input type"][0]][0]
    if operator.name == "aten::cat" and not any(c.name == "aten::copy_" for c in _below(operator)):
        for child in _below(operator):
            if kind := next((t for t in child.args.get("Input type", ()) if t in TYPES), None):
                return TYPES[kind][0]
    raise Unknown("the trace does not record the type of its list")


def _indices(operator: Traced) -> str:
    """The trace has no list of indices. But below it, the source is restrided with 0 on the axes
    that they stand for, and each index is reshaped. One that sorts wraps each index by its axis."""
    dims, strides = (operator.args[key][0] for key in ("Input Dims", "Input Strides"))
    if wrapped := [each.args for each in operator.children if each.name == "aten::remainder"]:
        first = dims.index(int(wrapped[0]["Concrete Inputs"][1]))
        return _list(["None"] * first + list(map(_first_tensor, wrapped)))
    views = [each for each in operator.children if each.name == "aten::as_strided"]
    indices = [each.args for each in operator.children if each.name == "aten::reshape"]
    indices = [each for each in indices if each["Input type"][0] in ("long int", "int")]
    if not views or not indices:
        raise Unknown("the trace does not record its indices")
    restrided = re.findall(r"\d+", views[0].args["Concrete Inputs"][2])
    source = [views[0].args[key][0] for key in ("Input Dims", "Input Strides")]
    if source != [dims, strides]:
        raise Unknown("its indices are not on neighbouring axes")
    return _list(["None"] * restrided.index("0") + list(map(_first_tensor, indices)))


def _first_tensor(args: Mapping[str, Any]) -> str:
    """PyTorch widens indices to int64."""
    return _tensor("int64", args["Input Dims"][0], args["Input Strides"][0])
