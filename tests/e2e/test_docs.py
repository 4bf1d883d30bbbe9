"""The manual's commands print what it shows, and its links lead somewhere. See tests/manual.py."""

import collections
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import manual
from harness import BUILD, QUICK, ROOT, environment, ksweep

NEEDS = {"PyTorch": BUILD / "torch/bin", "MKL": BUILD / "lib/ksweep/mkl.so"}


def for_each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.fixture(scope="module")
def demo_results(tmp_path_factory):
    path = tmp_path_factory.mktemp("demo") / "results.h5"
    ksweep("run", "demo", *QUICK, "-o", path, env={"CUDA_VISIBLE_DEVICES": ""})
    return path


def run(language, text, folder, with_torch):
    """As a reader who has no GPU, and whose home is `folder`."""
    pythons = [NEEDS["PyTorch"]] * with_torch + [Path(sys.executable).parent]
    env = {
        "PATH": ":".join(map(str, [BUILD, *pythons, os.environ["PATH"]])),
        "PYTHONPATH": f"{ROOT}/analysis:{ROOT}/tests:{ROOT}/tests/analysis",
        "PYTHONUNBUFFERED": "1",
        "HOME": str(folder),
        "CUDA_VISIBLE_DEVICES": "",
    }
    return subprocess.run(
        ["bash", "-ec", text] if language == "sh" else ["python3", "-c", text],
        cwd=folder,
        env=environment(env),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=600,
    )


def fault_of(example, folder):
    with_torch = example.comments.get("needs") == "PyTorch"
    if before := example.comments.get("before"):
        done = run("sh", before, folder, with_torch)
        assert done.returncode == 0, before + "\n" + done.stdout
    done = run(example.language, example.text, folder, with_torch)
    if done.returncode not in example.exit_codes:
        return f"exits with {done.returncode}:\n{done.stdout}"
    if example.shown and not manual.agrees(example.shown, done.stdout, "exact" in example.comments):
        return f"is shown to print\n{example.shown}\nbut prints\n\n{done.stdout}"
    return None


@pytest.mark.full
@for_each([page for page in manual.PAGES if "```" in page.read_text()])
def test_the_examples_print_what_is_shown(page, tmp_path, request):
    for name, target in {"build": BUILD, "sweeps": "sweeps", "examples": "examples"}.items():
        (tmp_path / name).symlink_to(ROOT / target)
    examples = list(manual.examples(page.read_text()))
    if any(re.search(r"(?<!-o )\bresults\.h5", example.text) for example in examples):
        shutil.copy(request.getfixturevalue("demo_results"), tmp_path)
    faults, missing = [], set()
    for example in (example for example in examples if "not run" not in example.comments):
        if (need := example.comments.get("needs")) and not NEEDS[need].exists():
            missing.add(need)
        elif example.language == "yaml":
            (tmp_path / "sweep.yaml").write_text(example.text)
            ksweep("plan", "sweep.yaml", cwd=tmp_path)
        elif example.language in ("sh", "python") and (fault := fault_of(example, tmp_path)):
            faults.append(f"{page.name}:{example.line}:\n{example.text}{fault}")
    if faults:
        pytest.fail("\n".join(faults), pytrace=False)
    if missing:
        pytest.skip(f"the other examples passed, but some need {' and '.join(sorted(missing))}")


@pytest.mark.full
def test_commands_that_are_not_run_use_options_that_exist(tmp_path):
    text = "".join(page.read_text() for page in manual.PAGES).replace("\\\n", " ")
    uses = collections.defaultdict(set)
    for command, words in re.findall(r"\b(ksweep(?:-analyze)? [a-z]+) ([^`\n|#]*)", text):
        for option in re.findall(r"(?<!\S)--[a-z-]+", words):
            uses[command].add(option)
    assert "--expect" in uses["ksweep run"]
    for command, options in uses.items():
        usage = run("sh", f"{command} --help", tmp_path, with_torch=False).stdout
        assert options <= set(re.findall(r"--[a-z-]+", usage)), command


SHOWN = """
    matmul  backend=cpu  threads=1  on AMD EPYC (2 cores)
        m  dtype      time   +/-   GFLOP/s  status
      256  f32    334.8 us  0.4%     100.2  ok
      512  f64    5.931 ms  1.2%*    45.26  ok

    first.h5: 2 ok, 0 skipped, 0 failed; 1 did not reach the precision asked for (*)
"""


def test_another_machines_output_agrees():
    printed = """ksweep: warning: the machine is busy
matmul  backend=cpu  threads=1  on Intel(R) Xeon(R) (1 core)
    m  dtype      time    +/-   GFLOP/s  status
  256  f32    1.100 ms  14.0%*     1002  ok
  512  f64    931.0 us   0.2%     5.260  ok
first.h5: 2 ok, 0 skipped, 0 failed
"""
    assert manual.agrees(SHOWN, printed) and not manual.agrees(SHOWN, printed, exact=True)
    assert manual.agrees("matmul ... threads=1 ...\n...\nfirst.h5: 2 ok...", printed)


def test_an_output_with_any_other_word_or_line_does_not_agree():
    by_machine = r"AMD|EPYC|\(2|cores\)|\+/-|.*%\*?"
    for word in re.finditer(r"\S+", SHOWN.partition(";")[0]):
        if not re.fullmatch(by_machine, word[0]):
            for other in "", "other", word[0] + "z":
                assert not manual.agrees(SHOWN, SHOWN[: word.start()] + other + SHOWN[word.end() :])
    for line in filter(str.strip, SHOWN.splitlines(keepends=True)):
        assert not manual.agrees(SHOWN, SHOWN.replace(line, ""))
        assert not manual.agrees(SHOWN, SHOWN.replace(line, line * 2))
    assert not manual.agrees(SHOWN, SHOWN.replace("256", "257"))


@for_each([*manual.PAGES, ROOT / "CHANGELOG.md"])
def test_the_links_lead_somewhere(page):
    assert not list(manual.broken_links(page))


def test_the_readme_lists_every_page():
    listed = re.findall(r"\]\((docs/[\w-]+\.md)", manual.prose(ROOT / "README.md"))
    assert {ROOT / path for path in listed} == set(ROOT.glob("docs/*.md"))
