"""Reads the output of `ksweep plan --format json` as rows."""

import json
from pathlib import Path

import pandas as pd

from ...results.errors import InputError
from ...results.reader import with_defaults
from ...results.schema import OWN, Roles, plain

PLAN = -1  # its `source`
NAMING = ["problem_id", "op", "dtype", "problem", "name", "flop_count", "byte_count"]
NEEDED: dict[str, type | tuple[type, ...]] = {
    **dict.fromkeys(["problem_id", "op", "dtype", "problem", "name", "backend"], str),
    **{"flop_count": int, "byte_count": int, "repeat": int, "max_time_s": (int, float)},
}


def read_plan(path: Path, roles: Roles) -> pd.DataFrame:
    advice = "write it with `ksweep plan SWEEP --format json`"
    try:
        cases = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not JSON ({error}); {advice}") from error
    if not isinstance(cases, list) or not cases or not all(map(_is_case, cases)):
        raise InputError(f"{path}: not a plan with cases; {advice}")
    plan = pd.DataFrame(cases)
    for name in roles.role:
        if name.startswith(OWN) and name not in plan:
            plan = plan.rename(columns={plain(name): name})
    return with_defaults(plan, roles.default).assign(source=PLAN, status="ok", mode="")


def _is_case(case: object) -> bool:
    return (
        isinstance(case, dict)
        and all(isinstance(case.get(name), kind) for name, kind in NEEDED.items())
        and not any(isinstance(value, list | dict) for value in case.values())
    )
