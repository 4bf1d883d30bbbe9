"""What limits the speed of a case."""

import numpy as np
import pandas as pd

from ..results.schema import EXTRA, has_value

# A case with fewer operations a byte waits for memory, on any accelerator of today.
MEMORY_BOUND = 32


def crosses_the_bus(cases: pd.DataFrame) -> "pd.Series[bool]":
    return (cases["op"] == "copy") & has_value(cases, EXTRA + "direction", "h2d", "d2h")


def waits_for_memory(cases: pd.DataFrame) -> "pd.Series[bool]":
    return cases["flop_count"] < MEMORY_BOUND * cases["byte_count"]


def limits_of(cases: pd.DataFrame) -> "pd.Series[str]":
    """Network, bus, memory or arithmetic; "" for a case whose bytes are not counted."""
    kinds = [cases["member_count"] > 0, crosses_the_bus(cases), cases["byte_count"] <= 0]
    names = ["network", "bus", "", "memory"]
    return pd.Series(np.select([*kinds, waits_for_memory(cases)], names, "arithmetic"), cases.index)
