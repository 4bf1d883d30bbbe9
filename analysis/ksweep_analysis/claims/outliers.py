"""The verdict on a fleet by itself, with no contract."""

from collections.abc import Mapping, Sequence

from ..results.caveats import failures, method_differences
from ..results.errors import InputError
from ..results.reader import Results
from ..results.wording import count
from ..stats.lags import MIN_UNITS
from .fleet.evidence import Evidence
from .fleet.health import check_fleet, judge, reproducing_commands, settling_commands
from .fleet.steadiness import MIN_REPEATS_FOR_SAG
from .verdict import Verdict


class Outliers:
    def __init__(
        self,
        evidence: Evidence,
        left_out: list[str],
        threshold: float,
        strict: bool,
        allowed: Mapping[str, int],
    ) -> None:
        self.threshold, self.left_out = threshold, left_out
        claims, checklist = check_fleet(evidence, threshold, allowed)
        self.verdict = Verdict(claims, checklist.not_covered, strict)
        self.checked, rows = checklist.checked, evidence.rows
        self.has_peers = bool(checklist.checked)
        kinds = {claim.kind for claim in claims}
        devices = count(evidence.devices["unit"].nunique(), "device")
        if not self.checked and "sag" in kinds:
            self.checked.append(f"the health of {devices} over time")
        elif not self.checked and kinds & {"errors", "mismatch"}:
            self.checked.append(f"the health of {devices}")
        self.warnings = [*checklist.warnings, *failures(evidence.results.rows)]
        self.warnings += method_differences(evidence.results)
        if rows["shared"].any():
            self.warnings.append("some rows were measured on a shared device, which slows them")
        in_doubt = self.verdict.outcome == "inconclusive"
        self.commands = settling_commands(claims, evidence) if in_doubt else []
        self.reproducers = reproducing_commands(checklist, evidence)


def find_outliers(
    results: Results,
    threshold: float,
    strict: bool = False,
    without: Sequence[str] = (),
    repaired: Sequence[str] = (),
    links_down: int | None = None,
) -> Outliers:
    allowed = {} if links_down is None else {"links_down": links_down}
    found = judge(
        results,
        without,
        repaired,
        lambda own, said: Outliers(own, said, threshold, strict, allowed),
    )
    if not found.checked and found.verdict.outcome == "pass":
        raise InputError(
            f"nothing to check: no case was measured on {MIN_UNITS} or more devices of one model, "
            "or pairs of them; run with --mode replicate, or on fewer devices with "
            f"repeats={MIN_REPEATS_FOR_SAG} or as many passes"
        )
    return found
