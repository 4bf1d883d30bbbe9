"""The ksweep-analyze command: arguments in, exit code out."""

import argparse
import io
import os
import signal
import sys
from collections.abc import Sequence
from dataclasses import replace

from .acceptance import render as acceptance_output
from .acceptance.contract import read_contract
from .acceptance.delivery import Acceptance
from .acceptance.draft import Draft
from .arguments import parse
from .audit import review
from .compare.comparison import Comparison, Request
from .compare.render import render as render_comparison
from .errors import InputError
from .export import export
from .outliers.render import render as render_survey
from .outliers.survey import survey
from .output import printable, replacing, wrapped
from .reader import Results, read_results
from .report.page import write_report
from .wording import count
from .workload.command import import_traces

FINE, FAILED_VERDICT, BAD_INPUT, INCONCLUSIVE = 0, 1, 2, 3


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # not every locale has µ
    try:
        options = parse(arguments)
        code = COMMANDS[options.command](options)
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


def _selected(options: argparse.Namespace) -> Results:
    return read_results(options.files).only(options.only)


def _request(options: argparse.Namespace) -> Request:
    return Request(
        drift=options.drift,
        prices=dict(options.price),
        devices_per_node=dict(options.devices_per_node),
        weights=options.weights,
    )


def _import(options: argparse.Namespace) -> int:
    _print(*import_traces(options.traces, options.output))
    return FINE


def _report(options: argparse.Namespace) -> int:
    write_report(_selected(options), options.output, options.title, options.only, _request(options))
    print(options.output)
    return FINE


def _export(options: argparse.Namespace) -> int:
    export(_selected(options), options.output, options.samples)
    return FINE


def _compare(options: argparse.Namespace) -> int:
    if (options.by is None) != (options.baseline is None):
        raise InputError("--by and --baseline go together")
    results = _selected(options)
    if (len(options.files) == 1) != (options.by is not None):
        raise InputError("compare takes several files, or one with --by COLUMN --baseline VALUE")
    if options.strict and options.fail_below is None:
        raise InputError("--strict needs --fail-below")
    asked = {name: getattr(options, name) for name in ("by", "baseline", "fail_below")}
    comparison = Comparison(results, replace(_request(options), **asked))
    warnings = list(comparison.warnings())
    _print(render_comparison(comparison, warnings, options.format), warnings)
    return _exit_code(comparison.verdict, options.strict)


def _outliers(options: argparse.Namespace) -> int:
    found = survey(_selected(options), options.threshold)
    _print(render_survey(found, options.format), found.warnings)
    return _exit_code(found.verdict, options.strict)


def _audit(options: argparse.Namespace) -> int:
    found = review.audit(_selected(options), options.plan)
    _print(review.render(found, options.format), found.warnings)
    return _exit_code(found.verdict)


def _contract(options: argparse.Namespace) -> int:
    if options.margin >= 1:
        raise InputError("--margin must be under 100%")
    draft = Draft(_selected(options), options.count, options.margin)
    with replacing(options.output, options.files) as path:
        path.write_text(draft.text, encoding="utf-8")
    limits, devices = count(draft.limit_count, "limit"), count(options.count, "device")
    _print(f"{options.output}: {limits} for each of {devices}\n", draft.warnings)
    return FINE


def _accept(options: argparse.Namespace) -> int:
    found = Acceptance(
        read_contract(options.contract), read_results(options.files), options.without
    )
    if options.output:
        acceptance_output.write_record(found, options.output)
    _print(acceptance_output.render(found, options.format), found.warnings)
    return _exit_code(found.verdict)


def _exit_code(verdict: str | None, strict: bool = True) -> int:
    doubtful = strict and verdict == "inconclusive"
    return FAILED_VERDICT if verdict == "fail" else INCONCLUSIVE if doubtful else FINE


def _print(text: str, warnings: list[str]) -> None:
    print(text, end="", flush=True)
    for warning in warnings:
        print(wrapped(f"ksweep-analyze: warning: {warning}", "    "), file=sys.stderr)


COMMANDS = {
    "import": _import,
    "report": _report,
    "compare": _compare,
    "audit": _audit,
    "contract": _contract,
    "accept": _accept,
    "outliers": _outliers,
    "export": _export,
}
