"""Reads the output of `ksweep plan --format json` as rows."""

import json
from pathlib import Path

import pandas as pd

from ..errors import InputError
from ..reader import with_defaults
from ..schema import OWN, Roles, plain

PLAN = -1  # its `source`
NAMING = ["problem_id", "op", "dtype", "problem", "name", "flop_count", "byte_count"]


def read_plan(path: Path, roles: Roles) -> pd.DataFrame:
    advice = "write it with `ksweep plan SWEEP --format json`"
    try:
        cases = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not JSON ({error}); {advice}") from error
    needed = {*NAMING, "backend", "repeat", "max_time_s"}
    if not isinstance(cases, list) or not cases or not all(_is_case(c, needed) for c in cases):
        raise InputError(f"{path}: not a plan with cases; {advice}")
    plan = pd.DataFrame(cases)
    for name in roles.role:
        if name.startswith(OWN) and name not in plan:
            plan = plan.rename(columns={plain(name): name})
    return with_defaults(plan, roles.default).assign(source=PLAN, status="ok", mode="")


def _is_case(case: object, needed: set[str]) -> bool:
    if not isinstance(case, dict) or not needed <= case.keys():
        return False
    return all(
        isinstance(case[name], int if name.endswith(("count", "repeat")) else (str, int, float))
        for name in needed
    ) and not any(isinstance(value, list | dict) for value in case.values())
