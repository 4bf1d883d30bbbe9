"""Bad sweeps exit 2 with one line: the place, the cause and the way out."""

import pytest

import harness
import hostile


@pytest.mark.parametrize(
    ("sweep", "line", "cause"),
    [
        (
            "op: matmul\nsize: 8\ntransa: true",
            3,
            'matmul has no parameter "transa"; did you mean "trans_a"?',
        ),
        ("size: 8\nop: matmull", 2, 'did you mean "matmul"?'),
        ("op: fft\nn: 8\nimpl: [fftw, ftfw]", 3, 'no implementation "ftfw"; did you mean "fftw"?'),
        ("op: fft\nn: 8\nimpl: openblas", 3, 'fft has no implementation "openblas"'),
        ("op: fft\nn: 8\nbackend: cdua", 3, 'did you mean "cuda"?'),
        ("op: fft\nn: 8\ndtype: f33", 3, 'did you mean "f32"?'),
        ("op: fft\nn: 8\ncache: clod", 3, 'did you mean "cold"?'),
        ("op: fft\nn: 8\nprecision: fp16", 3, 'goes under "dtype"'),
        ("op: fft\nn: 8\nimpl: fftw\nopt:\n  plna: measure", 5, 'did you mean "plan"?'),
        ("op: fft\nn: 8\nimpl: fftw\nopt:\n  plan: mesure", 5, 'did you mean "measure"?'),
        ("op: fft\nn: 8\nexclude:\n  - {bacth: 1}", 4, 'did you mean "batch"?'),
        ("op: fft\nn: 8\nexclude: {kind: r2r}", 3, 'there is no kind "r2r"'),
        ("op: fft\nn: 8\nexclude: [{}]", 3, "every case"),
        ("op: fft\nn: 8\nexclude: {n: 8}", 1, "no case is left"),
        ("op: fft\nn:\n  - 8\n  - eight", 4, 'n: "eight" is not a whole number'),
        ("op: fft\nn:", 2, "a value is missing"),
        ("op: fft\nn: []", 2, "the list is empty"),
        ("op: fft\nn: {a: 1}", 2, "no mapping"),
        ("op: fft\nn: 0", 2, "the least is 1"),
        ("op: fft\nn: 4,096", 2, "thousands"),
        ("op: fft\nn: 64K", 2, "write 64Ki"),
        ("op: fft\nn: 64..8", 2, "as 8..64"),
        ("op: fft\nn: 1...8", 2, "two dots"),
        ("op: fft\nn: 1..8/0", 2, "a step above 0"),
        ("op: fft\nn: 1..8/x1", 2, "a factor above 1"),
        ("op: wait\nus: 0..8/x2", 2, "a start above 0"),
        ("op: wait\nus: 1\nprecision: 1%..5%", 3, "needs a step"),
        ("op: matmul\nsize: 0", 1, "size=0 makes k 0, which is too small"),
        ("- {op: fft, n: 8}\n- {op: matmul, m: 1, n: 1}", 2, 'needs a value for "k"'),
        ("- {op: fft, n: 8}\n- {n: 8}", 2, "no op is named"),
        ("op: fft\nn: 8\nn: 16", 3, 'duplicate key "n"; the first is on line 2'),
        ("op: wait\nus: 1\nenv: {A: 1}\nenv.A: 2", 4, 'duplicate key "env.A"'),
        ("op: wait\nus: 1\nenv: {A=B: 1}", 3, "cannot be an environment variable"),
        ("op: all_reduce\nbytes: 8\nenv: {A: 1}", 3, "a collective takes no env.A"),
        ("op: fft\nshapes:\n  - {n: 8, bach: 2}", 3, 'did you mean "batch"?'),
        ("op: fft\nshapes:\n  - {n: 8, op: fft}", 3, "belongs to the entry"),
        ("op: fft\nshapes: absent.csv", 2, "absent.csv: No such file"),
        ("defaults:\n  hidden: 8\nsweeps: {op: fft, n: 8}", 2, 'no parameter "hidden"'),
        ("default: {}\nsweeps: {op: fft, n: 8}", 1, 'did you mean "defaults"?'),
        ("sweep:\n  - {op: fft, n: 8}", 1, 'did you mean "sweeps"?'),
        ("op: fft\nn: 8\nshow: {by: imlp}", 3, 'did you mean "impl"?'),
        ("sweeps: []", 1, "no entries"),
        ("op:fft", 1, "a space after each colon"),
        ("sweeps:\n\t- op: fft", 2, "indent with spaces"),
        ("op: fft\nn:\u00a08\nbatch: 2", 3, "no-break spaces"),
        ("op: fft\nn: 8\nshow: {by: elements}", 3, "choose from"),
        ("op: fft\nn: [8\nbatch: 2", 3, "from line 2"),
        ("op: fft\nn: *sizes", 2, "&sizes"),
        ("{op: fft, n: 8}\n---\n{op: fft, n: 9}", 3, "a second YAML document"),
        (b"op: fft\nname: caf\xe9", 2, "UTF-8"),
    ],
)
def test_a_bad_file_is_refused_with_line_and_cause(plan, sweep, line, cause):
    message = plan.refusal(sweep=sweep)
    assert f"sweep.yaml:{line}: " in message
    assert cause in message


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("n=8", "no op is named"),
        ("op=zgemm size=8", "write op=matmul dtype=f64 complex=true"),
        ("op=cublasSgemm_v2", "write op=matmul dtype=f32"),
        ("op=PCHEEVD", "write op=eigh dtype=f32 complex=true"),
        ("op=mkl_sparse_d_mv", "op=spmv dtype=f64"),
        ("op=dpotrf_", "the nearest is op=solve dtype=f64"),
        ("op=HPL", "write op=solve dtype=f64"),
        ("op=stream", "write op=triad"),
        ("op=matmul dtype=c128", "dtype=f64, the type of each part, and complex=true"),
        ("op=matmul dtype=torch.complex64", "dtype=f32, the type of each part, and complex=true"),
        ("op=fft n=8 n=16", 'duplicate key "n"'),
        ("op=fft n=8,", "a value is missing"),
        ("op=fft,wait n=8 us=1 hiden=2", 'none of fft or wait has a parameter "hiden"'),
        ("op=wait us=1 impl=plain opt.tile=8", 'has an option "tile"'),
        ("op=wait us=1 impl=tiled opt.tile=2Ki", "the most is 1024"),
        ("op=fft n=8 --only=bacth=1", 'did you mean "batch"?'),
        ("op=fft n=8 --only=impl=ftfw", 'did you mean "fftw"?'),
        ("op=fft n=1..11 --max-cases=10", "11 cases, and the limit is 10"),
    ],
)
def test_a_bad_command_line_is_refused_with_its_cause(plan, words, cause):
    assert cause in plan.refusal(*words.split(), harness.plugin("tunable"))


def test_a_shapes_file_in_place_of_a_sweep_gets_the_right_command(plan):
    plan.write("gemm.csv", "m,n,k\n1,2,3\n")
    assert "shapes=gemm.csv" in plan.refusal("gemm.csv")


def test_a_sweep_may_reach_its_limit(plan):
    assert len(plan.cases("op=fft", "n=1..10", "--max-cases=10")) == 10


@pytest.mark.parametrize("name", hostile.SWEEPS)
def test_a_hostile_size_is_refused_by_name(plan, name):
    sweep, shapes, cause = hostile.SWEEPS[name]()
    plan.write("shapes.csv", shapes)
    assert cause in plan.refusal(sweep=sweep)
    for path in plan.folder.iterdir():  # pytest keeps its folders, and these files are large
        path.unlink()
