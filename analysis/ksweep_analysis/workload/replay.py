"""A traced operator as a `call` of the op aten, or the reason why it cannot be one."""

import re
from collections import Counter
from collections.abc import Sequence
from importlib import resources
from itertools import groupby
from math import ceil, prod

from .arguments import TYPES, Arguments
from .problems import Problem, problem
from .trace_records import TRANSFER, Operator

MAX_CALL_BYTES = 4096
MAX_ARGUMENTS, MAX_ITEMS, MAX_ELEMENTS = 31, 4096, 2**36  # within what ksweep reads
CHUNK = 65536  # the elements that a block of a foreach kernel takes
MAX_LENGTHS = 40  # different ones in each list of an optimizer, so that its call fits

BYTES = {each.name: each.size_bytes for each in TYPES.values()}
TENSOR = re.compile(rf"\b({'|'.join(BYTES)})\[([\d,]*)\](?::\[([\d,]*)\])?(?:\*(\d+))?")
LITERAL = re.compile(r"True|False|nan|-?inf|-?\d{1,19}(\.\d*)?(e[-+]?\d+)?")
KERNEL_TYPE = re.compile(r"(?:Functor|Op)<(c10::complex<\w+>|c10::\w+|float|double)[,>]")
OPAQUE_TYPES = {"1": "uint8", "2": "bf16", "4": "f32", "8": "int64", "16": "c128"}

_LIST = (resources.files(__package__) / "operators.txt").read_text()
OPERATORS = {f"aten::{name}" for name in re.sub("#.*", "", _LIST).split()}
INDEXING = {"aten::index", "aten::_index_put_impl_"}
RECURRENT = {"aten::lstm", "aten::gru", "aten::rnn_tanh", "aten::_cudnn_rnn_backward"}
LISTS_NUMBERS = re.compile("aten::_foreach_(?!norm)")  # which the trace lacks if they are many
LONG_LIST = "the profiler leaves out the shapes of a long list"
# Python's numbers reach these as tensors without axes, and the trace lacks their values.
ARITHMETIC = re.compile(r"aten::(add|sub|mul|div|floor_divide|remainder|fmod)_?")
NUMBERS = {"double": "0.75", "long int": "3", "c10::complex<double>": "0.75"}


class Unknown(Exception):
    """The trace does not say enough."""


def call_of(operator: Operator, weights: Counter[int]) -> Problem | str:
    """Of one of OPERATORS, and all that ran below it. `weights` counts the lengths of the tensors
    that got a gradient."""
    try:
        _refuse_wrappers(operator)
        arguments = ", ".join(_arguments(operator, weights))
        call = f"{operator.name.removeprefix('aten::')}({arguments})"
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


def _refuse_wrappers(operator: Operator) -> None:
    if not operator.args.dims:
        raise Unknown("it has no arguments")
    names = {child.name for child in operator.children}
    if operator.name in names:  # autocast, or another overload
        raise Unknown("it calls itself with other arguments")
    if operator.name == "aten::batch_norm" and operator.args.texts[5] == "True":
        raise Unknown("the op batch_norm runs what is below it")
    if operator.name in INDEXING and "aten::nonzero" in names:
        raise Unknown("the trace does not record its mask")
    if operator.name == "aten::copy_" and any(TRANSFER.match(k.name) for k in operator.kernels):
        raise Unknown("it copies between the host and the device")


def _arguments(operator: Operator, weights: Counter[int]) -> list[str]:
    arguments = []
    for i, (dims, strides, kind, text) in enumerate(zip(*operator.args, strict=True)):
        if i == MAX_ARGUMENTS:
            raise ValueError(i)
        if i == 1 and operator.name in INDEXING:
            arguments.append(_indices(operator))
        elif kind == "TensorList":
            arguments.append(_tensor_list(operator, i, weights))
        elif kind in NUMBERS and not dims and _may_be_number(operator, i):
            arguments.append(NUMBERS[kind])
        elif kind in TYPES:
            arguments.append(_tensor(TYPES[kind].name, dims, strides))
        elif kind not in ("", "Scalar", "ScalarList", "GenericList"):
            raise Unknown(f"aten has no tensors of the type {kind[:40]}")
        elif kind == "ScalarList" or (not text and LISTS_NUMBERS.match(operator.name)):
            arguments.append(_scalar_list(operator, text, weights))
        else:
            arguments.append(_literal(text) if text else _unrecorded(operator, i))
    if operator.name == "aten::cat" and arguments[0] == "[]":
        raise Unknown(LONG_LIST)
    return arguments


def _may_be_number(operator: Operator, position: int) -> bool:
    has_axes = operator.args.dims[1:2] != [[]]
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


def _scalar_list(operator: Operator, text: str, weights: Counter[int]) -> str:
    items = [_literal(item) for item in text.strip("[]").split(", ") if item]
    if operator.name.startswith("aten::_foreach_"):  # one for each tensor
        items = (items or ["0.75"])[:1] * len(operator.args.dims[0] or _lengths(operator, weights))
    return _list(items, ",")


def _unrecorded(operator: Operator, position: int) -> str:
    """The profiler records no words. None takes the operator's default."""
    if operator.name.startswith("aten::scatter_reduce") and position == 4:
        kernels = " ".join(kernel.name for kernel in operator.kernels)
        words = {"Maximum": "amax", "Minimum": "amin", "Mean": "mean", "Multiply": "prod"}
        return next((word for name, word in words.items() if f"Reduce{name}" in kernels), "sum")
    return "None"


def _tensor_list(operator: Operator, position: int, weights: Counter[int]) -> str:
    """An optimizer's kernels see each tensor as a run of elements, so a length is enough."""
    name, args = _list_type(operator), operator.args
    dims, strides = args.dims[position], args.strides[position]
    if not re.match("aten::_(foreach|fused)_", operator.name):
        return _list([_tensor(name, *shape) for shape in zip(dims, strides, strict=True)])
    lengths = [prod(each) for each in dims] if args.dims[0] else _lengths(operator, weights)
    if operator.name.startswith("aten::_fused_adam"):
        if position == 5:  # the counts of steps
            return _list(["f32[]"] * len(lengths))
        if position == 4 and "True" not in args.texts[11]:  # amsgrad
            return "[]"
    return _list([_tensor(name, [length], [1]) for length in sorted(lengths, reverse=True)])


def _lengths(operator: Operator, weights: Counter[int]) -> list[int]:
    """The profiler leaves out the shapes of over 30 tensors. They are the model's weights if those
    fill the kernels' grids exactly, once for each step. Else one tensor fills them."""
    grids = [kernel.blocks for kernel in operator.kernels if "multi_tensor_apply" in kernel.name]
    if not grids or not all(grids):
        raise Unknown(LONG_LIST)
    steps, rest = divmod(sum(ceil(length / CHUNK) for length in weights.elements()), sum(grids))
    fits = len(weights) <= MAX_LENGTHS and weights.total() <= MAX_ITEMS * steps
    if steps and fits and not rest and not any(count % steps for count in weights.values()):
        return sorted(weights.elements())[::steps]
    return [sum(grids) * CHUNK]


def _list_type(operator: Operator) -> str:
    """The trace has none, but a kernel's name may, or else what is below or beside the list."""
    for kernel in operator.kernels:
        if (found := KERNEL_TYPE.search(kernel.name)) and found[1] in TYPES:
            return TYPES[found[1]].name
        if found := re.search(r"OpaqueType<(\d+)", kernel.name):  # moving needs only a size
            return OPAQUE_TYPES[found[1]]
    if operator.name in RECURRENT:
        return TYPES[operator.args.types[0]].name
    if operator.name == "aten::cat" and not any(c.name == "aten::copy_" for c in operator.tree()):
        for child in operator.tree():
            if kind := next((kind for kind in child.args.types if kind in TYPES), None):
                return TYPES[kind].name
    raise Unknown("the trace does not record the type of its list")


def _indices(operator: Operator) -> str:
    """The trace has no list of indices. But below it, the source is restrided with 0 on the axes
    that they stand for, and each index is reshaped. One that sorts wraps each index by its axis."""
    dims, strides = operator.args.dims[0], operator.args.strides[0]
    if wrapped := [each.args for each in operator.children if each.name == "aten::remainder"]:
        first = dims.index(int(wrapped[0].texts[1]))
        return _list(["None"] * first + list(map(_first_tensor, wrapped)))
    views = [each for each in operator.children if each.name == "aten::as_strided"]
    indices = [each.args for each in operator.children if each.name == "aten::reshape"]
    indices = [each for each in indices if each.types[0] in ("long int", "int")]
    if not views or not indices:
        raise Unknown("the trace does not record its indices")
    restrided = re.findall(r"\d+", views[0].args.texts[2])
    if (views[0].args.dims[0], views[0].args.strides[0]) != (dims, strides):
        raise Unknown("its indices are not on neighbouring axes")
    return _list(["None"] * restrided.index("0") + list(map(_first_tensor, indices)))


def _first_tensor(args: Arguments) -> str:
    """PyTorch widens indices to int64."""
    return _tensor("int64", args.dims[0], args.strides[0])
