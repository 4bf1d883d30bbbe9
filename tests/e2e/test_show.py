"""`ksweep show`: tables for people, and CSV and JSON that match the file."""

import csv
import fcntl
import io
import shutil

import h5py
import numpy as np
import pytest

from harness import QUICK, as_json, ksweep, plugin, read

NAMES = ["=1+1", "<script>", 'a,"b"', "ünï\x1b[31m", "@sum"]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """Five problems on a Fast and a Slow device, twice, in f32 and in a type that they lack."""
    folder = tmp_path_factory.mktemp("show")
    with (folder / "shapes.csv").open("w", encoding="utf-8") as file:
        csv.writer(file).writerows([["name", "size"], *zip(NAMES, range(4, 9), strict=True)])
    words = (
        "op=matmul",
        "backend=fake",
        "shapes=shapes.csv",
        "timer=device",
        "dtype=f32,f64",
        "repeats=2",
    )
    ksweep(
        "run", *words, plugin("fleet"), *QUICK, ranks=2, cwd=folder, env={"FLEET": "a:Fast,b:Slow"}
    )
    return folder / "results.h5"


def test_json_has_every_column_and_value_of_the_file(results):
    shown, rows = as_json("show", results), read(results)
    assert list(shown[0]) == list(rows)
    for name in rows:
        stored = [None if value != value else value for value in rows[name]]
        assert [row[name] for row in shown] == stored, name


def test_csv_keeps_names_from_being_formulas(results):
    shown = list(csv.DictReader(io.StringIO(ksweep("show", results, "--format=csv").stdout)))
    assert list(dict.fromkeys(row["name"] for row in shown)) == ["'=1+1", *NAMES[1:4], "'@sum"]
    assert [float(row["median_s"] or "nan") for row in shown] == pytest.approx(
        list(read(results).median_s), nan_ok=True
    )


def test_the_table_has_units_reasons_and_no_escapes(results):
    table = ksweep("show", results).stdout
    assert "\x1b" not in table and "=1+1" in table
    assert "100.0 us" in table and "unsupported  f32 only" in table
    assert table.endswith("20 ok, 20 skipped, 0 failed\n")


def test_only_filters_by_any_column(results):
    shown = as_json("show", results, "--only=status=ok", "--only", "model=Slow", "--only=m=4,5")
    assert len(shown) == 4
    assert as_json("show", results, "--only=m=99") == []


def test_by_gives_one_line_a_problem_with_the_ratio(results):
    words = ("show", results, "--by=model", "--baseline=Slow", "--only=dtype=f32")
    lines = ksweep(*words).stdout.splitlines()
    assert lines[1].split()[-2:] == ["Slow", "Fast"]
    assert "Slow" not in lines[0]
    assert [line.split()[-5:] for line in lines[2:7]] == [
        ["200.0", "us", "100.0", "us", "2.00x"]
    ] * 5
    assert lines[7].split() == ["geomean", "2.00x"]
    assert [(row["model"], row["speedup"]) for row in as_json(*words)] == [
        ("Fast", pytest.approx(2))
    ] * 5


def test_by_pairs_like_with_like_and_shows_what_was_skipped(results):
    lines = ksweep("show", results, "--by=dtype", "--baseline=FP32").stdout.splitlines()
    assert [line.split()[-4:] for line in lines[2:4]] == [
        ["Fast", "100.0", "us", "unsupported"],
        ["Slow", "200.0", "us", "unsupported"],
    ]


def test_a_mean_over_only_some_problems_says_so(results):
    rows = read(results)
    others = rows.query("not (model == 'Fast' and m < 6)")
    words = ("show", results, "--by=model", "--baseline=Slow", "--only=dtype=f32")
    lines = ksweep(*words, f"--only=started={','.join(map(repr, others.started))}").stdout
    assert lines.splitlines()[7].split() == ["geomean", "3", "of", "5", "2.00x"]


def test_by_tells_apart_variants_that_share_a_value(run, out):
    run("op=wait", "us=1", "backend=fake,cpu", "cache=hot,cold", plugin("fleet"), *QUICK)
    assert len(as_json("show", out, "--by=backend")) == 2
    sweep = out.with_suffix(".yaml")
    sweep.write_text(
        "show: {by: backend}\ndefaults: {op: wait, us: 1}\n"
        "sweeps: [{backend: cpu}, {backend: fake, residency: [resident, upload]}]"
    )
    table = ksweep("run", sweep, plugin("fleet"), *QUICK, "--force", "-o", out).stdout
    assert table.splitlines()[1].split() == ["cpu", "fake", "resident", "fake", "upload"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--by=dtpye"], '"dtype"'),
        (["--by=model", "--baseline=Fats"], '"Fast"'),
        (["--baseline=Fast"], "needs --by"),
    ],
)
def test_a_comparison_that_cannot_be_made_says_why(results, words, message):
    assert message in ksweep("show", results, *words, code=2).stderr


def truncate(path):
    path.write_bytes(path.read_bytes()[:9000])


def flip_a_bit(path):
    with h5py.File(path) as file:
        offset = file["results"].id.get_chunk_info(0).byte_offset
    data = bytearray(path.read_bytes())
    data[offset + 40] ^= 1
    path.write_bytes(data)


def make_foreign(path):
    with h5py.File(path, "w") as file:
        file["results"] = np.arange(3)


def make_newer(path):
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 2


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (truncate, "truncated"),
        (flip_a_bit, "damaged"),
        (make_foreign, "not a ksweep"),
        (make_newer, "format 2"),
    ],
)
def test_a_file_that_cannot_be_used_gets_one_line_and_is_left_alone(results, out, spoil, message):
    shutil.copy(results, out)
    spoil(out)
    before = out.read_bytes()
    for words in (["show", out], ["run", "op=wait", "us=0", "--resume", "-o", out]):
        (line,) = ksweep(*words, code=2).stderr.splitlines()
        assert message in line
    assert out.read_bytes() == before and len(list(out.parent.iterdir())) == 1


def test_a_file_that_cannot_be_locked_can_be_shown(results):
    with results.open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert len(as_json("show", results)) == 40


def test_by_pairs_across_entries_and_resumes_and_names_what_else_differs(out):
    sweep = out.with_suffix(".yaml")
    sweep.write_text(
        "defaults: {op: fft, backend: cpu, n: 8, n2: 4, batch: 3}\n"
        "sweeps: [{name: a}, {name: b, cache: cold, verify: full}]"
    )
    words = ("run", sweep, *QUICK, "--resume", "--by=cache", "-o", out)
    ksweep(*words, "--only=cache=hot")
    assert ksweep(*words).stdout.splitlines()[1].split() == ["hot", "cold", "full"]


def test_a_call_too_slow_for_an_interval_is_marked(out):
    done = ksweep("run", "op=wait", "impl=sleep", "us=100000", "max_time=0.2s", "-o", out)
    assert " *  ok" in done.stdout and "1 did not reach" in done.stdout
