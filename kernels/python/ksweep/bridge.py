"""A Python function as a ks_impl. A process has one case in hand at a time."""

import contextlib
import ctypes
import functools
import inspect
import itertools
import math
import struct
from collections.abc import Callable
from typing import Any

from ksweep import abi, failures
from ksweep.arrays import Arrays
from ksweep.declaring import Call, Implementation, Option
from ksweep.precision import listed

library = abi.Message()  # of the case in hand
last_remark = abi.Message()


def remark(text: str) -> None:
    """Puts what the reader of an `ok` row must know into its message. Call it in the first call."""
    last_remark.say(text)


def read_values(params: Any, values: abi.Values) -> dict[str, Any]:
    def read(param: abi.Param, value: abi.Value) -> Any:
        if param.type == abi.ParamType.CHOICE:
            return param.choices[value.integer].decode()
        if param.type == abi.ParamType.STRING:
            return (value.text or b"").decode()
        if param.type == abi.ParamType.BOOL:
            return bool(value.integer)
        return value.integer if param.type == abi.ParamType.INT else value.real

    names = enumerate(abi.until_null(values.names))
    return {name.decode(): read(params[i], values.values[i]) for i, name in names}


def taken_by(signature: inspect.Signature, given: int, offer: dict[str, Any]) -> dict[str, Any]:
    """Those of `offer` that a function takes after `given` operands, which may be called `bias` or
    `k` like a parameter. One that it needs may be in capitals."""
    parameters = signature.parameters.values()
    positional = (each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD)
    operands = set(itertools.islice(positional, given))
    names = {each.name for each in parameters if each.kind != each.VAR_POSITIONAL}
    needed = {each.name for each in parameters if each.default is each.empty} - operands
    offer = offer | {name: offer[name.lower()] for name in needed & names if name.lower() in offer}
    takes_all = any(each.kind == each.VAR_KEYWORD for each in parameters)
    return {
        name: value
        for name, value in offer.items()
        if name not in operands and (takes_all or name in names)
    }


def arrays_for(library: str, backend: str, operands: list[abi.Operand], dtype: str) -> Arrays:
    if library == "numpy":
        return Arrays(operands)
    from ksweep.pytorch.tensors import TorchArrays

    return TorchArrays(backend, operands, dtype)


class Case(dict[bytes, Call]):
    """The call on each set of buffers, by their packed addresses."""

    given = 0  # how many arguments an implementation gets, where those are not operands

    def __init__(
        self, impl: Implementation, backend: str, task: abi.Task, op: abi.Op, options: Any
    ) -> None:
        self.impl, self.operands, problem = impl, task.work.contents.listed(), task.problem.contents
        self.inputs = sum(operand.role != abi.Role.OUTPUT for operand in self.operands)
        self.given = self.given or (len(self.operands) if impl.sees_outputs else self.inputs)
        self.is_layout_work = bool(op.python) and not impl.sees_outputs  # the op may be a transpose
        self.addresses_at = (ctypes.c_char * (8 * len(self.operands))).from_address
        dtype = abi.DTYPES[problem.dtype]
        self.arrays = arrays_for(impl.arrays, backend, self.operands, dtype)
        offer = {"dtype": dtype, "threads": task.threads, "state": {}}
        offer |= read_values(op.params, problem.params) | read_values(options, task.options)
        if task.group:
            offer["group"] = task.group.contents
        if impl.judge:
            offer["task"] = task
        if impl.consumes:
            self.operands[0].consumed = True
        self.keywords = taken_by(impl.signature, self.given, offer)
        self.view = functools.cache(self.make_view)
        self.results: dict[bytes, Any] = {}
        self.delivered: set[bytes] = set()
        self.held = contextlib.ExitStack()
        try:
            impl.signature.bind(*range(self.given), **self.keywords)
        except TypeError as error:
            shapes = ", ".join(str(each.dims[: each.axes]) for each in self.operands[: self.given])
            raise TypeError(f"{impl.name}() gets arrays of shape {shapes}: {error}") from None

    def make_view(self, index: int, address: int) -> Any:
        return self.arrays.view(self.operands[index], address)

    def views(self, key: bytes) -> list[Any]:
        return list(map(self.view, itertools.count(), struct.unpack(f"{len(key) // 8}P", key)))

    def __missing__(self, key: bytes) -> Call:
        call = self.impl.bind(*self.views(key)[: self.given], **self.keywords)
        results, undeliver = self.results, self.delivered.discard

        def call_and_keep() -> None:
            results[key] = None  # its memory is then free for the new one, as in a plain loop
            results[key] = call()
            undeliver(key)

        self[key] = self.arrays.recordable(call_and_keep if self.impl.returns else call)
        return self[key]

    def prepare(self, task: abi.Task, operands: int, stream: int | None) -> None:
        """The first call compiles and tunes."""
        versions = (
            f"{package.__name__} {package.__version__}"
            for package in self.impl.packages
            if hasattr(package, "__version__") and package.__name__ != self.impl.arrays
        )
        library.say(", ".join((self.arrays.library, *versions)))
        remark("")
        self.arrays.enter(stream)
        call = self[key := self.addresses_at(operands).raw]
        if finding := self.arrays.first_call(call):
            remark("; ".join(filter(None, (last_remark.text.decode(), finding))))
        task.remark, task.waits = last_remark, self.impl.waits
        task.sums_vary |= self.impl.sums_vary
        if self.impl.name_kernels:
            task.algorithm.say(self.impl.name_kernels(call))
        self[key] = self.arrays.recordable(call)
        self.results.clear()
        self.held.enter_context(self.arrays.hold_temporaries())

    def deliver(self, operands: int) -> None:
        key = self.addresses_at(operands).raw
        if key in self.delivered or key not in self.results:
            return
        self.delivered.add(key)
        outputs, results = self.views(key)[self.inputs :], listed(self.results[key])
        wanted, got = ([kind_of(each) for each in arrays] for arrays in (outputs, results))
        if got != wanted:
            kinds = ", ".join(got) or "nothing"
            raise TypeError(f"{self.impl.name}() returned {kinds} for {', '.join(wanted)}")
        for result, output in zip(results, outputs, strict=True):
            if self.is_layout_work and not self.arrays.is_row_major(result):
                raise TypeError(
                    f"{self.impl.name}() returned an array that is not row-major, and its untimed "
                    "copy would do part of the work; make it contiguous"
                )
            self.arrays.move(result, output)

    def release(self) -> None:
        self.clear()
        self.results.clear()
        self.keywords.clear()
        self.view.cache_clear()
        self.held.close()


CASES: dict[str, type[Case]] = {}  # of ops whose implementations get other arguments than operands


def kind_of(array: Any) -> str:
    return f"{array.dtype}{list(array.shape)}" if hasattr(array, "shape") else repr(array)


def as_param(name: str, default: Option) -> abi.Param:
    param = abi.Param(name.encode(), min=-math.inf)
    if isinstance(default, int):
        param.type = abi.ParamType.BOOL if isinstance(default, bool) else abi.ParamType.INT
        param.fallback.integer = default
    elif isinstance(default, float):
        param.type, param.fallback.real = abi.ParamType.REAL, default
    else:
        param.type = abi.ParamType.CHOICE
        param.choices = (ctypes.c_char_p * (len(default) + 1))(*map(str.encode, default))
    return param


def export(impl: Implementation, backend: str, op: abi.Op) -> abi.Impl:
    params = itertools.starmap(as_param, impl.options.items())
    options = (abi.Param * (len(impl.options) + 1))(*params)
    case: Case

    def fail(error: BaseException, task: int) -> int:
        if impl.refusals and impl.refusals.search(str(error)):
            error = failures.Unsupported(f"PyTorch: {error}")
        failed = abi.Task.from_address(task)
        return failures.report(error, failed.why, impl.path, is_quiet=failed.is_recorded)

    def guarded(function: Callable[..., None]) -> Callable[..., int]:
        def callback(task: int, *arguments: int) -> int:
            try:
                function(abi.Task.from_address(task), *arguments)
            except BaseException as error:
                return fail(error, task)
            return abi.Status.OK

        return callback

    def supports(task: abi.Task) -> None:
        nonlocal case
        case = CASES.get(impl.op, Case)(impl, backend, task, op, options)

    def run(task: int, operands: int, stream: int) -> int:
        try:
            case[case.addresses_at(operands).raw]()
        except BaseException as error:
            return fail(error, task)
        return 0

    texts = (impl.name, impl.op, backend, impl.help)
    exported = abi.Impl(ctypes.sizeof(abi.Impl), *map(str.encode, texts), options)
    exported.handles = (ctypes.c_char_p * (len(impl.handles) + 1))(*map(str.encode, impl.handles))
    abi.set_callbacks(
        exported,
        supports=guarded(supports),
        prepare=guarded(lambda task, operands, stream: case.prepare(task, operands, stream)),
        run=run,
        release=guarded(lambda task: case.release()),
    )
    # A replayed graph renews the results unseen, so any sample may have.
    if impl.returns or op.keeps_outputs:
        abi.set_callbacks(
            exported,
            inspect=guarded(lambda task: case.delivered.clear()),
            deliver=guarded(lambda task, operands, stream: case.deliver(operands)),
        )
    if judge := impl.judge:
        abi.set_callbacks(exported, inspect=guarded(lambda task: judge(case.keywords["state"])))
    return exported
