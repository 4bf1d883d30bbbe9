"""Tells a rank what a file provides. src/registry/description.h has the format."""

import faulthandler
import os
from collections.abc import Iterator

from ksweep import abi, failures, imports
from ksweep.declaring import Option, run_file

PATIENCE_S = 300
ESCAPES = str.maketrans({"\\": "\\\\", ";": "\\;", "\n": "\\n"})


def entry(key: str, text: str) -> str:
    return f"{key}=" + " ".join(text.split()).replace("\\", "\\\\")


def spell(default: Option) -> str:
    if isinstance(default, int):
        return f"{type(default).__name__};{int(default)}"
    return f"float;{default!r}" if isinstance(default, float) else ";".join(("choice", *default))


def lines_of(path: str) -> Iterator[str]:
    yield "[module]"
    loaded = imports.watch(path)
    try:
        module = run_file(path)
    except BaseException as error:
        is_lack = failures.status_of(error) == abi.Status.UNAVAILABLE
        yield entry("missing" if is_lack else "refused", failures.explain(error, path))
        return
    own = imports.own_files(path, loaded)
    yield "includes=" + "".join(file.translate(ESCAPES) + ";" for file in own)
    for impl in module.KSWEEP_IMPLS:
        yield f"[{impl.op}/{impl.backend}/{impl.name}]"
        yield entry("help", impl.help)
        yield from (entry(f"opt.{name}", spell(default)) for name, default in impl.options.items())


def describe(path: str) -> None:
    """On stdout, which is kept from whatever the file prints."""
    with open(os.dup(1), "w", encoding="utf-8", errors="replace") as answer:
        os.dup2(2, 1)
        faulthandler.dump_traceback_later(PATIENCE_S, exit=True)
        answer.write("\n".join(lines_of(path)) + "\n")
