"""The estimate for a whole step, and its range."""

from pathlib import Path

import pytest
from pytest import approx

import step_trials
from synthetic import Machine, Noise, case, copy, matmul, write

HEAD = "op,name,calls,traced_s,stand_in,limited_by,overlapped_s,merge_error,traced_ranks,reason\n"
RING = case("all_reduce", 0, 8, settings={"member_count": 8, "name": "ring"}, bytes=8)
CASES = [matmul(4096, name="up"), matmul(8192, name="down"), copy(1 << 30, name="move"), RING]


@pytest.fixture
def step(as_json):
    """Every case takes 1 ms in a.h5. In b.h5 they have these ratios, or are not run."""

    def run(rows, ratios=(2, 2, 2), *words, files=("a.h5", "b.h5"), code=0):
        kept = [own for own, ratio in zip(CASES, ratios, strict=False) if ratio]
        timed = Machine(noise=Noise(row=1e-4)).measure(kept, 2).assign(timer="device", true_s=1e-3)
        write("a.h5", timed)
        write("b.h5", timed.assign(true_s=[1e-3 / ratio for ratio in ratios if ratio] * 2))
        Path("step.csv").write_text(HEAD + rows.replace(" ", "\n"))
        document = as_json("compare", *files, "--weights=step.csv", *words, code=code)
        (line,) = (line for line in document["summary"] if line["scope"] == "mix")
        ends = {end: line[f"step_ratio_{end}"] for end in ("low", "high")}
        return document | line | ends | {"said": " ".join(document["warnings"] + document["notes"])}

    return run


def test_a_case_keeps_its_traced_weight_and_takes_its_measured_ratio(step):
    found = step("matmul,up,1,1.2ms copy,move,1,0.8ms", (1, 1, 2), "--price=a=4", "--price=b=5")
    assert (found["step_ratio"], found["ratio"]) == approx((1 / (0.6 + 0.4 / 2),) * 2)
    for end in "", "_low", "_high":
        assert found[f"per_price_ratio{end}"] == approx(found[f"step_ratio{end}"] * 4 / 5)
    assert "missed the traced time" not in found["said"]


def test_a_busy_step_on_similar_machines_has_a_narrow_range(step):
    found = step("matmul,up,70,70ms copy,move,25,25ms idle,,,5ms,true", (1.02, 1, 1.42))
    assert found["low"] < found["step_ratio"] < found["kernel_ratio"] < found["high"]
    assert found["high"] / found["low"] < 1.06


def test_a_case_may_stray_only_towards_another_limit(step):
    """Products are at the low end of the ratios, and copies at the high end."""
    for row, sign in ("matmul,up", 1), ("copy,move", -1):
        found = step(f"{row},9,9ms", (1, 1, 2), "--drift=0")
        ends = found["low"] / found["step_ratio"], found["high"] / found["step_ratio"]
        assert ends[::sign] == approx((1, 2 ** (0.1 * sign)), abs=0.003)
    alone = step("matmul,up,9,9ms matmul,down,1,1ms", (1, 2), "--drift=0")  # with no large copy
    assert alone["high"] > 1.05 * alone["step_ratio"]


def test_the_order_of_the_files_does_not_change_the_answer(step):
    rows = "matmul,up,5,5ms copy,move,4,4ms other,,,1ms idle,,,1ms"
    forth, back = (step(rows, (4, 4, 1), files=f) for f in (("a.h5", "b.h5"), ("b.h5", "a.h5")))
    assert (forth["step_ratio"], forth["low"]) == approx((1 / back["step_ratio"], 1 / back["high"]))


def test_the_weights_hold_on_the_side_that_has_the_traces_proportions(step):
    found = step("matmul,up,9,6ms copy,move,1,2ms", (3, 3, 1))  # b takes half the traced times
    assert found["step_ratio"] == approx((9 + 1) / (3 + 1))


@pytest.mark.parametrize(
    ("limit", "ratios"),
    [("arithmetic", (1.4, 1.4, 1.4)), ("memory", (1.4, 0.3, 1.4)), ("", (1.4, 0, 0))],
)
def test_a_quarter_of_a_step_names_no_winner_whatever_limits_the_rest(step, limit, ratios):
    found = step(f"matmul,up,1,1ms other,,,3ms,,{limit}", ratios)
    assert found["ratio_low"] > 1.3
    assert found["low"] < 1 / (0.25 / 1.4 + 0.75 / min(1, *filter(None, ratios)))
    assert [line["wins"] for line in found["ranking"]] == [False, False]
    assert ("add op=copy bytes=1Gi" in found["said"]) == (not ratios[2])


def test_a_gap_is_estimated_by_what_limits_it(step):
    for limit, ratio in ("memory", 1.5), ("arithmetic", 1), ("", 1.5**0.5):
        found = step(f"matmul,up,1,1ms other,,,1ms,,{limit}", (1, 1, 1.5))
        assert found["step_ratio"] == approx(2 / (1 + 1 / ratio))


def test_a_gate_is_not_passed_by_a_part_of_a_step(step):
    gate = (1.4, 1.4, 1.4), "--fail-below=1.2"
    assert step("matmul,up,9,9ms", *gate)["verdict"] == "ok"
    assert step("matmul,up,1,1ms other,,,3ms", *gate, code=3)["verdict"] == "uncertain"


def test_a_case_that_nobody_ran_may_be_the_whole_step_if_its_time_is_not_known(as_json, step):
    step("matmul,up,1,1ms")
    Path("step.csv").write_text("op,name,calls\nmatmul,up,1000\nfft,,1\n")
    ranking = as_json("compare", "a.h5", "b.h5", "--weights=step.csv")["ranking"]
    assert not any(line["wins"] for line in ranking)


@pytest.mark.parametrize(
    "doubtful", ["copy,move,5,5ms,true", "copy,move,5,5ms,,,,0.1", "copy,move,15,5ms"]
)
def test_a_stand_in_a_merged_case_and_one_that_misses_its_time_widen_the_range(step, doubtful):
    sure, unsure = (
        step(f"matmul,up,6,6ms {row}", (1, 1, 1.5)) for row in ("copy,move,5,5ms", doubtful)
    )
    assert unsure["step_ratio"] == approx(sure["step_ratio"])
    assert unsure["high"] - unsure["low"] > 1.5 * (sure["high"] - sure["low"])


def test_only_a_case_that_matters_is_warned_of_for_missing_its_time(step):
    said = step("matmul,up,100,100ms matmul,down,9,0.1ms copy,move,6,10ms")["said"]
    assert "1 case with 9% of step missed the traced time by over 1.5 times on a" in said
    assert "copy move (0.600 times as long)" in said


def test_a_step_that_waits_for_its_host_is_told_so(step):
    traced, timed = (step(f"matmul,up,2,2ms idle,,,8ms,{flag}") for flag in ("true", "false"))
    assert (traced["step_ratio"], traced["kernel_ratio"]) == approx((1 / 0.9, 2))
    assert traced["low"] < 1 < timed["high"] < traced["high"] < 1.35
    assert "step waits for its host 80% of the time" in timed["said"]
    assert "--step-time" in traced["said"]
    assert "--step-time" not in timed["said"]


def test_the_wait_weighs_more_where_both_sides_are_faster_than_the_traced_machine(step):
    assert step("matmul,up,9,18ms idle,,,2ms", (1.2, 1, 1))["low"] < (9 + 2) / (7.5 + 2)


@pytest.mark.parametrize(
    ("row", "ratios", "speed"),
    [
        ("communication,,,4ms", (2, 2, 2), 8 / 6),
        ("all_reduce,ring,4,4ms,,network,,,8", (2, 2, 2), 8 / 6),
        ("all_reduce,ring,4,4ms,,network,,,8", (2, 2, 2, 4), 8 / 3),
        ("all_reduce,ring,4,4ms,,network,,,64", (2, 2, 2, 4), 8 / 6),
        ("communication,,,0,,,1ms", (2, 2, 2), 2),
        ("communication,,,0,,,3ms", (2, 2, 2), 4 / 3),
    ],
)
def test_communication_has_its_own_speed_and_may_come_out_of_hiding(step, row, ratios, speed):
    found = step(f"matmul,up,4,4ms {row}", ratios)
    assert found["step_ratio"] == approx(speed)
    assert found["mix_lacking"] == []


def test_the_range_holds_the_truth_of_made_up_steps():
    found = step_trials.rates(step_trials.WORLDS["some of each"], 20)
    assert (found["holds"], found["wrong"]) == (20, 0)
    assert found["winners"] > 5
