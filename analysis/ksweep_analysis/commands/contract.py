"""Turn a bid into limits for a delivery."""

from argparse import Namespace
from pathlib import Path

from ..claims.contract.draft import Draft
from ..output.text import replacing
from ..results.errors import InputError
from .common import FINE, Add, add_results, device_count, fraction, selected, show


def add_options(add: Add) -> None:
    add_results(add, 1)
    purpose = "how many devices are ordered"
    add("--count", type=device_count, required=True, metavar="N", help=purpose)
    add("--margin", type=fraction, default="5%", help="how far under the bid; default: 5%%")
    add("-o", "--output", type=Path, default=Path("contract.yaml"), help="default: contract.yaml")


def run(options: Namespace) -> int:
    if options.margin >= 1:
        raise InputError("--margin must be under 100%")
    draft = Draft(selected(options), options.count, options.margin)
    with replacing(options.output, options.files) as path:
        path.write_text(draft.text, encoding="utf-8")
    show(f"{options.output}: {', and '.join(draft.summaries)}\n", draft.warnings)
    return FINE
