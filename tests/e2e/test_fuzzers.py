"""The libFuzzer targets build as tests/fuzz/CMakeLists.txt says, and take their seeds."""

import os
import subprocess

import pytest

from harness import ROOT


@pytest.mark.full
def test_each_fuzzer_builds_and_finds_no_fault_in_its_seeds(tmp_path):
    seeds = {f"fuzz_{folder.name}": folder for folder in (ROOT / "tests/fuzz/seeds").iterdir()}
    assert set(seeds) == {source.stem for source in ROOT.glob("tests/fuzz/fuzz_*.c")}
    flags = "-DCMAKE_C_COMPILER=clang", "-DCMAKE_BUILD_TYPE=Debug", "-DKSWEEP_CUDA=OFF"
    flags += "-DKSWEEP_FUZZ=ON", "-DKSWEEP_SANITIZE=fuzzer-no-link,address,undefined"
    for words in (
        ("cmake", "-S", ROOT, "-B", ".", *flags),
        ("cmake", "--build", ".", f"-j{os.cpu_count()}", "--target", *seeds),
        *((f"tests/fuzz/{name}", *folder.iterdir()) for name, folder in seeds.items()),
    ):
        subprocess.run(words, cwd=tmp_path, check=True)
