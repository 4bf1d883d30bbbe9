import json
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from ksweep_analysis.cli import main

sys.path.insert(0, str(Path(__file__).parent))


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def string_storage():
    """That of the command, for the tests that call its parts."""
    with pd.option_context("mode.string_storage", "python"):
        yield


@pytest.fixture
def analyze(capsys):
    """Runs ksweep-analyze in this process, and asserts its exit code."""

    def run(*args, code=0):
        returned = main([str(arg) for arg in args])
        out, err = capsys.readouterr()
        assert code in (returned, None), out + err
        return SimpleNamespace(out=out, err=err)

    return run


@pytest.fixture
def as_json(analyze):
    return lambda *args, **options: json.loads(analyze(*args, "--format=json", **options).out)


@pytest.fixture
def refusal(analyze):
    """The one line that bad input gets."""

    def run(*args):
        done = analyze(*args, code=2)
        assert done.out == ""
        assert done.err.count("\n") == 1
        return done.err

    return run


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "the report's tests need chromium, which scripts/setup installs"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
def open_report(browser):
    """Opens a report with no network. `page.complaints` gathers errors, dialogs and requests."""

    def open_page(path, javascript=True):
        page = browser.new_context(offline=True, java_script_enabled=javascript).new_page()
        page.set_default_timeout(180_000)
        address, complaints = Path(path).resolve().as_uri(), []
        page.on("console", lambda message: message.type == "error" and complaints.append(message))
        page.on("pageerror", lambda error: complaints.append(error))
        page.on("dialog", lambda dialog: (complaints.append(dialog), dialog.dismiss()))
        page.on("request", lambda request: request.url != address and complaints.append(request))
        page.complaints = complaints
        page.goto(address)
        if javascript:
            page.wait_for_selector("body[data-ready]")
        return page

    return open_page
