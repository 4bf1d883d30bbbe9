"""Reading results files, good and bad, and writing them out again."""

import csv
import fcntl
import json
import os
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest

import ksweep_analysis
from synthetic import Machine, Noise, case, copy, fft, matmul, write

CASES = [matmul(64, name="µ-layer"), fft(8, 2, status="crashed"), copy(1 << 20, options="tile=32")]


@pytest.fixture
def string_storage():
    """pandas' default, which is what the users of `load` have."""


@pytest.fixture
def good():
    return write("good.h5", Machine(noise=Noise(sample=0.01)).measure(CASES), label="bid")


def test_load_gives_real_strings_and_missing_values(good):
    table = ksweep_analysis.load(good)
    assert table.loc[0, ["file", "label", "name", "m"]].tolist() == [good, "bid", "µ-layer", 64]
    for column in "name", "m":
        assert table[column].isna().tolist() == [False, True, True]
    assert table["median_s"].isna().tolist() == [False, True, False]
    assert table.loc[2, ["direction", "opt.tile"]].tolist() == ["d2d", "32"]
    assert table[["threads", "throttled", "message"]].isna().all(axis=None)


def test_load_joins_files_with_other_columns_and_keeps_a_parameter_named_like_ours(good):
    other = write("other.h5", Machine().measure([case("blur", 2**60 + 1, 8, label=7)]))
    table = ksweep_analysis.load(good, other)
    assert table.loc[3, ["label", "param_label", "flop_count"]].tolist() == ["other", 7, 2**60 + 1]
    assert pd.isna(table.loc[3, "m"])


def test_each_row_gets_its_own_samples(good):
    other = write("other.h5", Machine(flops=1e9, noise=Noise(sample=0.1)).measure(CASES))
    table = ksweep_analysis.load(good, other, samples=True)
    assert len(table) == 2 * (15 + 1 + 15)
    by_row = table.dropna(subset="sample_s").groupby(["file", "op"])
    assert by_row["sample_s"].median().tolist() == by_row["median_s"].first().tolist()


@pytest.mark.parametrize("suffix", ["csv", "json", "parquet"])
def test_an_export_holds_every_digit(analyze, good, suffix):
    analyze("export", good, "-o", f"out.{suffix}", "--samples", "--only=op=matmul")
    table = {
        "csv": lambda path: pd.read_csv(path, converters={"sample_s": float}),
        "json": lambda path: pd.DataFrame(json.loads(Path(path).read_text())),
        "parquet": pd.read_parquet,
    }[suffix](f"out.{suffix}")
    with h5py.File(good) as file:
        assert table["sample_s"].tolist() == file["samples"][:15].tolist()
    assert set(table["name"]) == {"µ-layer"}
    assert table["threads"].isna().all()


@pytest.mark.parametrize(
    ("condition", "sizes"),
    [
        ("m=64,1Ki", [64, 1024]),
        ("m=65..1e3", [96, 256]),
        ("m=64..1Ki/x4", [64, 256, 1024]),
        ("m=32..256/64", [96]),
        ("m!=64..256", [1024]),
        ("m=1_024", [1024]),
        ("model=Xeon, 2 cores", [64, 96, 256, 1024]),
        ("pinned=false", [64, 96, 256, 1024]),
    ],
)
def test_only_takes_values_as_a_sweep_does(analyze, condition, sizes):
    write("a.h5", Machine("Xeon, 2 cores").measure([matmul(m) for m in (64, 96, 256, 1024)]))
    analyze("export", "a.h5", "-o", "out.csv", "--only", condition)
    assert pd.read_csv("out.csv")["m"].tolist() == sizes


def test_a_formula_stays_text_in_csv(analyze):
    names = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1"]
    harmless = ['a,"b"\r=1', "a=1"]
    write("a.h5", Machine().measure([matmul(8, name=name) for name in names + harmless]))
    analyze("export", "a.h5", "-o", "out.csv")
    with open("out.csv", newline="") as file:
        assert [line["name"] for line in csv.DictReader(file)] == [
            f"'{n}" for n in names
        ] + harmless


def test_a_locked_file_can_be_read(good):
    with open(good) as holder:
        fcntl.flock(holder, fcntl.LOCK_EX)
        assert len(ksweep_analysis.load(good)) == 3


def spoil(path, how):
    data = Path(path).read_bytes()
    with h5py.File(path, "r+") as file:
        chunk = file["results"].id.get_chunk_info(0).byte_offset
        if how == "newer":
            file.attrs["format_version"] = 2
        elif how == "foreign":
            del file.attrs["format_version"]
        elif how in ("no table", "other table", "few samples"):
            name = "samples" if how == "few samples" else "results"
            del file[name]
            file["other" if how == "no table" else name] = np.ones(3)
    contents = {
        "empty": b"",
        "text": b"op,gflops\n",
        "truncated": data[: len(data) // 2],
        "flipped": data[: chunk + 20] + b"\xff" * 4 + data[chunk + 24 :],
    }
    if how in contents:
        Path(path).write_bytes(contents[how])
    elif how in ("missing", "folder"):
        Path(path).unlink()
        if how == "folder":
            Path(path).mkdir()
    elif how == "journal":
        Path(path).rename(f"{path}.journal")


@pytest.mark.parametrize(
    ("how", "words"),
    [
        ("missing", "No such file"),
        ("folder", "Is a directory"),
        ("journal", "ksweep recover"),
        ("empty", "not HDF5"),
        ("text", "not HDF5"),
        ("truncated", "truncated or damaged"),
        ("flipped", "truncated or damaged"),
        ("few samples", "points outside /samples"),
        ("foreign", "not a ksweep results file"),
        ("no table", "not a ksweep results file"),
        ("other table", "not a ksweep results file"),
        ("newer", "format 2 is newer"),
    ],
)
def test_a_bad_file_gets_one_clear_line_from_every_command(refusal, good, how, words):
    spoil(good, how)
    for command in ["report"], ["compare", good], ["outliers"], ["export", "-o", "out.csv"]:
        line = refusal(*command, good)
        assert line.startswith("ksweep-analyze: good.h5: ")
        assert words in line
    with pytest.raises(ksweep_analysis.InputError, match=words):
        ksweep_analysis.load(good)


def test_the_installed_command_prints_no_traceback(good):
    spoil(good, "truncated")
    command = [Path(sys.executable).with_name("ksweep-analyze"), "report", good]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)


def test_a_bad_output_name_loses_nothing(refusal, good, tmp_path):
    assert "will not write over" in refusal("report", good, "-o", good)
    assert "cannot write" in refusal("report", good, "-o", "nowhere/report.html")
    assert "must end in" in refusal("export", good, "-o", "out.xlsx")
    assert [path.name for path in tmp_path.iterdir()] == [good]
    assert len(ksweep_analysis.load(good)) == 3


def test_a_locale_without_the_micro_sign_is_no_crash():
    command = [sys.executable, "-m", "ksweep_analysis", "compare", "a.h5", "a.h5"]
    write("a.h5", Machine().measure([matmul(8)]))
    done = subprocess.run(
        command, env=os.environ | {"PYTHONIOENCODING": "ascii"}, capture_output=True
    )
    assert (done.returncode, b"5.00 \\xb5s" in done.stdout) == (0, True)


@pytest.mark.parametrize(
    ("condition", "kept"), [("backend=GPU", ["cuda", "torch"]), ("backend!=gpu", ["cpu"])]
)
def test_the_backend_gpu_stands_for_any_but_cpu(analyze, condition, kept):
    write("a.h5", *(Machine(name, name).measure([matmul(8)]) for name in ("cpu", "cuda", "torch")))
    analyze("export", "a.h5", "--only", condition, "-o", "a.csv")
    assert list(pd.read_csv("a.csv")["backend"]) == kept
