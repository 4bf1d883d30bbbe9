"""Turns an exception into a row's status and message."""

import os
import sys
import traceback

from ksweep import abi


class Unsupported(Exception):
    """Raise this for a case that a kernel cannot do. The row is skipped, with the reason."""


class Unavailable(Exception):
    """The machine lacks something."""


class Wrong(Exception):
    """A check has found a fault."""


class Disagreement(Exception):
    """Between an op's signature and its function. The text begins with their place."""


# By name, so as not to import PyTorch and Triton.
STATUSES = {
    "Unsupported": abi.Status.UNSUPPORTED,
    "OutOfResources": abi.Status.UNSUPPORTED,
    "Unavailable": abi.Status.UNAVAILABLE,
    "Wrong": abi.Status.WRONG,
    "ImportError": abi.Status.UNAVAILABLE,
    "MemoryError": abi.Status.OOM,
    "OutOfMemoryError": abi.Status.OOM,
}


def status_of(error: BaseException) -> abi.Status:
    if "DefaultCPUAllocator: can't allocate memory" in str(error):
        return abi.Status.OOM
    known = (STATUSES.get(kind.__name__) for kind in type(error).__mro__)
    return next(filter(None, known), abi.Status.ERROR)


def explain(error: BaseException, path: str) -> str:
    """With the last line of the file at `path` that led to it."""
    if isinstance(error, Unsupported | Unavailable | Wrong | Disagreement):
        return str(error)
    if isinstance(error, ModuleNotFoundError) and error.name:
        return (
            f"{sys.executable} has no package {error.name}; install it there, or name another "
            "interpreter with --python"
        )
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        return f"{error.filename}:{error.lineno}: {type(error).__name__}: {error.msg}"
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == path]
    place = f"{os.path.basename(path)}:{lines[-1]}: " if lines else ""
    return f"{place}{type(error).__name__}: {error}".removesuffix(": ")


def report(error: BaseException, why: abi.Message, path: str = "", is_quiet: bool = False) -> int:
    """A message is one short line, so an error's whole traceback goes to stderr."""
    status = status_of(error)
    why.say(explain(error, path))
    if status == abi.Status.ERROR and not is_quiet:
        traceback.print_exception(error)
    return status
