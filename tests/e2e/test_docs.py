"""The manual's examples work, and its links lead somewhere.

Every `sh` and `python` block of a page runs, in order and in one folder, unless the line above it
says `<!-- not run...`. Every `yaml` block is a sweep that plans.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from harness import BUILD, QUICK, ROOT, environment, ksweep

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^(<!-- not run.*\n)?```(\w*)\n((?:.*\n)*?)```", re.MULTILINE)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    subprocess.run(["cmake", "--install", BUILD, "--prefix", folder], check=True)
    return folder


@pytest.mark.full
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, prefix, tmp_path):
    path = f"{prefix / 'bin'}:{Path(sys.executable).parent}:{os.environ['PATH']}"
    env = environment({"PATH": path, "PREFIX": str(prefix)})
    (tmp_path / "build").symlink_to(BUILD)
    ksweep("run", "demo", *QUICK, cwd=tmp_path)
    for skipped, language, text in BLOCK.findall(page.read_text()):
        if language == "yaml":
            (tmp_path / "sweep.yaml").write_text(text)
            ksweep("plan", "sweep.yaml", cwd=tmp_path)
        elif language in ("sh", "python") and not skipped:
            shell = ["bash", "-ec"] if language == "sh" else [sys.executable, "-c"]
            done = subprocess.run(
                [*shell, text], cwd=tmp_path, env=env, capture_output=True, text=True
            )
            assert done.returncode == 0, text + done.stdout + done.stderr


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text())
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), (path, anchor)
