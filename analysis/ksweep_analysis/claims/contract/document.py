"""A YAML file that people edit."""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

import yaml

from ...results.errors import InputError, listing, suggestion

MAX_BYTES = 1 << 20

T = TypeVar("T")


class Document:
    """YAML as nodes, which keep their line and their text: `off` is no boolean, `010` no eight."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            with path.open("rb") as file:
                content = file.read(MAX_BYTES + 1)
            if content.startswith(b"\x89HDF"):
                raise InputError(f"{path}: a results file; name the contract first")
            if len(content) > MAX_BYTES:
                raise InputError(f"{path}: larger than the limit of {MAX_BYTES >> 20} MiB")
            text = content.decode(yaml.reader.Reader(content).encoding or "utf-8")
            text = text.removeprefix("\ufeff").replace("\N{NO-BREAK SPACE}", " ")
            self._lines = re.split("\r\n|[\r\n\x85\u2028\u2029]", text)
            self.root = yaml.compose(text, yaml.BaseLoader)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from error
        except yaml.MarkedYAMLError as error:
            line = (
                error.context_mark or error.problem_mark or yaml.Mark("", 0, 0, 0, None, 0)
            ).line
            hint = "; indent with spaces" * ("\\t" in str(error.problem))
            raise InputError(f"{path}:{line + 1}: not YAML: {error.problem}{hint}") from error
        except (yaml.YAMLError, RecursionError) as error:
            raise InputError(f"{path}: not YAML text; save it as UTF-8") from error

    def place(self, node: yaml.Node | None) -> str:
        return f"{self._path}:{node.start_mark.line + 1}" if node else str(self._path)

    def value(self, node: yaml.Node, read: Callable[[str], T]) -> T:
        try:
            if not isinstance(node, yaml.ScalarNode) or not node.value.strip():
                raise InputError("one value is needed here")
            return read(" ".join(node.value.split()))
        except InputError as error:
            raise InputError(f"{self.place(node)}: {error}") from error

    def pairs(self, node: yaml.Node | None, name: str) -> list[tuple[yaml.Node, yaml.Node]]:
        if node is None or node.value == "":
            return []
        if not isinstance(node, yaml.MappingNode):
            raise InputError(f"{self.place(node)}: {name} takes lines of the form `KEY: VALUE`")
        seen = set()
        for key, _ in node.value:
            if (text := key_of(self.value(key, str))) in seen:
                raise InputError(f'{self.place(key)}: "{key.value}" is given twice')
            seen.add(text)
        return list(node.value)

    def lines(self, node: yaml.Node | None) -> Iterator[tuple[str, str]]:
        """Each line of text in `node`, with its place, whatever YAML would fold it into."""
        if node is not None:
            first, last = node.start_mark, node.end_mark
            for number in range(first.line, last.line + (last.column > 0)):
                line = self._lines[number][: last.column if number == last.line else None]
                yield f"{self._path}:{number + 1}", line[first.column * (number == first.line) :]

    def mapping(
        self, node: yaml.Node | None, name: str, known: Iterable[str], needed: Iterable[str] = ()
    ) -> dict[str, yaml.Node]:
        found = {}
        for key, value in self.pairs(node, name):
            if (text := key_of(self.value(key, str))) not in known:
                hint = suggestion(text, known) or f"; it takes {listing(known, 9)}"
                raise InputError(f'{self.place(key)}: {name} has no key "{key.value}"{hint}')
            found[text] = value
        if absent := [key for key in needed if key not in found]:
            raise InputError(f"{self.place(node)}: {name} needs {listing(absent)}")
        return found


def key_of(text: str) -> str:
    return text if text.startswith(("env.", "opt.")) else re.sub("[ -]", "_", text.lower())
