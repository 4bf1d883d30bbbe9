from pathlib import Path

import h5py
import pytest
from numpy.lib.recfunctions import drop_fields
from pytest import approx

import harness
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
        ("m,calls\n7,1\n1000,1\n8,5\n9,6\n", "nor for line 4 (weight 5), line 5 (weight 6)"),
        ("op,m,calls\nmatmull,1000,1\n", 'did you mean "matmul"'),
        ("op,n,calls\nfft,8,1\n", "none of its cases, such as fft n=8"),
        ("name,weight\nup,40%\n", 'go in a column "share"'),
        ("name,share\nup,40\n", "a share such as 40% or 0.4"),
        ("name,share\nup,70%\ndown,0.6\n", "add up to 130%"),
        ("1000,24\nm,weight\n2000,1\n", "mix.csv:1: this looks like data"),
        ("name,weight\n", "no row has a weight"),
        ("name,owner\nup,1\n", 'no header with a "weight" column'),
        ("name,weight\nup,1\n".encode("utf-16"), "save it as CSV UTF-8"),
    ],
)
def test_an_unclear_mix_is_refused_with_its_line(refusal, command, content, words):
    assert words in refusal(*command(content))


def mix_of(document):
    return next((line for line in document["summary"] if line["scope"] == "mix"), None)


def test_a_side_that_lacks_weighted_cases_gets_no_score_and_all_are_listed(
    as_json, analyze, command
):
    arguments = command("name,dtype,weight\nup,,24\ndown,,1\n,f16,7\n")
    write("b.h5", Machine().measure(CASES, 2).assign(status=["ok", "oom", "wrong"] * 2))
    document = as_json(*arguments)
    assert mix_of(document) is None
    assert any("the mix has no score" in warning for warning in document["warnings"])
    lacking = [(c["label"], c["status"], c["calls"]) for c in document["mix_lacking"]]
    assert lacking == [("b", "wrong", 7), ("b", "oom", 1)]
    assert "matmul f32 down        oom     1" in analyze(*arguments).out


def test_what_no_side_ran_is_left_out_in_plain_sight_and_passes_no_gate(as_json, command):
    arguments = command("op,m,heads,calls\nmatmul,1000,,3\nattention,,8,5\n")
    document = as_json(*arguments, "--fail-below=0.5", code=3)
    assert mix_of(document)["ratio"] == approx(2)
    assert document["warnings"] == [
        "the score for mix leaves out what no side measured, 1 case: attention heads=8 (5 calls)"
    ]


@pytest.mark.parametrize(
    "content",
    [
        "op,name,calls,traced_s\nmatmul,up,24,0.024\nmatmul,down,1,8ms\nother,add,9,0.032\n",
        "op;name;traced_s\nmatmul;up;2,4E-02\nmatmul;down;0,008\nfft;gone;0,032\n",
        "name,share\nup,37.5%\ndown,0.125\n",
        "dtype,name,share\n,up,37.5%\n,down,12.5%\n,Total,50%\n",
        "Name,Time share (%)\nup,37.5\ndown,12.5\nsideways,20\n",
    ],
)
def test_shares_may_be_given_in_many_ways(as_json, command, content):
    mix = mix_of(as_json(*command(content)))
    assert (mix["ratio"], mix["covered_share"], mix["gap_share"]) == approx((1.6, 0.5, 0.5))


MATMUL, CONV = ["op=matmul"], ["op=conv2d", "in_channels=2", "out_channels=2"]
SHAPES = [  # a file, the words that run it, and the calls of each case in the order of the plan
    (
        'm,n,k,calls\n"1,536",4,2,"1,536"\n# 8,4,2,9\nSmall\n8,4,2,1\nTotal,,,1537\n',
        MATMUL,
        [1536, 1],
    ),
    (
        "Layers\n\n;M;N;K;Calls\n0;1 024;4;2,0;0,5\n\ufeff;m;n;k;calls\n1;8;4;2;3\n",
        MATMUL,
        [0.5, 3],
    ),
    ("# m|n|k|weight\n3|4|5|7\n", MATMUL, [7]),
    ("name,m,n,k,calls\nq,3,4,4,32\nout,3,4,4,32\nmlp,3,8,4,32\n", MATMUL, [64, 32]),
    (
        "M,N,K,A Transpose,num_batches,calls\n3,4,5,N,,1\n3,4,5,T,,2\n3,4,5,N,6,4\n",
        MATMUL,
        [1, 2, 4],
    ),
    ("m,n,k,a_type,b_type,d_type,calls\n3,4,5,double,f64,f32,3\n", MATMUL, [3]),
    ("size,k,calls\n4,,1\n4,8,2\n16..32/x2,,4\n", MATMUL, [1, 2, 4, 4]),
    (
        "m,n,k,transA,calls\n3,4,5,T,1\n4,3,5,N,2\n3,4,5,N,4\n",
        [*MATMUL, "column_major=true"],
        [1, 2, 4],
    ),
    ("op,m,n,k,calls\naten::mm,3,4,5,2\n", MATMUL, [2]),
    ("op,m,n,k,elements,calls\nmatmul,3,4,5,,2\nfft,,4,,64,3\nother,,,,,9\n", [], [2, 3]),
    (
        "S,K,k,B,calls\n9,3,1,x,2\n9,1,3,y,5\n",
        [*CONV, "columns.S=size", "columns.K=kernel_h", "columns.k=kernel_w", "columns.B=ignore"],
        [2, 5],
    ),
    ("size,kernel,stride,calls\n9,3,,1\n9,3,2,6\n", CONV, [1, 6]),
    ("rows,n,k,calls\n3,4,5,1\n4,3,5,8\n", ["sweep.yaml"], [1, 8]),
]


@pytest.mark.full
@pytest.mark.parametrize(("content", "words", "calls"), SHAPES)
def test_what_ksweep_ran_as_shapes_serves_as_weights(as_json, content, words, calls):
    Path("mix.csv").write_text(content)
    Path("sweep.yaml").write_text(
        "defaults: {columns: {rows: m}}\nsweeps: [{op: matmul, shapes: mix.csv, column_major: yes}]"
    )
    sweep = [*words, "backend=cpu", *["shapes=mix.csv"] * ("sweep.yaml" not in words)]
    harness.ksweep("run", *sweep, *harness.QUICK, "-o", "a.h5")
    time_s = harness.read("a.h5").set_index("problem_id")["time_s"]
    planned = [case["problem_id"] for case in harness.as_json("plan", *sweep)]
    document = as_json("compare", "a.h5", "a.h5", "--weights=mix.csv")
    assert mix_of(document)["baseline_s"] == approx(time_s[planned].dot(calls), rel=1e-9)
    Path("mix.csv").write_text(content + "\n")  # so that the results do not know its hash
    assert mix_of(as_json("compare", "a.h5", "a.h5", "--weights=mix.csv")) == mix_of(document)


@pytest.fixture(params=["recorded", "old"])
def run_shapes(request):
    """Runs w.csv into a.h5. An old file has only the command to say how it was read."""

    def run(content, *words):
        Path("w.csv").write_text(content)
        harness.ksweep("run", "shapes=w.csv", "backend=cpu", *words, *harness.QUICK, "-o", "a.h5")
        if request.param == "old":
            with h5py.File("a.h5", "r+") as file:
                file.pop("workloads", None)
                runs = drop_fields(file.pop("runs")[:], ["method", "assignments"], usemask=False)
                file["runs"] = runs
        return harness.read("a.h5")

    return run


def test_a_row_that_only_left_out_is_not_credited_to_another_op(as_json, run_shapes):
    run_shapes(
        "op,m,n,k,calls,traced_s\nmatmul,4,8,4,1,0.2\nfft,,8,,1,0.8\n", "--only", "op=matmul"
    )
    document = as_json("compare", "a.h5", "a.h5", "--weights=w.csv", "--fail-below=0.5", code=3)
    assert mix_of(document)["covered_share"] == approx(0.2)
    assert {line["share"] for line in document["mix_lacking"]} == {0.8}


def test_a_column_major_file_is_known_by_its_hash_or_its_name(as_json, refusal, run_shapes):
    rows = run_shapes("m,n,k,calls\n3,400,50,1\n400,3,50,0\n", "op=matmul", "column_major=true")
    Path("w.csv").rename("renamed.csv")
    for name in "w.csv", "other.csv":
        Path(name).write_text("m,n,k,calls\n3,400,50,1\n")
    for name in "renamed.csv", "w.csv":
        mix = mix_of(as_json("compare", "a.h5", "a.h5", "--weights", name))
        assert mix["baseline_s"] == approx(rows.set_index("m")["time_s"][400], rel=1e-9)
    assert "add a column column_major" in refusal("compare", "a.h5", "a.h5", "--weights=other.csv")


def test_a_problem_that_ran_in_two_regimes_has_the_weight_of_each_row(as_json):
    content = "op,size,calls,regime\nmatmul,8,1,cache=hot\nmatmul,8,1000,timer=device\n"
    Path("w.csv").write_text(content)
    harness.ksweep("run", "shapes=w.csv", "backend=cpu", *harness.QUICK, "-o", "a.h5")
    time_s = harness.read("a.h5").set_index("timer")["time_s"]
    for text in content, content + "\n":  # the results know the first by its hash
        Path("w.csv").write_text(text)
        mix = mix_of(as_json("compare", "a.h5", "a.h5", "--weights=w.csv"))
        assert mix["baseline_s"] == approx(time_s["sync"] + 1000 * time_s["device"], rel=1e-9)
    Path("w.csv").unlink()
    assert mix_of(as_json("compare", "a.h5", "a.h5", "--weights=w")) == mix


def test_a_size_that_may_count_in_1000s_or_1024s_is_refused(command, analyze):
    assert "two ways" in analyze(*command(b"m,weight\n2k,1\n"), code=2).err


def test_each_of_several_mixes_gets_its_own_score(as_json, command):
    Path("up.csv").write_text("name,calls\nup,1\n")
    summary = as_json(*command("name,weight\nup,24\ndown,1\n"), "--weights=up.csv")["summary"]
    scores = {line["workload"]: line["ratio"] for line in summary if line["scope"] == "mix"}
    assert scores == approx({"mix": 1.6, "up": 2})
