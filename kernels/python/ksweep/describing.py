"""Tells a rank what a file provides. src/registry/description.h has the format."""

import faulthandler
import os
from collections.abc import Iterator

from ksweep import abi, failures, imports
from ksweep.declaring import Option, run_file, summary_of
from ksweep.defining import Definition, definitions
from ksweep.rivals import rivals_of
from ksweep.trial import try_out

PATIENCE_S = 300
ESCAPES = str.maketrans({"\\": "\\\\", ";": "\\;", "\n": "\\n"})


def entry(key: str, text: str) -> str:
    return f"{key}=" + " ".join(text.split()).replace("\\", "\\\\")


def spell(default: Option) -> str:
    if isinstance(default, int):
        return f"{type(default).__name__};{int(default)}"
    return f"float;{default!r}" if isinstance(default, float) else ";".join(("choice", *default))


def lines_of_op(op: Definition) -> Iterator[str]:
    """src/registry/signature.h has the format."""
    try_out(op)
    yield f"[op {op.name}]"
    yield entry("origin", op.origin)
    yield entry("help", summary_of(op.function))
    yield "dtypes=" + ";".join(op.dtypes)
    for name in dict.fromkeys((*op.axis_names, *op.defaults)):
        default = op.defaults.get(name, "")
        is_axis = default == "" or (name in op.axis_names and type(default) is int and default > 0)
        yield f"param.{name}=" + (f"axis;{default}" if is_axis else spell(default))
    for index, operand in enumerate(op.inputs + op.outputs):
        axes = "".join(f"{axis.text}={axis.postfix};" for axis in operand.axes)
        kind, parts = ("complex ", "part=2;") if operand.is_complex else ("", "")
        yield f"operand.{index}={operand.role};{kind}{operand.dtype};{axes}{parts}"
    for key, formula in (("flops", op.flops), ("bytes", op.bytes)):
        if formula:
            yield f"{key}={formula.postfix}"
    yield "rivals=" + "".join(f"{each.backend}/{each.name}/{each.help};" for each in rivals_of(op))


def lines_of(path: str) -> Iterator[str]:
    yield "[module]"
    loaded = imports.watch(path)
    try:
        module = run_file(path)
        own = imports.own_files(path, loaded)
        op_lines = [line for op in definitions.values() for line in lines_of_op(op)]
    except BaseException as error:
        is_lack = failures.status_of(error) == abi.Status.UNAVAILABLE
        yield entry("missing" if is_lack else "refused", failures.explain(error, path))
        return
    yield "includes=" + "".join(file.translate(ESCAPES) + ";" for file in own)
    yield from op_lines
    for impl in module.KSWEEP_IMPLS:
        yield f"[{impl.op}/{impl.backend}/{impl.name}]"
        yield entry("origin", impl.origin)
        yield entry("help", impl.help)
        yield from (entry(f"opt.{name}", spell(default)) for name, default in impl.options.items())


def describe(path: str) -> None:
    """On stdout, which is kept from whatever the file prints."""
    with open(os.dup(1), "w", encoding="utf-8", errors="replace") as answer:
        os.dup2(2, 1)
        faulthandler.dump_traceback_later(PATIENCE_S, exit=True)
        answer.write("\n".join(lines_of(path)) + "\n")
