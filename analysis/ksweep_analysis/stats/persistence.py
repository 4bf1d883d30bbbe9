"""Tells what keeps happening from what happens now and then."""

import pandas as pd


def backlog(events: pd.Series, allowance: "pd.Series | float", series: pd.Series) -> pd.Series:
    """The level of a leaky bucket: each step adds its `events`, and its `allowance` drains.

    This is Page's cumulative sum. Quiet steps before or after a stretch never lower its peak.
    """
    total = (events - allowance).groupby(series).cumsum()
    return total - total.groupby(series).cummin().clip(upper=0)
