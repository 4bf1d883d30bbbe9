from pathlib import Path

import pytest
from pytest import approx

from synthetic import Machine, matmul, write

CASES = [matmul(1000, name="up"), matmul(2000, name="down"), matmul(2000, "f16")]


@pytest.fixture
def command():
    """In a.h5 the f32 cases take 1 ms and 8 ms; in b.h5, 0.5 ms and 8 ms."""
    rows = Machine(flops=2e12, launch_s=0).measure(CASES, 2)
    write("a.h5", rows)
    write("b.h5", rows.assign(true_s=rows["true_s"].mask(rows["m"] == 1000, 0.5e-3)))

    def with_weights(content):
        Path("mix.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return "compare", "a.h5", "b.h5", "--weights=mix.csv"

    return with_weights


@pytest.mark.parametrize(
    "content",
    [
        "name,weight\nup,24\ndown,1\n",
        "op,dtype,m,count\nmatmul,f32,1000,20\nmatmul,f32,2000,1\nmatmul,f32,1000,4\n",
        '\ufeffName ; Weight;\r\n\r\nUP; 24,0;\r\n;;\r\n"down";1;\r\n',
        "Our weights, by layer\n# from the profiler\nM\tDType\tCalls\tOwner\n1e3\tFP32\t24\tme\n"
        "2000.0\ttorch.float32\t1\tyou\n2_000\thalf\t0\t\n",
    ],
)
def test_a_mix_is_scored_by_its_total_time(as_json, command, content):
    (mix,) = (line for line in as_json(*command(content))["summary"] if line["scope"] == "mix")
    assert (mix["baseline_s"], mix["time_s"], mix["ratio"]) == approx((0.032, 0.020, 1.6))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("m,weight\n2000,1\n", "mix.csv:2: fits 2 cases, which differ in name, dtype"),
        ("name,weight\nup,1\nsideways,1\n", 'mix.csv:3: no such case: name is "sideways"'),
        ("name,dtyp,weight\nup,f16,1\n", 'did you mean "dtype"'),
        ("name,weight\nup,1,000\n", "more cells than the header"),
        ("name;weight\nup;1,000\n", 'the weight "1,000" is ambiguous'),
        ("name;weight\nup;1.200\n", 'the weight "1.200" is ambiguous'),
        ("name,weight\nup,-1\n", "not a number"),
        ("name,weight\nup,\n", "not a number"),
        ("name,weight\n,25\n", "names no case"),
        ("name,weight,count\nup,1,2\n", "repeats an earlier column"),
        ("name,weight\n", "no row has a weight"),
        ("name,share\nup,1\n", 'no header with a "weight" column'),
        ("name,weight\nup,1\n".encode("utf-16"), "save it as CSV UTF-8"),
    ],
)
def test_an_unclear_mix_is_refused_with_its_line(refusal, command, content, words):
    assert words in refusal(*command(content))


def test_a_side_that_lacks_a_weighted_case_gets_no_score(as_json, command):
    arguments = command("name,weight\nup,24\ndown,1\n")
    write("b.h5", Machine().measure(CASES[:1], 2))
    document = as_json(*arguments)
    assert "mix" not in [line["scope"] for line in document["summary"]]
    assert any("the mix has no score" in warning for warning in document["warnings"])


def test_a_size_that_may_count_in_1000s_or_1024s_is_refused(command, analyze):
    assert "two ways" in analyze(*command(b"m,weight\n2k,1\n"), code=2).err


def test_each_of_several_mixes_gets_its_own_score(as_json, command):
    Path("up.csv").write_text("name,calls\nup,1\n")
    summary = as_json(*command("name,weight\nup,24\ndown,1\n"), "--weights=up.csv")["summary"]
    scores = {line["workload"]: line["ratio"] for line in summary if line["scope"] == "mix"}
    assert scores == approx({"mix": 1.6, "up": 2})
