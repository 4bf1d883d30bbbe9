"""Turn a bid into limits for a delivery."""

from argparse import Namespace
from pathlib import Path

from ..claims.contract.draft import Draft
from ..claims.contract.workloads import carrying
from ..output.text import replacing
from ..results.errors import InputError
from .common import FINE, Add, add_results, device_count, fraction, selected, show, weighted


def add_options(add: Add) -> None:
    add_results(add, 1)
    purpose = "how many devices are ordered"
    add("--count", type=device_count, required=True, metavar="N", help=purpose)
    add("--margin", type=fraction, default="5%", help="how far under the bid; default: 5%%")
    purpose = "keep only the cases that carry this workload; any number of times"
    add("--weights", type=weighted, action="append", default=[], metavar="FILE.csv", help=purpose)
    add("-o", "--output", type=Path, default=Path("contract.yaml"), help="default: contract.yaml")


def run(options: Namespace) -> int:
    if options.margin >= 1:
        raise InputError("--margin must be under 100%")
    results, paths = selected(options), [path for path, _ in options.weights]
    results, kept, warnings = carrying(results, paths) if paths else (results, [], [])
    draft = Draft(results, options.count, options.margin)
    with replacing(options.output, [*options.files, *paths]) as path:
        path.write_text(draft.text, encoding="utf-8")
    summary = "; ".join([", and ".join(draft.summaries), *kept])
    show(f"{options.output}: {summary}\n", warnings + draft.warnings)
    return FINE
