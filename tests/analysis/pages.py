"""Reads a report, from its file or in the browser."""

import json
import re
from pathlib import Path


def charts(path):
    """The charts that the file describes, by section."""
    return json.loads(re.search(r'id="chart-data"[^>]*>(.*?)</script>', Path(path).read_text())[1])


def lines(page, table):
    """The text of each cell of a table's body."""
    return page.eval_on_selector_all(
        f"#{table} tbody tr", "rows => rows.map(row => [...row.cells].map(cell => cell.innerText))"
    )


def assert_every_chart_is_drawn(page, path):
    for section, described in charts(path).items():
        marks = page.eval_on_selector_all(
            f"#{section} figure",
            "figures => figures.map(f => f.querySelectorAll('.point, .hm image').length)",
        )
        points = [sum(len(series["rows"]) for series in chart["series"]) for chart in described]
        assert marks == [count or 1 for count in points], section
    assert page.locator("#samples .point").count() > 0
    assert page.complaints == []
