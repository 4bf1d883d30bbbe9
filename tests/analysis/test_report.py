import pytest
from pytest import approx

from ksweep_analysis.cli import main
from pages import assert_every_chart_is_drawn, charts, lines
from synthetic import Machine, Noise, case, copy, fft, matmul, wait, write

HOSTILE = "</script><script>alert(1)</script><img src=x onerror=alert(2)><b>=1+1"
GPU = Machine(noise=Noise(sample=1e-4))
CPU = Machine("Xeon", "cpu", flops=2e12, bytes_s=0.1e12, launch_s=1e-7, noise=Noise(sample=1e-4))
SQUARES = [matmul(2**power, dtype) for power in range(4, 14) for dtype in ("f32", "f16")]
GRID = [fft(n, batch) for n in (8, 64, 512) for batch in (16, 1024)]


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    cases = [*SQUARES, *GRID, copy(1 << 20), copy(1 << 30), wait(0)]
    gpu = GPU.measure(cases)
    gpu.loc[gpu["bytes"] == 1 << 20, "true_s"] /= 100  # from the cache
    rival = GPU.measure(GRID).eval("true_s = true_s * 2").assign(impl=HOSTILE, name=HOSTILE)
    sustained = GPU.measure([matmul(8192)]).eval("true_s = true_s * 1.25")
    broken = GPU.measure([matmul(7)]).assign(status="wrong", message=HOSTILE)
    parts = (
        gpu,
        rival,
        sustained.assign(load="sustained", throttled=1.0, throttle="power_cap thermal"),
        broken,
        CPU.measure(cases),
    )
    write(folder / "a.h5", *parts, label=HOSTILE)
    assert main(["report", str(folder / "a.h5"), "-o", str(folder / "report.html")]) == 0
    return folder / "report.html"


@pytest.fixture(scope="module")
def page(report, open_report):
    return open_report(report)


@pytest.fixture
def report_of(analyze):
    def write_report(*files):
        names = [write(f"{number}.h5", *parts) for number, parts in enumerate(files)]
        return analyze("report", *names).out.strip()

    return write_report


def test_every_chart_is_drawn_offline_and_without_an_error(page, report):
    assert [name for name, found in charts(report).items() if not found] == ["timelines", "links"]
    assert_every_chart_is_drawn(page, report)


def test_peaks_keep_their_regimes_apart_and_bandwidth_is_not_the_caches(page):
    for detail in page.locator("#peaks td small").element_handles():
        detail.evaluate("node => node.remove()")
    assert [[" ".join(cell.split()) for cell in line] for line in lines(page, "peaks")] == [
        ["Sync timer, hot cache, burst load"],
        ["Peak f32", "50.0 TFLOP/s", "2.00 TFLOP/s"],
        ["Peak f16", "50.0 TFLOP/s", "2.00 TFLOP/s"],
        ["Memory bandwidth", "1.99 TB/s", "100 GB/s"],
        ["Launch cost", "5.00 µs", "100 ns"],
        ["Sync timer, hot cache, sustained load"],
        ["Peak f32", "40.0 TFLOP/s throttled", "not measured"],
    ]


def test_a_copy_that_fits_a_cache_is_not_called_memory_bandwidth(report_of, open_report):
    page = open_report(report_of([GPU.measure([copy(1 << 22)])]), javascript=False)
    assert page.locator("#peaks tbody th").all_inner_texts()[1:] == [
        "Small copy (may run in cache)"
    ]


def test_trouble_is_listed_and_leads_to_its_rows(page):
    assert [line[:2] for line in lines(page, "troubles")] == [["wrong", "1"], ["throttled", "1"]]
    page.click("#troubles a >> text=wrong")
    assert [line[4] for line in lines(page, "rows")] == ["m=7 n=7 k=7"]


def test_the_filter_matches_whole_values_and_headings_sort(page):
    page.fill("#filter", "MATMUL f16 xeon")
    assert page.inner_text("#shown") == "Results 1 to 10 of 10."
    for first in "m=16 n=16 k=16", "m=8192 n=8192 k=8192":
        page.click("#rows th >> text=Time")
        assert lines(page, "rows")[0][4] == first
    page.fill("#filter", "batch=1")
    assert page.inner_text("#shown") == "No result matches."
    page.fill("#filter", "")
    page.click("#next")
    assert page.inner_text("#shown") == "Results 26 to 50 of 66."


def test_a_row_shows_its_own_raw_samples(page):
    page.fill("#filter", "xeon wait")
    page.click("#rows tbody tr")
    page.wait_for_selector("#samples .ytitle >> text=ns per call")
    assert page.eval_on_selector("#samples .chart", "c => c.data[0].y") == approx(
        [100] * 15, rel=1e-3
    )


def test_names_stay_text(page):
    assert page.inner_text("h1") == HOSTILE
    assert any(HOSTILE in text for text in page.locator(".legend").all_inner_texts())
    assert lines(page, "troubles")[0][4] == HOSTILE
    page.locator("#ratios .point").first.hover(force=True)
    assert HOSTILE in page.text_content("#ratios .hovertext")
    assert page.locator("img").count() == 0
    assert page.complaints == []


def test_ratios_and_crossovers_are_the_true_ones(page):
    assert [(line[1], line[4]) for line in lines(page, "means")] == [("vendor", "0.500")]
    # 2·128³ operations take the CPU 2.2 µs and the GPU 5.1; 2·256³ take them 17 and 5.7.
    assert ["matmul f32", "from m=n=k=256"] in [line[::2] for line in lines(page, "crossovers")]


def test_charts_hold_the_measured_rates(report):
    found = charts(report)
    curve = found["sizes"][0]
    assert (curve["x"]["title"], curve["y"]["title"]) == ("m = n = k", "TFLOP/s")
    assert curve["series"][0]["y"][-1] == approx(50, rel=1e-3)
    grid = found["grids"][-1]
    assert (grid["x"]["labels"], grid["y"]["labels"]) == (["8", "64", "512"], ["16", "1024"])
    assert grid["cells"][1][2] == approx(5 * 9 / 16 * 100, rel=1e-2)
    roof = next(series for series in found["roofline"][0]["series"] if series["roof"])
    assert (roof["x"][0], roof["y"][0]) == approx((25, 50), rel=1e-2)


def test_nothing_is_cut_off_in_print(page):
    page.emulate_media(media="print")
    overflowing = page.evaluate(
        """[...document.querySelectorAll('table, figure')].filter(node =>
            node.getBoundingClientRect().right > document.body.getBoundingClientRect().right + 1
        ).map(node => node.id)"""
    )
    page.emulate_media(media="screen")
    assert overflowing == []


def test_several_files_stand_side_by_side(report_of, open_report):
    rival = Machine("Bolt B2", flops=100e12, launch_s=2.5e-6, bytes_s=4e12, devices=4)
    page = open_report(
        report_of([GPU.measure(SQUARES)], [rival.measure(SQUARES)]), javascript=False
    )
    headings = page.locator("#peaks thead th").all_inner_texts()
    assert headings[1:] == ["0: Acme G1", "1: Bolt B2\nmedian of 4 devices"]
    assert page.inner_text("#means td[data-of=Ratio]") == "2.000"


def test_a_gpu_in_f16_meets_a_cpu_in_f32_only_if_that_has_no_f16(report_of):
    halves, singles = SQUARES[1::2], SQUARES[::2]
    for on_cpu, note in (singles, "f16 against f32 ·"), (SQUARES, "f16 ·"):
        (chart,) = charts(report_of([GPU.measure(halves), CPU.measure(on_cpu)]))["crossover"]
        assert f"Xeon, {note}" in chart["note"]


def test_a_plugins_parameter_becomes_an_axis_and_a_later_column_does_not(report_of):
    cases = [case("blur", 0, 1 << side, side=side, rate="high") for side in (10, 20, 30)]
    (chart,) = charts(report_of([GPU.measure(cases).assign(fan_rpm=[1, 5, 5])]))["sizes"]
    assert (chart["x"]["title"], chart["series"][0]["x"]) == ("side", [10, 20, 30])


def test_the_ratios_obey_drift(analyze):
    cases = [matmul(256), matmul(512)]
    files = [write(f"{name}.h5", Machine(name).measure(cases, 3)) for name in "ab"]
    highs = []
    for drift in "1%", "50%":
        analyze("report", *files, f"--drift={drift}")
        highs.append(charts("report.html")["ratios"][0]["series"][0]["high"][0])
    assert highs == approx([1.028, 4.0], rel=0.01)


def test_a_long_run_is_folded_to_its_slowest_middle_and_failed_rows(
    report_of, open_report, monkeypatch
):
    monkeypatch.setattr("ksweep_analysis.output.report.table.MAX_ROWS", 100)
    rows = Machine(devices=2, flops=1e12, launch_s=0).measure([matmul(1000), matmul(2000)], 50)
    rows.loc[77, "true_s"] *= 3
    page = open_report(report_of([rows.assign(status=["ok"] * 199 + ["wrong"])]))
    assert "200 results" in page.inner_text("header")
    shown = lines(page, "rows")
    assert len(shown) < 12 and {"wrong"} < {line[7] for line in shown}
    assert "48.0 ms" in {line[8] for line in shown}
    assert page.complaints == []


def test_each_row_has_its_share_of_the_ceiling_that_limits_it(report_of, open_report):
    cases = [copy(1 << 30), matmul(8192), matmul(4096), fft(64, 1 << 16), fft(64, 1 << 17)]
    rows = Machine(launch_s=0).measure([*cases, case("own", 1 << 40, 1 << 20, "f64", n=1)])
    page = open_report(report_of([rows.assign(true_s=rows["true_s"] * [1, 1, 2, 4, 20, 1])]))
    assert [line[-1] for line in lines(page, "rows")] == ["100%", "100%", "50%", "25%", "5.0%", ""]


def test_a_run_in_which_nothing_worked_still_gets_a_report(report_of, open_report):
    page = open_report(report_of([GPU.measure(GRID).assign(status="crashed")]))
    assert lines(page, "troubles")[0][:2] == ["crashed", "6"]
    assert page.complaints == []


def test_a_menu_draws_the_charts_that_a_long_section_holds_back(report_of, open_report):
    cases = [matmul(size, sweep=f"entry{size // 2}") for size in range(2, 54)]
    page = open_report(report_of([GPU.measure(cases)]))
    assert page.locator("#sizes .chart").count() == 24
    page.select_option("#sizes select", index=2)
    page.wait_for_selector("#sizes figure:has-text('entry26') .point")
    assert page.complaints == []
