"""What a Python file declares, and how the file is run."""

import dataclasses
import functools
import inspect
import re
import sys
import types
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeVar

Call = Callable[[], Any]
Option = bool | int | float | Sequence[str]
Function = TypeVar("Function", bound=Callable[..., Any])

BACKENDS = ("cpu", "cuda", "torch", "gpu")


@dataclasses.dataclass(frozen=True)
class Implementation:
    op: str
    backend: str
    name: str
    # Takes one set of operands and the keywords, and gives the call that is timed. It may itself
    # fall into a sample, so it must launch nothing after the case's first set.
    bind: Callable[..., Call]
    signature: inspect.Signature  # says which keywords
    path: str = ""
    help: str = ""
    options: Mapping[str, Option] = dataclasses.field(default_factory=dict)
    origin: str = ""  # see origin_of()
    handles: Sequence[str] = ()  # see ks_impl.handles
    arrays: str = "torch"
    returns: bool = False  # the call returns its outputs, and does not write them
    sees_outputs: bool = True
    waits: bool = False  # for the device, so no one need try to record the call
    sums_vary: bool = False  # see ks_task.sums_vary
    consumes: bool = False  # the call overwrites its first input
    packages: Sequence[types.ModuleType] = ()  # for the row's `library`
    name_kernels: Callable[[Call], str] | None = None  # for its `algorithm`
    # For a call that checks itself: ks_impl.inspect, given the state. Its `bind` gets the `task`.
    judge: Callable[[dict[str, Any]], None] | None = None
    refusals: re.Pattern[str] | None = None  # the errors that mean `unsupported`


declared: list[Implementation] = []


def is_word(text: object, pattern: str = r"\w+") -> bool:
    return isinstance(text, str) and re.fullmatch(pattern, text, re.ASCII) is not None


def is_option(default: object) -> bool:
    if isinstance(default, list | tuple):
        return len(default) > 0 and all(is_word(each, r"[\w+-]+") for each in default)
    return type(default) in (bool, int, float)


def origin_of(frame: types.FrameType) -> str:
    """FILE:LINE, the same whether the file is run or imported, and wherever ksweep is installed."""
    file, package = Path(frame.f_code.co_filename).resolve(), Path(__file__).resolve().parent
    return f"{file.name}:" if file.is_relative_to(package) else f"{file}:{frame.f_lineno}"


def summary_of(function: Callable[..., Any]) -> str:
    return (inspect.getdoc(function) or "").partition("\n")[0]


def check_option(name: str, default: object, signature: inspect.Signature) -> None:
    if not is_word(name) or not is_option(default):
        raise TypeError(
            f"option {name!r} needs one number or bool as its default, or a list of words to "
            f"choose from; a sweep gives its other values, as opt.{name}=32,64"
        )
    try:
        signature.bind_partial(**{name: default})
    except TypeError:
        raise TypeError(f"the function has no argument for option {name!r}") from None


def packages_of(scope: Mapping[str, Any]) -> list[types.ModuleType]:
    names = {each.__name__ for each in scope.values() if isinstance(each, types.ModuleType)}
    tops = {name.partition(".")[0] for name in names} - sys.stdlib_module_names
    return [sys.modules[name] for name in sorted(tops) if name in sys.modules]


def implementation(
    op: str | Callable[..., Any],
    *,
    backend: Literal["cpu", "cuda", "torch", "gpu"] = "cpu",
    name: str | None = None,
    options: Mapping[str, Option] | None = None,
    arrays: Literal["torch", "numpy"] = "torch",
    returns: bool = False,
    sums_vary: bool = False,
) -> Callable[[Function], Function]:
    """Declares a function as an implementation of `op`, named after it unless `name` is given.

    `op` is a name, or a function that has @ksweep.op. The function gets the op's operands, inputs
    first, as arrays over ksweep's buffers, and writes the outputs. With `returns`, it gets the
    inputs alone and returns the outputs. It also gets those of these keywords that it takes: its
    `options`, the op's parameters, `dtype`, `threads`, and `state`, a dict that lasts for one case.
    `backend="gpu"` declares it for cuda and for torch. `sums_vary` says that it adds in no fixed
    order, as with atomics, so that `verify: every` takes no last bit for a fault.
    """
    op_name: Any = getattr(op, "ksweep_op", op)
    if not is_word(op_name):
        raise TypeError('name the op, as in @ksweep.implementation("matmul")')
    if backend not in BACKENDS:
        raise ValueError(f"backend={backend!r} is none of {', '.join(BACKENDS)}")
    if arrays != "torch" and (arrays, backend) != ("numpy", "cpu"):
        raise ValueError('arrays is "torch", or on the backend cpu "numpy"')
    scope, origin = sys._getframe(1).f_globals, origin_of(sys._getframe(1))

    def declare(function: Function) -> Function:
        title = name or function.__name__
        if not is_word(title):
            raise ValueError(f"{title!r} is no name for an implementation; give one with name=")
        if any(
            (each.op, each.backend, each.name) == (op_name, backend, title) for each in declared
        ):
            raise ValueError(f"{op_name} on {backend} has an implementation {title} already")
        signature = inspect.signature(function)
        for option, default in (options or {}).items():
            check_option(option, default, signature)

        def bind(*operands: Any, **keywords: Any) -> Call:
            return functools.partial(function, *operands, **keywords)

        declared.append(
            Implementation(
                *(op_name, backend, title, bind, signature, scope.get("__file__", "")),
                help=summary_of(function),
                origin=origin,
                options=options or {},
                handles=tuple(signature.parameters),
                arrays=arrays,
                returns=returns,
                sees_outputs=not returns,
                sums_vary=sums_vary,
                packages=packages_of(scope),
            )
        )
        return function

    return declare


def run_file(path: str) -> types.ModuleType:
    """Leaves what it declared in KSWEEP_IMPLS. It never takes cached bytecode, which an edit
    within the same second would not renew."""
    module = types.ModuleType(f"ksweep_plugin_{Path(path).stem}")
    module.__file__ = path
    sys.modules[module.__name__] = module
    sys.path.append(str(Path(path).parent))
    declared.clear()
    exec(compile(Path(path).read_bytes(), path, "exec"), vars(module))
    vars(module).setdefault("KSWEEP_IMPLS", declared.copy())
    return module
