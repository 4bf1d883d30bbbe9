"""The first screen of a report on several files."""

from pathlib import Path

import pytest
from pytest import approx

from ksweep_analysis.cli import main
from pages import charts, lines
from synthetic import Machine, Noise, case, copy, fft, matmul, write

HOSTILE = "<img src=x onerror=alert(1)>"
CASES = [
    matmul(8192, "bf16", name="prefill"),
    case("matmul", 1 << 32, 1 << 28, "bf16", {"name": HOSTILE}, m=16, n=16384, k=8192),
    copy(1 << 30),
    *(fft(n, batch) for n in (64, 512) for batch in (1 << 14, 1 << 16)),
]
LOADED = {"load": "sustained", "throttled": 1.0, "throttle": "power_cap", "power_limit_w": 700}


def bids(folder):
    """The second has half as much again of memory, and of its speed; and draws 20% more."""
    for name, more, watts in ("acme", 1, 500), ("bolt", 1.5, 600):
        machine = Machine(name, bytes_s=2e12 * more, launch_s=0, noise=Noise(row=1e-4))
        rows = machine.measure(CASES, 3).assign(**LOADED, power_w=watts)
        yield str(write(folder / f"{name}.h5", rows.assign(memory_bytes=more * (80 << 30))))


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("decision")
    (folder / "training.csv").write_text("name,calls\nprefill,9\n")
    flags = ["--price=acme=20000", "--price=bolt=25000", f"--weights={folder}/training.csv"]
    assert main(["report", *bids(folder), *flags, f"--output={folder}/report.html"]) == 0
    return folder / "report.html"


@pytest.fixture(scope="module")
def page(report, open_report):
    return open_report(report)


def test_the_page_says_what_to_buy_and_what_would_change_that(page):
    assert page.inner_text(".verdict") == "Most work for the money: acme for training"
    assert lines(page, "ranking") == [
        ["1", "acme", "1.000", "1.000", "1.000", "25,000"],
        ["2", "bolt", "0.800 (0.778 to 0.822)", "1.000 (0.973 to 1.028)", "0.833", "20,000"],
    ]
    assert page.inner_text("#sentences").startswith(
        "On training, acme leads bolt by +25.0% (+21.6% to +28.5%). The lead is shown. "
    )


def test_the_chart_is_sorted_and_its_break_even_line_lies_at_the_price(page):
    values = page.locator(".bar:not(.axis) .value").all_inner_texts()
    assert values == ["+50%"] * 4 + ["+42%"] + ["0%"] * 3
    assert any(HOSTILE in name for name in page.locator(".bar .name").all_inner_texts())
    parity, even, dot = (
        page.locator(f".bar .{mark}").first.evaluate("node => parseFloat(node.style.left)")
        for mark in ("parity", "even", "dot")
    )
    assert 1.5 ** ((even - parity) / (dot - parity)) == approx(1.25, rel=1e-2)


def test_all_of_it_is_on_the_first_screen_and_normal_behaviour_is_no_warning(page):
    box = page.locator("#decision").bounding_box()
    assert box["y"] + box["height"] < page.viewport_size["height"]
    assert lines(page, "sides")[1:4] == [
        ["Memory", "80.0 GiB", "120.0 GiB"],
        ["Power limit", "700 W", "700 W"],
        ["Price of a node", "20,000", "25,000"],
    ]
    assert (page.locator("#warnings, .doubt, img").count(), page.complaints) == (0, [])


def test_panels_share_a_scale_and_points_carry_their_names(page, report):
    first, second = charts(report)["grids"]
    assert first["cell_span"] == second["cell_span"]
    scales = page.eval_on_selector_all("#grids .chart", "all => all.map(c => c.data[0].zmax)")
    assert scales[0] == scales[1]
    assert {"prefill", HOSTILE} <= {
        t.strip() for t in page.locator("#sizes .textpoint").all_text_contents()
    }


def test_both_commands_decide_a_step_by_the_same_whole_range(analyze, tmp_path):
    """Half of it is no faster, and the rest may be 1.5 times as fast or as slow."""
    Path("step.csv").write_text("name,share\nprefill,50%\n")
    words = *bids(tmp_path), "--weights=step.csv", "--price=acme=100"
    for price, answer in (75, "bolt"), (130, "acme"):
        assert (
            f"money: {answer} for step" in analyze("compare", *words, f"--price=bolt={price}").out
        )
    words += ("--price=bolt=110",)
    analyze("report", *words)
    for text in Path("report.html").read_text(), analyze("compare", *words).out:
        assert "for the money: too close to call for step" in text
        assert "1.101 (0.778 to 1.234)" in text
        assert "50.0%" in text


def test_four_bids_are_ranked_on_the_first_screen_and_no_table_is_clipped(analyze, open_report):
    Path("train.csv").write_text("name,calls\nprefill,1\n")
    Path("serve.csv").write_text("op,calls\ncopy,1\n")
    words = ["--weights=train.csv=70%", "--weights=serve.csv=30%", "--years=5", "--energy-price=.2"]
    for number, name in enumerate(["northern-systems", "southern-systems", "east", HOSTILE]):
        machine = Machine(f"Acme G{number} 141GB HBM3e SXM", flops=50e12 * 1.2**number)
        rows = machine.measure(CASES, 3).assign(**LOADED, power_w=600, memory_bytes=80 << 30)
        words.append(f"--price={name}=30000")
        write(f"{number}.h5", rows, label=name)
    analyze("report", "0.h5", "1.h5", "2.h5", "3.h5", *words)
    page = open_report("report.html")
    assert page.inner_text(".verdict") == f"Most work for the money: {HOSTILE}"
    assert [line[1] for line in lines(page, "ranking")][1:3] == ["east", "southern-systems"]
    assert lines(page, "costs")[1] == ["east", "1 × 600 W", "0 W", "5,256", "30,000", "35,256"]
    box = page.locator("#costs").bounding_box()
    assert box["y"] + box["height"] < page.viewport_size["height"]
    clipped = "all => all.filter(node => node.scrollWidth > node.clientWidth).length"
    for width in 1280, 768:
        page.set_viewport_size({"width": width, "height": 720})
        assert (page.eval_on_selector_all("#decision .scroll", clipped), page.complaints) == (0, [])


def test_a_workload_that_a_bid_cannot_run_has_no_winner(analyze, tmp_path):
    Path("step.csv").write_text("name,calls\nprefill,1\n")
    files = next(bids(tmp_path)), write("b.h5", Machine().measure(CASES[1:]).assign(**LOADED))
    analyze("report", *files, "--weights=step.csv")
    assert "Fastest device: not shown for step" in Path("report.html").read_text()


def test_files_that_cannot_be_compared_get_a_report_but_no_score(analyze, refusal, tmp_path):
    files = next(bids(tmp_path)), write("other.h5", Machine().measure([matmul(8)]))
    analyze("report", *files)
    assert (
        "There is no verdict, since acme and other have no case" in Path("report.html").read_text()
    )
    assert "no case in common" in refusal("report", *files, "--price=acme=1", "--price=other=1")
