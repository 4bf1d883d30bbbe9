import csv
import io
import re

import pandas as pd
import pytest
from pytest import approx

from synthetic import Machine, Noise, case, copy, fft, matmul, mixed, wait, write

CASES = [matmul(1024), matmul(2048), fft(1024, 4096)]
BASE = Machine(launch_s=0, noise=Noise(row=1e-4))
# Twice as fast at a matmul, and no faster at an FFT.
FASTER = Machine("Bolt B2", flops=100e12, launch_s=0, noise=Noise(row=1e-4))
CPU = Machine("Xeon, 16 cores", "cpu", flops=5e12, bytes_s=0.2e12, launch_s=0)


@pytest.fixture
def files():
    return write("a.h5", BASE.measure(CASES, 3)), write("b.h5", FASTER.measure(CASES, 3, seed=1))


def means(document, column="ratio"):
    return {line["op"] or line["scope"]: line[column] for line in document["summary"]}


def with_status(rows, query, status):
    return rows.assign(status=pd.Series(status, rows.index).where(rows.eval(query), "ok"))


def test_means_are_geometric_and_above_one_is_faster(as_json, files):
    document = as_json("compare", *files)
    assert means(document) == approx({"overall": 4 ** (1 / 3), "matmul": 2, "fft": 1}, rel=1e-3)
    assert all(c["ratio_low"] < c["ratio"] < c["ratio_high"] for c in document["cases"])
    assert (document["verdict"], document["warnings"]) == (None, [])


def test_all_sides_share_one_set_of_cases_and_what_each_lacks_is_listed(as_json, files):
    third = write("c.h5", with_status(BASE.measure([*CASES[1:], matmul(8)]), "op == 'fft'", "oom"))
    document = as_json("compare", *files, third)
    assert {line["cases"] for line in document["summary"]} == {1}
    assert {(c["label"], c["problem"].split()[0], c["status"]) for c in document["lacking"]} == {
        ("a", "m=8", "not run"),
        ("b", "m=8", "not run"),
        ("c", "m=1024", "not run"),
        ("c", "n=1024", "oom"),
    }


def test_a_file_gives_its_gpus_else_its_cpus_unless_only_says_otherwise(as_json):
    both = write("both.h5", BASE.measure(CASES), CPU.measure(CASES))
    cpu = write("cpu.h5", CPU.measure([c | {"threads": 8, "impl": "mkl"} for c in CASES]))
    document = as_json("compare", both, cpu)
    assert means(document)["overall"] == approx(0.1, rel=1e-3)
    assert any("a CPU with a GPU" in warning for warning in document["warnings"])
    assert means(as_json("compare", both, cpu, "--only=backend=cpu"))["overall"] == approx(1)


def test_cpus_do_not_stand_in_for_a_gpu_on_which_everything_crashed(as_json, files):
    broken = write("c.h5", BASE.measure(CASES).assign(status="crashed"), CPU.measure(CASES))
    document = as_json("compare", files[0], broken, "--fail-below=0.01", code=1)
    assert [line["verdict"] for line in document["lacking"]] == ["lost"] * 3


def test_regimes_are_never_matched_with_each_other(refusal, files):
    cold = write("cold.h5", BASE.measure(CASES).assign(cache="cold"))
    assert "cache is hot against cold" in refusal("compare", files[0], cold)


def test_collectives_of_different_sizes_are_never_matched(refusal):
    for members in 4, 8:
        reduction = case(
            "all_reduce", 0, 1 << 20, settings={"member_count": members}, bytes=1 << 20
        )
        write(f"{members}.h5", BASE.measure([reduction]))
    assert "member_count is 4 against 8" in refusal("compare", "4.h5", "8.h5")


def test_a_choice_of_implementation_or_model_is_asked_for(refusal, as_json, files):
    two = write(
        "two.h5", BASE.measure(CASES).assign(impl="x"), BASE.measure(CASES).assign(impl="y")
    )
    assert "impl x, y; choose with --only impl=" in refusal("compare", files[0], two)
    assert len(as_json("compare", files[0], two, "--only=impl!=y")["cases"]) == 3
    models = write("models.h5", BASE.measure(CASES), FASTER.measure(CASES))
    assert "Acme G1, Bolt B2" in refusal("compare", files[0], models)


def test_variants_that_both_sides_ran_are_paired_like_with_like(as_json):
    for name, factor in ("a.h5", 1), ("b.h5", 2):
        slow = BASE.measure(CASES).assign(impl="y", true_s=lambda rows, f=factor: rows.true_s * f)
        write(name, BASE.measure(CASES).assign(impl="x"), slow)
    cases = as_json("compare", "a.h5", "b.h5")["cases"]
    assert {(c["impl"], round(c["ratio"], 2)) for c in cases} == {("x", 1), ("y", 0.5)}


@pytest.mark.parametrize("query", ["op == 'fft'", "op == 'fft' and repeat == 1"])
def test_a_case_that_fails_even_once_is_lost(analyze, files, query):
    other = write("c.h5", with_status(BASE.measure(CASES, 3), query, "wrong"))
    assert "1 case lost" in analyze("compare", files[0], other, "--fail-below=0.9", code=1).out
    analyze("compare", other, files[0], "--fail-below=0.9")
    analyze("compare", files[0], other)


@pytest.mark.parametrize(
    ("factor", "flags", "verdict"),
    [
        (1.02, ["--fail-below=0.97", "--drift=0"], "ok"),
        (1.02, ["--fail-below=0.99"], "uncertain"),
        (1.02, ["--fail-below=0.99", "--drift=0.1%"], "regression"),
        (1.05, ["--fail-below=0.97"], "regression"),
        (1 / 1.2, ["--fail-below=1.5"], "regression"),
        (1 / 1.6, ["--fail-below=1.5"], "ok"),
    ],
)
def test_a_regression_is_both_large_enough_and_significant(as_json, files, factor, flags, verdict):
    other = write("c.h5", BASE.measure(CASES, 3, seed=1).eval(f"true_s = true_s * {factor}"))
    code = {"ok": 0, "regression": 1, "uncertain": 3}[verdict]
    document = as_json("compare", files[0], other, *flags, code=code)
    assert means(document, "verdict")["overall"] == verdict


def test_no_case_is_a_regression_whose_interval_includes_parity(as_json, files):
    rows = BASE.measure(CASES, 3, seed=1).eval("true_s = true_s * (1 + (op == 'fft') / 4)")
    command = "compare", files[0], write("c.h5", rows), "--fail-below=0.97"
    as_json(*command, code=1)
    cases = as_json(*command, "--drift=50%", code=3)["cases"]
    assert {c["verdict"] for c in cases} == {"uncertain"}


def test_one_disturbed_repeat_is_not_a_regression(as_json):
    machine = Machine(noise=Noise(sample=0.005, row=0.005))
    other = machine.measure(mixed(30), 3, seed=1)
    other.loc[4, "true_s"] *= 1.5
    files = write("a.h5", machine.measure(mixed(30), 3)), write("b.h5", other)
    cases = as_json("compare", *files, "--fail-below=0.97", code=3)["cases"]
    assert [c["verdict"] for c in cases].count("uncertain") == 1


def test_what_is_uncertain_is_inconclusive_and_says_what_to_run(analyze, as_json, files):
    rows = BASE.measure(CASES, 3, seed=1).eval("true_s = true_s * 1.02")
    write("c.h5", rows, command="ksweep run s.yaml repeats=3 'name=a b' --force -o old.h5")
    command = ("compare", "a.h5", "c.h5", "--fail-below=0.99")
    text = analyze(*command, code=3).out
    assert "INCONCLUSIVE" in text and "PASS" not in text and "mostly the assumed drift" in text
    again = as_json(*command, "--strict", code=3)["commands"][1]
    assert again.startswith("ksweep run s.yaml 'name=a b' repeats=6 --resume --only problem_id=")
    assert again.endswith(" -o c.h5")
    assert "PASS" in analyze(*command[:3], "--fail-below=0.97", "--strict").out


@pytest.mark.parametrize(("count", "factor"), [(2, 2), (8, 2), (3, 2500)])
def test_a_stalled_sample_does_not_excuse_a_slower_side(as_json, count, factor):
    def stall(samples, _):
        samples[:, 0] *= 1e4

    rows = BASE.measure(CASES[:1])
    write("b.h5", rows.assign(true_s=rows["true_s"] * factor), sample_count=count, spoil=stall)
    document = as_json("compare", write("a.h5", rows), "b.h5", "--fail-below=0.97", code=1)
    assert 0 < document["cases"][0]["ratio_low"] < document["cases"][0]["ratio_high"] < 0.7


@pytest.mark.parametrize(
    ("base", "other", "verdict"),
    [
        ([1, 1], [1.5, 2], "fail"),
        ([1, 1, 50], [2, 2, 2], "fail"),
        ([1, 1], [1, 50], "inconclusive"),
        ([1, 1.2], [1.2, 1], "inconclusive"),
    ],
)
def test_wild_repeats_never_give_a_pass(as_json, base, other, verdict):
    for name, factors in ("a.h5", base), ("b.h5", other):
        rows = BASE.measure(CASES[:1], len(factors))
        write(name, rows.assign(true_s=rows["true_s"] * factors))
    document = as_json(
        "compare", "a.h5", "b.h5", "--fail-below=0.97", code=1 if verdict == "fail" else 3
    )
    assert document["verdict"] == verdict


def test_memory_and_bus_copies_have_means_of_their_own_and_all_fits_a_terminal(analyze, as_json):
    upload = case("copy", 0, 1 << 28, settings={"pinned": True}, bytes=1 << 28, direction="h2d")
    long = case("conv2d", 1, 1, **{f"parameter_{number}": 100 for number in range(12)})
    for name, machine in ("a.h5", BASE), ("b.h5", Machine("B", bytes_s=4e12, launch_s=0)):
        rows = machine.measure([copy(1 << 30, pinned=False), upload, wait(0), long], 3)
        rows["true_s"] = rows["true_s"].where(rows["bytes"] == 1 << 30, 1e-3)
        write(name, rows.assign(power_w=500), label=name * 5)
    found = means(as_json("compare", "a.h5", "b.h5"))
    assert (found["copy"], found["copy over the bus"]) == approx((2, 1), rel=1e-3)
    done = analyze(
        "compare", "a.h5", "b.h5", "--price=a.h5=1", "--price=b.h5=2", "--fail-below=0.9"
    )
    assert max(map(len, (done.out + done.err).splitlines())) <= 120
    assert "pinned=true" in done.out and not re.search("False|false|wait f32", done.out)


def test_only_abnormal_throttling_and_what_ksweep_remarked_are_warnings(as_json):
    def warnings(rows, **run):
        return as_json("compare", *[write("a.h5", rows, **run)] * 2)["warnings"]

    rows = BASE.measure(CASES, 3).assign(load="sustained", throttled=1.0)
    assert warnings(rows, released=True) == warnings(rows.assign(throttle="power_cap")) == []
    assert "9 rows throttled (thermal)" in warnings(rows.assign(throttle="power_cap thermal"))[0]
    capped = warnings(
        rows.assign(message="64 threads, not 96"), warnings="vendor: 64 threads, not 96"
    )
    assert [text.partition(": ")[2] for text in capped] == ["9 rows: 64 threads, not 96"] * 2
    assert warnings(rows, warnings="6 of 8 ranks idle; launch one rank a device") == []
    assert "7 cuda devices unused" in warnings(rows, warnings="7 of 8 cuda devices unused; do")[0]


def test_prices_are_per_node_and_marked_as_extrapolated(as_json, analyze, refusal, files):
    four = write("four.h5", Machine("B", flops=100e12, launch_s=0, devices=8).measure(CASES))
    command = ("compare", files[0], four, "--price=a=10000", "--price=four=50k")
    document = as_json(*command)
    assert means(document, "per_node_ratio")["matmul"] == approx(8, rel=1e-3)
    assert means(document, "per_price_ratio")["matmul"] == approx(1.6, rel=1e-3)
    overall = document["summary"][0]
    assert overall["per_price_ratio_low"] / overall["ratio_low"] == approx(0.8)
    assert any(
        "different numbers of devices (1 in a, 4 in four)" in w for w in document["warnings"]
    )
    assert any("single device was measured for a." in note for note in document["notes"])
    assert "extrapolated" in analyze(*command).out
    stated = as_json(*command, "--devices-per-node=a=8")
    assert means(stated, "per_node_ratio")["matmul"] == approx(1, rel=1e-3)
    assert "--price for four" in refusal(*command[:4])
    assert 'no side is "c"' in refusal(*command, "--price=c=1")


def test_a_core_is_not_priced_against_a_socket(refusal):
    for unit in "socket", "core":
        write(f"{unit}.h5", CPU.measure(CASES), method=3, cpu_unit=unit)
    prices = "--price=socket=1", "--price=core=1"
    assert "--cpu-unit socket, core" in refusal("compare", "socket.h5", "core.h5", *prices)


def test_the_first_releases_csv_columns_keep_their_places(analyze, files):
    assert analyze("compare", *files, "--format=csv").out.startswith(
        "scope,label,op,cases,ratio,ratio_low,ratio_high,baseline_s,time_s,per_watt_ratio,"
        "per_node_ratio,per_price_ratio,extrapolated,verdict,dtype,problem,name,problem_id,"
        "member_count,timer,residency,pinned,cache,load,case,baseline_impl,impl,"
        "baseline_gflops_per_watt,gflops_per_watt,status,message,"
    )


def test_energy_gives_performance_per_watt(as_json):
    for name, machine, watts in ("a.h5", BASE, 400), ("b.h5", FASTER, 500):
        write(name, machine.measure(CASES[:2]).assign(power_w=watts))
    document = as_json("compare", "a.h5", "b.h5")
    assert means(document, "per_watt_ratio")["overall"] == approx(1.6, rel=1e-3)
    assert 1.5 < means(document, "per_watt_ratio_low")["overall"] < 1.59
    assert document["cases"][0]["gflops_per_watt"] == approx(200, rel=1e-3)


def test_other_library_versions_throttling_and_missing_repeats_are_warned_of(analyze, files):
    other = write("c.h5", BASE.measure(CASES).assign(throttled=1.0), libraries="VendorBLAS 2.1")
    warnings = analyze("compare", files[0], other).err
    assert "VendorBLAS versions differ: 1.0 in a, 2.1 in c" in warnings
    assert "3 of 3 rows throttled" in warnings
    assert "3 cases without repeats" in warnings


@pytest.mark.parametrize(
    ("by", "baseline", "first", "second"),
    [
        ("impl", "x", {"impl": "x"}, {"impl": "y"}),
        ("cache", "hot", {"cache": "hot"}, {"cache": "cold"}),
        ("threads", "1", {"threads": 1}, {"threads": 2}),
        ("opt.tile", "32", {"options": "a=1 tile=32"}, {"options": "a=1 tile=64"}),
        ("env.X", "a b", {"env": "X='a b'"}, {"env": "X=c"}),
        ("options", "", {"options": ""}, {"options": "tile=64"}),
        ("dtype", "FP32", {"dtype": "f32"}, {"dtype": "f16", "problem_id": "other"}),
        ("model", "Acme G1", {}, {"model": "Bolt B2", "uuid": "b"}),
        (
            "side",
            "left",
            {"side": "left"},
            {"side": "up", "problem": "m=1024 n=1024 k=1024 side=up"},
        ),
    ],
)
def test_by_compares_within_one_file(as_json, by, baseline, first, second):
    rows = BASE.measure(CASES[:1], 3)
    write("a.h5", rows.assign(**first), rows.assign(**second, true_s=rows["true_s"] * 1.25))
    document = as_json(
        "compare", "a.h5", "--by", by, "--baseline", baseline, "--fail-below=0.9", code=1
    )
    assert means(document)["overall"] == approx(0.8)


def test_each_variant_of_a_side_meets_the_likest_and_then_the_fastest_of_the_baseline(as_json):
    def way(factor, **columns):
        rows = BASE.measure(CASES[:1], 3).assign(**{"options": ""} | columns)
        return rows.assign(true_s=rows["true_s"] * factor)

    tiles = way(2, impl="mine", options="tile=32"), way(4, impl="mine", options="tile=64")
    write("a.h5", way(1), *tiles, way(8, impl="mine", options="tile=32", threads=1))
    for baseline, ratios in (
        ("vendor", {"mine threads=-1": 2, "mine threads=1": 8}),
        ("mine", {"vendor": 0.5}),
    ):
        cases = as_json("compare", "a.h5", "--by=impl", "--baseline", baseline)["cases"]
        assert {c["label"]: 1 / c["ratio"] for c in cases} == approx(ratios)


def tuned(factors, cases=CASES, repeats=3, noise=1e-4):
    """The vendor's kernel, and mine with a tile for each list of factors on the vendor's times."""
    machine = Machine(launch_s=0, noise=Noise(row=noise))
    parts = [machine.measure(cases, repeats).assign(options="")]
    for tile, own in enumerate(factors, 1):
        rows = machine.measure(cases, repeats, tile).assign(impl="mine", options=f"tile={tile}")
        parts.append(rows.assign(true_s=rows["true_s"] * (own * repeats)))
    return parts


def test_an_implementation_stands_at_its_best_option_in_each_case(analyze, as_json):
    vendor, *tiles = tuned([[0.5, 1, 1], [2, 0.8, 0.98], [0.1, 0.1, 0.1]])
    write("a.h5", vendor, *tiles[:2], tiles[2].assign(status="wrong"))
    command = "compare", "a.h5", "--by=impl", "--baseline=vendor"
    document = as_json(*command, "--fail-below=0.5", code=1)
    assert [(c["label"], c["options"], round(1 / c["ratio"], 2)) for c in document["cases"]] == [
        ("mine", "tile=2", 0.98),
        ("mine", "tile=1", 0.5),
        ("mine", "tile=2", 0.8),
    ]
    assert {c["status"] for c in document["lacking"]} == {"wrong"}
    assert re.search(r"m=n=k=1024 +tile=1 ", analyze(*command).out)


@pytest.mark.parametrize(("repeats", "noise"), [(3, 0.05), (1, 0.01)])
def test_many_equal_options_win_nothing_by_luck(as_json, repeats, noise):
    """The least of twelve times would be 1.6 standard deviations fast."""
    write("a.h5", *tuned([[1] * 100] * 12, mixed(100), repeats, noise))
    ratio = means(as_json("compare", "a.h5", "--by=impl", "--baseline=vendor"))["overall"]
    assert ratio == approx(1, abs=0.5 * noise / repeats**0.5)


@pytest.mark.parametrize(
    ("baseline", "ratios"), [("1", {"2": 0.25, "vendor": 0.5}), ("vendor", {"1": 2, "2": 0.5})]
)
def test_the_rival_stays_beside_the_values_of_an_option(as_json, baseline, ratios):
    write("a.h5", *tuned([[0.5] * 3, [2] * 3]))
    summary = as_json("compare", "a.h5", "--by=opt.tile", "--baseline", baseline)["summary"]
    assert {s["label"]: s["ratio"] for s in summary if not s["op"]} == approx(ratios, 1e-3)


def test_a_collective_of_one_member_is_in_no_mean(as_json):
    lone = case("all_reduce", 0, 8, settings={"member_count": 1}, bytes=8)
    for name, machine in ("a.h5", BASE), ("b.h5", FASTER):
        write(name, machine.measure(CASES[:2]), machine.measure([lone]))
    assert means(as_json("compare", "a.h5", "b.h5")) == approx({"overall": 2, "matmul": 2}, 1e-3)


def test_by_leaves_out_the_ops_that_have_no_rival(as_json):
    write("a.h5", BASE.measure(CASES), BASE.measure(CASES[:2]).assign(impl="mine"))
    document = as_json("compare", "a.h5", "--by=impl", "--baseline=vendor", "--fail-below=0.9")
    assert (document["verdict"], document["lacking"]) == ("pass", [])


def test_files_with_one_label_are_told_apart(as_json, tmp_path):
    (tmp_path / "new").mkdir()
    for name in "r.h5", "new/r.h5":
        write(name, BASE.measure(CASES), label="nightly")
    assert [s["label"] for s in as_json("compare", "r.h5", "new/r.h5")["sides"]] == [
        "r.h5",
        "new/r.h5",
    ]


def test_names_stay_text_in_every_format(analyze, files):
    name = "=1+1|<script>\x1b[2J"
    other = write("c.h5", BASE.measure(CASES), label=name)
    table, markdown, sheet = (
        analyze("compare", files[0], other, f"--format={style}").out
        for style in ("table", "markdown", "csv")
    )
    assert "\x1b" not in table
    assert r"=1+1\|&lt;script&gt;" in markdown
    lines = list(csv.DictReader(io.StringIO(sheet)))
    assert {line["label"] for line in lines} == {"'" + name}
    assert [line["scope"] for line in lines] == ["overall", "op", "op", "case", "case", "case"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--only=dtyp=f32"], 'did you mean "dtype"'),
        (["--only=op=conv2d"], "the values are matmul, fft"),
        (["--only=op"], "KEY=VALUE"),
        (["--only=m=9..1"], "not a range"),
        (["--fail-below=nan"], "not a number"),
        (["--drift=2"], "write 2%"),
        (["--price=a=1,000"], "not a number"),
        (["--price=a=250.000"], "may mark thousands"),
        (["--by=impl"], "go together"),
        (["--by=impl", "--baseline=x"], "or one with --by"),
    ],
)
def test_bad_arguments_are_refused(refusal, files, flags, words):
    assert words in refusal("compare", *files, *flags)
