"""The ksweep-analyze command: arguments in, exit code out."""

import argparse
import io
import os
import signal
import sys
from collections.abc import Sequence
from importlib.metadata import version
from typing import NoReturn

import pandas as pd

from .commands import accept, audit, compare, contract, export, import_, outliers, report
from .commands.common import BAD_INPUT
from .results.errors import InputError
from .results.wording import printable

COMMANDS = (import_, report, compare, audit, contract, accept, outliers, export)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see {self.prog} --help")


def _parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = _Parser(
        prog="ksweep-analyze",
        description="Turns ksweep's results files into reports and verdicts.",
        epilog="Exit codes: 0 fine, 1 a failed verdict, 2 bad input, 3 inconclusive.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=version("ksweep-analysis"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in COMMANDS:
        name, purpose = module.__name__.rpartition(".")[2].rstrip("_"), module.__doc__
        command = commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
        command.set_defaults(run=module.run)
        module.add_options(command.add_argument)
    return parser.parse_args(arguments)


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # not every locale has µ
    try:
        options = _parse(arguments)
        # Arrow's strings cost more for each operation, and keep a copy of a text for each row.
        with pd.option_context("mode.string_storage", "python"):
            code: int = options.run(options)
        sys.stdout.flush()
    except InputError as error:
        print(f"ksweep-analyze: {printable(str(error))}", file=sys.stderr)
        return BAD_INPUT
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # for the flush at exit
        return 128 + signal.SIGPIPE
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return code
