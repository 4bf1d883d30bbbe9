"""Shares, the cost over a machine's life, the ranking, and like against like."""

import re
import shutil
from pathlib import Path

import pytest
from pytest import approx

from synthetic import Machine, Noise, copy, doctor, matmul, write

CASES = [matmul(8192, name="train"), copy(1 << 30, name="serve")]
# The speed at each case, and the power.
BIDS = {"a": (1, 1, [700, 400]), "b": (2, 1, [900, 500]), "c": (1, 4, [600, 300])}
PRICES = ["--price=a=100000", "--price=b=120000", "--price=c=110000"]
LIFE = ["--years=5", "--energy-price=0.2", "--pue=1.5", *(f"--node-power={n}=1000W" for n in BIDS)]


def measure(flops=1, memory=1, **columns):
    machine = Machine(flops=5e13 * flops, bytes_s=2e12 * memory, launch_s=0, noise=Noise(row=1e-5))
    return machine.measure(CASES, 2).assign(load="sustained", **columns)


@pytest.fixture
def command():
    for name, (flops, memory, power_w) in BIDS.items():
        write(f"{name}.h5", measure(flops, memory, power_w=power_w * 2, power_limit_w=1000))
    for name in "train", "serve":
        Path(f"{name}.csv").write_text(f"name,calls\n{name},1\n")

    def words(share=0.7):
        weights = f"--weights=train.csv={share}", f"--weights=serve.csv={1 - share:.0%}"
        return (
            "compare",
            "a.h5",
            "b.h5",
            "c.h5",
            *weights,
            *(f"--devices-per-node={n}=8" for n in BIDS),
        )

    return words


def awarded(document):
    return {line["label"]: line for line in document["ranking"] if line["scope"] == "award"}


def test_a_share_is_of_the_baselines_time(as_json, command):
    lines = [line for line in as_json(*command(), *PRICES)["summary"] if line["scope"] == "award"]
    assert [line["ratio"] for line in lines] == approx([1 / 0.65, 1 / 0.775], 1e-4)
    assert lines[0]["per_price_ratio"] == approx(1 / 0.65 / 1.2, 1e-4)


def test_the_cost_has_the_energy_of_the_time_that_each_bid_spends_on_each_workload(
    as_json, analyze, command
):
    document = as_json(*command(), *PRICES, *LIFE)
    power_w = {"a": 0.7 * 700 + 0.3 * 400, "b": (0.35 * 900 + 0.3 * 500) / 0.65}
    energy = {name: (8 * own + 1000) * 5 * 8.76 * 1.5 * 0.2 for name, own in power_w.items()}
    a, b = (awarded(document)[name] for name in "ab")
    assert (a["cost"], b["cost"]) == approx((100000 + energy["a"], 120000 + energy["b"]), 1e-4)
    assert b["per_price_ratio"] == approx(b["ratio"] * a["cost"] / b["cost"])
    assert document["summary"][0]["per_price_ratio_low"] == approx(b["per_price_ratio_low"])
    assert "8 × 610 W 1,000 W 77,263 100,000 177,263" in " ".join(
        analyze(*command(), *PRICES, *LIFE).out.split()
    )


@pytest.mark.full
def test_what_is_said_to_overturn_the_lead_does(as_json, analyze, command):
    def leader(*words, share=0.7):
        return next(iter(awarded(as_json(*command(share), *PRICES, *LIFE, *words))))

    lines = awarded(as_json(*command(), *PRICES, *LIFE))
    assert [(name, line["wins"]) for name, line in lines.items()][:2] == [("b", True), ("c", False)]
    for name in "bc":
        prices = (lines[name]["even_price"] * factor for factor in (0.999, 1.001))
        assert [leader(f"--price={name}={price}") == name for price in prices] == [True, False]
    assert (lines["c"]["even_workload"], share := lines["c"]["even_share"]) == ("train", 0.67)
    assert (leader(share=share), leader(share=share + 0.01)) == ("c", "b")
    assert "the share of train falls from 70% to 67%, which puts c first" in " ".join(
        analyze(*command(), *PRICES, *LIFE).out.split()
    )


def test_power_that_was_not_measured_may_overturn_a_lead(as_json, command):
    write("c.h5", measure(1, 4, power_limit_w=1000))
    document = as_json(*command(), *PRICES, *LIFE)
    assert awarded(document)["c"]["power_w"] == 1000
    assert not awarded(document)["b"]["wins"]
    assert "the power of c is not measured" in " ".join(document["warnings"])


def test_a_step_that_ran_in_bursts_takes_its_power_from_sustained_rows(as_json):
    """The large product has a sustained twin. The small one is like it, and the copy is not."""
    rows = Machine(launch_s=0).measure([*CASES, matmul(2048)]).assign(power_limit_w=1000)
    write("a.h5", rows, rows[:1].assign(load="sustained", power_w=600))
    Path("step.csv").write_text(
        "op,m,calls,share,regime\nmatmul,8192,1,40%,cache=hot\nmatmul,2048,1,20%,\ncopy,,1,10%,\n"
        "idle,,0,30%,\nmatmul,8192,0,0,load=sustained\n"
    )
    shutil.copy("a.h5", "b.h5")
    words = "--weights=step.csv", *PRICES[:2], *LIFE[:2]
    line = as_json("compare", "a.h5", "b.h5", *words)["ranking"][0]
    assert [line[f"power_w{end}"] for end in ("", "_low", "_high")] == approx(
        [0.7 * 600 + 0.3 * 200, 240 + 0.2 * 480 + 0.1 * 300 + 30, 240 + 0.2 * 720 + 100 + 90]
    )


def test_the_answer_says_what_it_does_not_rest_on(analyze, command):
    def said(*words):
        done = analyze(*words)
        return " ".join((done.out + done.err).split())

    write("c.h5", measure(9, 9).query("op == 'copy'"))
    assert "device: c, in the 1 of 2 cases that every side has." in said(*command()[:4])
    assert "device: b (no score for c)." in said(*command())
    text = said("compare", "c.h5", "a.h5", "b.h5", "--weights=train.csv")
    assert "since c has no time for 1 case: matmul f32 train (1 calls); name a complete" in text
    doctor("b.h5", lambda rows: rows["time_s"].__imul__(0.5))
    assert "Do not decide on these figures" in said(*command())


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--weights=train.csv"], "each workload once with a share"),
        (["--weights=more.csv=20%"], "add up to 120%"),
        (["--years=5", *PRICES], "needs --years, --energy-price and --price"),
        ([*LIFE, *PRICES, "--pue=0.3"], "at least 1"),
        ([*LIFE[:-1], *PRICES], "without --node-power for c"),
        ([*LIFE, *PRICES], "needs the power of c"),
    ],
)
def test_unclear_terms_are_refused(refusal, command, words, cause):
    write("c.h5", measure())
    assert cause in refusal(*command(), *words)


def test_a_contract_keeps_the_cases_that_carry_its_workloads(analyze):
    write("a.h5", Machine(launch_s=0).measure([*CASES, *map(matmul, (64, 2048, 4096))], 3))
    Path("one.csv").write_text(
        "op,m,share\nmatmul,8192,60%\nmatmul,4096,28%\nmatmul,64,2%\nfft,,9%"
    )
    Path("two.csv").write_text("name,calls\nserve,1\n")
    done = analyze("contract", "a.h5", "--count=1", "--weights=one.csv", "--weights=two.csv=40%")
    assert "3 limits for each of 1 device; 2 cases with 88% of one.csv; 1 case with" in done.out
    assert "no time for: fft (9.0% of the time)" in done.err
    assert re.findall(r"\bm=(\d+)", Path("contract.yaml").read_text()) == ["8192", "4096"]
    assert "PASS" in analyze("accept", "contract.yaml", "a.h5").out


def test_the_ratio_on_equal_software_stands_beside_that_on_each_ones_best(as_json, analyze):
    """a's own kernels are 1.5 times as fast as PyTorch, in which b is 1.2 times as fast as a."""
    portable = {"backend": "torch", "impl": "torch"}
    write("a.h5", measure(1.5, 1.5), measure(**portable))
    write("b.h5", measure(1.2, 1.2, **portable))
    Path("step.csv").write_text("name,calls\ntrain,1\n")
    words = "a.h5", "b.h5", "--weights=step.csv"
    for line in as_json("compare", *words)["summary"]:
        assert (line["ratio"], line["equal_software_ratio"]) == approx((0.8, 1.2), 1e-4)
    analyze("report", *words)
    for text in analyze("compare", *words).out, Path("report.html").read_text():
        assert "Fastest device: a (on equal software: b) for step" in text
        assert "1.200 (1.167 to 1.234)" in text
    write("a.h5", measure(1.5, 1.5))
    done = analyze("compare", *words)
    assert "a (on equal software: not measured)" in done.out
    assert "run backend=torch as well" in " ".join(done.err.split())
