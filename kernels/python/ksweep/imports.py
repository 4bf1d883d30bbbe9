"""Finds the user's own code that a plugin loads, which its hash must cover."""

import ast
import contextlib
import functools
import glob
import os
import sys
from collections.abc import Iterator
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

PYTHON_AND_KSWEEP = (Path(os.__file__).resolve().parent, Path(__file__).resolve().parent)
INSTALLED_OR_CACHED = ("site-packages", "dist-packages", ".cache", ".triton", "torchinductor")
IMPORTERS = ("import_module", "__import__")


def watch(plugin: str) -> set[str]:
    """A set that gathers the files which are loaded from now on, but for generated ones."""
    loaded: set[str] = set()
    written: set[str] = set()

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
            written.add(str(arguments[0]))
        elif event == "exec":
            loaded.update({getattr(arguments[0], "co_filename", "")} - written)
        elif event == "import" and arguments[1]:  # an extension module
            loaded.add(arguments[1])
        elif event == "ctypes.dlopen" and str(arguments[0]).startswith(os.path.dirname(plugin)):
            loaded.add(str(arguments[0]))

    sys.addaudithook(note)
    return loaded


@functools.cache
def is_own(folder: Path) -> bool:
    if folder == folder.parent:
        return True
    is_foreign = folder in PYTHON_AND_KSWEEP or folder.name.startswith(INSTALLED_OR_CACHED)
    is_foreign = is_foreign or any(folder.parent.glob(f"{glob.escape(folder.name)}-*.dist-info"))
    return not is_foreign and is_own(folder.parent)


def files_named(name: str, folders: list[str]) -> Iterator[str]:
    """Those that `import a.b.c` would run, without running them."""
    for part in filter(None, name.split(".")):
        spec = PathFinder.find_spec(part, folders)
        if spec and spec.origin:
            yield spec.origin
        folders = [os.path.join(folder, part) for folder in folders]


def imported_by(file: Path) -> Iterator[str]:
    """By any statement, since one inside a function runs only when the kernel does."""
    with contextlib.suppress(SyntaxError, ValueError):  # a compiled module
        for node in ast.walk(ast.parse(file.read_bytes())):
            names, folders = [], sys.path
            if isinstance(node, ast.Import):
                names = [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                names = [f"{node.module or ''}.{alias.name}" for alias in node.names]
                if node.level:
                    folders = [os.path.normpath(str(file) + "/.." * node.level)]
            elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(IMPORTERS):
                names = [str(each.value) for each in node.args if isinstance(each, ast.Constant)]
            for name in names:
                yield from files_named(name, folders)


def own_files(plugin: str, loaded: set[str]) -> list[str]:
    """In an order that does not depend on where the plugin's folder is."""
    start = Path(plugin).resolve()
    found, waiting = {start}, [*loaded, *imported_by(start)]
    while waiting:
        name = waiting.pop()
        file = Path(name).resolve()
        if os.path.isfile(name) and file not in found and is_own(file.parent):
            found.add(file)
            waiting += imported_by(file)
    return [str(file) for file in sorted(found - {start}, key=lambda file: file.parts[::-1])]
