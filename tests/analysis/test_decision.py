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


def test_plain_sentences_say_who_is_faster_at_what_and_what_to_buy(page):
    headline = "Most work for the money: acme for training"
    assert page.inner_text(".verdict") == headline
    assert page.locator("#sentences li").all_inner_texts() == [
        "On training, bolt is about as fast as acme, and does 20% less work for the money and 17% "
        "less work per watt.",
        "Over all 7 cases, bolt is 42% faster than acme: 50% faster where memory speed is the "
        "limit, about as fast where arithmetic is the limit.",
        "bolt costs 25% more a device, and does 13% more work for the money and 18% more work per "
        "watt.",
    ]


def test_the_chart_is_sorted_and_its_break_even_line_lies_at_the_price(page):
    values = page.locator(".bar:not(.axis) .value").all_inner_texts()
    assert values == ["+50%"] * 3 + ["+42%"] + ["0%"] * 2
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


def test_a_difference_within_the_interval_is_too_close_to_call(analyze, tmp_path):
    analyze("report", *bids(tmp_path), "--price=acme=100", "--price=bolt=141")
    assert "for the money: too close to call" in Path("report.html").read_text()


def test_a_dearer_bid_is_said_to_pay_only_where_it_does(analyze, tmp_path):
    analyze("report", *bids(tmp_path), "--price=acme=100", "--price=bolt=143")
    assert "better buy only where memory speed is the limit." in Path("report.html").read_text()


@pytest.mark.parametrize(
    ("price", "answer"), [(90, "bolt"), (110, "too close to call"), (130, "acme")]
)
def test_a_step_is_decided_by_its_whole_range(analyze, tmp_path, price, answer):
    Path("step.csv").write_text("name,share\nprefill,50%\n")
    flags = "--weights=step.csv", "--price=acme=100", f"--price=bolt={price}"
    analyze("report", *bids(tmp_path), *flags)
    page = Path("report.html").read_text()
    assert f"for the money: {answer} for step" in page
    assert "in the 50% of the time that was measured" in page
    assert "The whole step should be between the same and 20% faster" in page


def test_a_workload_that_a_bid_cannot_run_has_no_winner(analyze, tmp_path):
    Path("step.csv").write_text("name,calls\nprefill,1\n")
    files = next(bids(tmp_path)), write("b.h5", Machine().measure(CASES[1:]).assign(**LOADED))
    analyze("report", *files, "--weights=step.csv")
    assert "Fastest device: not shown for step" in Path("report.html").read_text()


def test_the_headline_names_a_bid_that_has_no_score(analyze, tmp_path):
    Path("step.csv").write_text("name,calls\nprefill,1\n")
    third = write("cut.h5", Machine("cut").measure(CASES[1:]).assign(**LOADED))
    prices = "--price=acme=1", "--price=bolt=2", "--price=cut=1"
    analyze("report", *bids(tmp_path), third, "--weights=step.csv", *prices)
    assert "money: acme (no score for cut) for step" in Path("report.html").read_text()


def test_files_that_cannot_be_compared_get_a_report_but_no_score(analyze, refusal, tmp_path):
    files = next(bids(tmp_path)), write("other.h5", Machine().measure([matmul(8)]))
    analyze("report", *files)
    assert (
        "There is no verdict, since acme and other have no case" in Path("report.html").read_text()
    )
    assert "no case in common" in refusal("report", *files, "--price=acme=1", "--price=other=1")
