"""A shapes file as people save it gives the clean file's cases, or a message naming the cause."""

import json

import pytest

import harness

CLEAN = "name,m,n,k,trans_a,dtype\nqkv,1000,4096,35,true,f16\nup,2,17,129,false,bf16\n"
HEADER, FIRST, SECOND = CLEAN.splitlines()
CASES = [
    ("qkv", "m=1000 n=4096 k=35 trans_a=true", "f16"),
    ("up", "m=2 n=17 k=129", "bf16"),
]
SHAPES = ("op=matmul", "shapes=shapes.csv")


def each_line(template):
    return "".join(template.format(line) + "\n" for line in CLEAN.splitlines())


def with_column(title):
    return f"{HEADER},{title}\n{FIRST},1\n{SECOND},1\n"


def read(plan, text):
    plan.write("shapes.csv", text)
    return [(case["name"], case["problem"], case["dtype"]) for case in plan.cases(*SHAPES)]


SAME = {
    "clean": CLEAN,
    "no last line end": CLEAN.rstrip(),
    "header spelling": CLEAN.replace(HEADER, "Name, M, N ,K,TransA,DType"),
    "header words": CLEAN.replace("trans_a", "Trans A"),
    "other tools' words": CLEAN.replace("trans_a", "A Transpose").replace("dtype", "Data Type"),
    "weights": with_column("calls"),
    "an empty column": each_line("{},").replace("dtype,", "dtype,bacth"),
    "column order": "dtype,k,trans_a,n,m,name\nf16,35,true,4096,1000,qkv\nbf16,129,false,17,2,up",
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "trailing separators": each_line("{},,"),
    "leading empty column": each_line(",{}"),
    "index column": f",{HEADER}\n0,{FIRST}\n1,{SECOND}\n",
    "blank rows": each_line("\n,,,,,\n  \n{}"),
    "titles": "sep=,\nLlama shapes, March 2026\nSize\n\n" + CLEAN,
    "comments": '\ufeff# name,k,n,m,trans_a,dtype,batch\n# a 5" note\n' + CLEAN + "# end\n",
    "header as a comment": "# " + CLEAN,
    "joined files": f"{HEADER}\n{FIRST}\n\ufeff{HEADER}\n{SECOND}\n",
    "quotes": each_line('"{}"').replace(",", '", "'),
    "no-break spaces": CLEAN.replace(",", "\u00a0,\u00a0"),
    "floats": CLEAN.replace("4096", "4096.0").replace("1000", "1e3"),
    "thousands": CLEAN.replace("4096", '"4,096"').replace("1000", "1\u202f000.00"),
    "decimal commas": CLEAN.replace(",", ";").replace("4096", "4096,00"),
    "flags": CLEAN.replace("true", "T").replace("false", "0"),
    "empty cell": CLEAN.replace("false", ""),
    "types": CLEAN.replace("bf16", "torch.bfloat16").replace(",f16", ",FP16"),
    "op column": f"op,{HEADER}\naten::mm,{FIRST}\nother,add\nmatmul,{SECOND}\n",
}


@pytest.mark.parametrize("kind", SAME)
def test_a_file_as_people_save_it_gives_the_clean_cases(plan, kind):
    assert read(plan, SAME[kind]) == CASES
    assert "ignoring" not in plan.warnings


def test_unrelated_columns_get_one_warning(plan):
    text = f'No.,{HEADER},Time (ms),comments\n1,{FIRST},0.5,"two\nlines"\n2,{SECOND}\n'
    assert read(plan, text) == CASES
    assert plan.warnings.count("ignoring") == 1
    assert 'shapes.csv:1: ignoring columns "No.", "Time (ms)", "comments"' in plan.warnings


@pytest.mark.parametrize(
    "row", ["Total,1002,4113,164,,", "Attention layers,,,,,", "Source: a profiler", "#" + FIRST]
)
def test_a_row_that_is_no_shape_gets_a_warning(plan, row):
    assert read(plan, f"{HEADER}\n{FIRST}\n{row}\n{SECOND}\n") == CASES
    assert "shapes.csv:3: ignoring this row" in plan.warnings


@pytest.mark.parametrize(
    ("title", "meant"),
    [
        ("bacth", "batch"),
        ("Batch Size", "batch"),
        ("minibatches", "batch"),
        ("B", "batch"),
        ("tarns_b", "trans_b"),
        ("rhs is transposed", "trans_b"),
    ],
)
def test_a_column_like_a_misspelt_parameter_is_refused(plan, title, meant):
    plan.write("shapes.csv", with_column(title))
    assert f'column "{title}" is unknown; did you mean "{meant}"?' in plan.refusal(*SHAPES)


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("", 1, "no header"),
        (f"{FIRST}\n{SECOND}\n", 1, "no header"),
        (CLEAN.replace(",", " "), 1, "commas, semicolons or tabs"),
        ("GEMMs\nRows; Cols\n\n4; 8\n", 2, "all unknown (Rows, Cols); name them with columns."),
        (HEADER, 1, "no rows"),
        ("m,n,depth\n1,2,3\n", 1, '"depth" is unknown, and its values may be those of k or batch'),
        ("m,n,k,a_type,b_type\n1,2,3,f16,int4\n", 2, "a case's inputs have one type"),
        ("m,n,k,layout\n1,2,3,NN\n1,2,3,TN\n", 3, "looks like two transpositions"),
        (with_column("M"), 1, 'columns "m" and "M" both give m'),
        (CLEAN.replace("name,m", "name,M (rows)"), 1, 'did you mean "m"?'),
        (f"{FIRST}\n{CLEAN}", 1, "looks like data"),
        (f"batch,32\n{CLEAN}", 1, "looks like data"),
        (CLEAN.replace("4096", "4,096"), 2, "7 cells, but the header has 6"),
        (CLEAN.replace(",129", ""), 3, "5 cells, but the header has 6"),
        (CLEAN.replace(SECOND, SECOND.replace(",", "\t")), 3, "but the header has 6"),
        (CLEAN.replace("1000", "1.000"), 2, "may mark thousands"),
        (CLEAN.replace(",", ";").replace("1000", "1,000"), 2, "thousands or decimals"),
        (CLEAN.replace("129", "129.5"), 3, "not a whole number"),
        (CLEAN.replace("129", ""), 3, 'needs a value for "k"'),
        ("size\n8\n#REF!\n", 3, '"#REF!" is not a whole number'),
        (CLEAN.replace("qkv", '"q"kv'), 2, "a quote is misplaced"),
        (CLEAN.replace("qkv", '"qkv'), 2, "never closed"),
        (CLEAN.replace("qkv", '"q\r\nkv"').replace("129", "x"), 4, '"x" is not a whole number'),
        (f"op,{HEADER}\nmatmul,{FIRST}\nfft,{SECOND}\n", 3, "this row is for fft"),
        (f"op,{HEADER}\nMatmul,{FIRST}\nFFT,{SECOND}\n", 3, "this row is for fft"),
        (CLEAN.replace("dtype", "Precision"), 2, 'goes under "dtype"'),
        ("size,env.PROXY\n8,none\n8,https://me:word@host\n", 3, "looks like a secret"),
        (CLEAN.encode("utf-16"), 1, "UTF-8"),
    ],
)
def test_what_is_ambiguous_is_refused_with_line_and_cause(plan, text, line, cause):
    plan.write("shapes.csv", text)
    message = plan.refusal(*SHAPES)
    assert f"shapes.csv:{line}: " in message
    assert cause in message


def test_a_row_takes_shorthands_ranges_and_settings(plan):
    plan.write("shapes.csv", "size,k,cache,env.A\n2..4/x2,,cold,\n8,1,,x\n")
    assert [(case["problem"], case["cache"], case["env"]) for case in plan.cases(*SHAPES)] == [
        ("m=2 n=2 k=2", "cold", ""),
        ("m=4 n=4 k=4", "cold", ""),
        ("m=8 n=8 k=1", "hot", "A=x"),
    ]


def test_a_path_starts_from_where_it_was_written(plan):
    plan.write("a.csv", "n\n1\n")
    plan.write("b.csv", "n\n2\n")
    plan.write("sub/a.csv", "n\n3\n")
    plan.write("sub/sweep.yaml", "{op: fft, shapes: [a.csv, {n: 4}, ../b.csv]}")
    assert plan.column("n", "sub/sweep.yaml") == [3, 4, 2]
    assert plan.column("n", "sub/sweep.yaml", "shapes=a.csv,b.csv") == [1, 2]


def test_quotes_keep_what_is_inside_them(plan):
    plan.write("shapes.csv", 'name,size\n "a, ""b""" ,1\n5" disk,2\n"x\r\ny",3')
    assert plan.column("name", *SHAPES) == ['a, "b"', '5" disk', "x\ny"]


@pytest.mark.parametrize(
    ("titles", "cells", "problem", "dtype"),
    [
        ("A Transpose,B Transpose", "T,N", " trans_a=true", "f32"),
        ("opA,transpose_b", "N,T", " trans_b=true", "f32"),
        ("num_batches", "6", " batch=6", "f32"),
        ("batch,num_batches", "2,900", " batch=2", "f32"),
        ("d_type,c_type,b_type,a_type", "f16,f16,int8,i8", "", "int8"),
        ("D-Type", "f16", "", "f16"),
    ],
)
def test_other_tools_words_are_read(plan, titles, cells, problem, dtype):
    assert read(plan, f"M,N,K,{titles}\n3,5,7,{cells}") == [("", "m=3 n=5 k=7" + problem, dtype)]


@pytest.mark.parametrize(
    ("title", "cell", "refused"),
    [
        ("batch", "6", True),
        ("B Transpose", "T", True),
        ("groups", "2", True),
        ("batch", "1", False),
        ("trans_b", "no", False),
        ("hidden", "6", False),
        ("kv_heads", "6", False),
        ("us", "6", False),
        ("kind", "encoder", False),
    ],
)
def test_another_ops_key_is_refused_where_it_would_change_the_problem(plan, title, cell, refused):
    plan.write("shapes.csv", f"m,n,k,{title}\n3,5,7,{cell}")
    words = ("op=matmul_bias_relu", "shapes=shapes.csv")
    if refused:
        assert "it would time another problem" in plan.refusal(*words)
        words = (*words, f"columns.{title}=ignore")
    assert plan.column("problem", *words) == ["m=3 n=5 k=7"]
    assert ("ignoring" in plan.warnings) != refused


NEEDED = {
    "conv2d": ("in_channels,out_channels,size,kernel", "4,8,32,3"),
    "matmul": ("m,n,k", "3,5,7"),
    "fft": ("n", "8"),
}


def with_cells(plan, op, title, cells):
    titles, row = NEEDED[op]
    plan.write("shapes.csv", f"{titles},{title}\n" + "".join(f"{row},{cell}\n" for cell in cells))
    return f"op={op}", "shapes=shapes.csv"


@pytest.mark.parametrize(
    ("op", "title", "cells", "key"),
    [
        ("conv2d", "N", ["32"], "batch"),
        ("conv2d", "mb", ["1"] * 40 + ["8"], "batch"),
        ("conv2d", "u", ["2", "1", "n/a"], "stride_h"),
        ("conv2d", "subsample", ["2x2"], "stride_w"),
        ("conv2d", "zeros", ['"(1, 1)"'], "pad_h"),
        ("conv2d", "format", ["NHWC"], "layout"),
        ("matmul", "L", ['"1,024"'], "batch"),
        ("matmul", "flipped", ["N", "T"], "trans_a"),
        ("matmul", "arithmetic", ["FP32", "half"], "dtype"),
        ("fft", "howmany", ["1..4"], "batch"),
        ("fft", "transform", ["r2c"], "kind"),
    ],
)
def test_a_column_whose_values_suit_an_unset_parameter_is_refused(plan, op, title, cells, key):
    words = with_cells(plan, op, title, cells)
    message = plan.refusal(*words)
    assert f'column "{title}" is unknown' in message and key in message
    assert plan.cases(*words, f"columns.{title}=ignore") and not plan.warnings


@pytest.mark.parametrize(
    ("title", "cells"),
    [
        ("Layer", ["1", "2"]),
        ("H100 time (us)", ["120", "35"]),
        ("GFLOPs", ["4"]),
        ("A100", ["1.5", "2", "3.25"]),
        ("origin", ["paper", "3", "profile"]),
        ("added", ["2026-03-01"]),
        ("arithmetic", ["fp32"]),
    ],
)
def test_a_column_that_changes_no_problem_is_ignored(plan, title, cells):
    assert plan.column("batch", *with_cells(plan, "conv2d", title, cells)) == [1]
    assert f'ignoring column "{title}"' in plan.warnings


@pytest.mark.parametrize("cell", ["64,128", "192 192 192", "227,227", "161 700"])
def test_what_may_be_several_extents_is_refused(plan, cell):
    plan.write("shapes.csv", f'n\n"{cell}"')
    assert "give n, n2 and n3 a column each" in plan.refusal("op=fft", "shapes=shapes.csv")
    plan.write("shapes.csv", f'size,kernel,in_channels,out_channels\n"{cell}",1,1,1')
    assert "give height and width" in plan.refusal("op=conv2d", "shapes=shapes.csv")


def test_a_likely_size_keeps_its_thousands_marks(plan):
    sizes = [1100, 16384, 65537, 130321, 262144, 1000003, 16777216]
    plan.write("shapes.csv", "n\n" + "".join(f'"{size:,}"\n' for size in sizes))
    assert plan.column("n", "op=fft", "shapes=shapes.csv") == sizes
    assert read(plan, 'm,n,k\n1,"128,256",2')[0][1] == "m=1 n=128256 k=2"


def test_rows_that_only_ignored_columns_tell_apart_are_counted(plan):
    text = "name,size,side,site,calls\na,4,L,x,1\nb,4,R,x,2\nc,4,L,x,3\nd,8,L,y,4\ne,8,,y,5\n"
    assert [name for name, _, _ in read(plan, text)] == ["a | b | c", "d | e"]
    assert "2 of 5 rows repeat an earlier case" in plan.warnings
    assert 'only in the ignored column "side";' in plan.warnings
    read(plan, "size,site\n4,x\n4,x\n8,y\n")
    assert "repeat" not in plan.warnings


def test_a_case_keeps_each_name_once_up_to_a_limit(plan):
    assert read(plan, "name,size\n,4\nab,4\nb,4\nab,4\na,4\nb,4")[0][0] == "ab | b | a"
    ((names, _, _),) = read(plan, "name,size\n" + "".join(f"layer{i},4\n" for i in range(999)))
    assert names.startswith("layer0 | layer1 | ") and 4000 < len(names) <= 4096
    assert plan.warnings.count("more than 4096 bytes of names") == 1


def test_columns_names_a_files_columns_in_any_layer(plan):
    plan.write("shapes.csv", "Schicht;Input H;K;k;宽;batch\nstem;9;4;3;8;7\n")
    sweep = """
    defaults: {columns: {schicht: name, input_h: width, 宽: Width, batch: ignore}}
    sweeps:
      - {op: conv2d, in_channels: 1, shapes: shapes.csv, columns: {K: out_channels, k: kernel}}
    """
    (case,) = plan.cases("columns.InputH=height", "columns.pading=pad", sweep=sweep)
    assert (case["name"], case["batch"], case["height"], case["width"]) == ("stem", 1, 9, 8)
    assert (case["out_channels"], case["kernel_h"]) == (4, 3)
    assert 'no shapes file has a column "pading"' in plan.warnings
    assert 'did you mean "height"?' in plan.refusal("columns.InputH=hieght", sweep=sweep)


def test_one_file_may_be_read_under_two_namings(plan):
    plan.write("shapes.csv", "a,b\n4,8\n")
    sweep = """
    - {op: fft, shapes: shapes.csv, columns: {a: n, b: batch}}
    - {op: fft, shapes: shapes.csv, columns: {b: n, a: batch}}
    """
    assert plan.column("problem", sweep=sweep) == ["n=4 batch=8", "n=8 batch=4"]


@pytest.mark.parametrize("text", ["m,n,k,trans_a,ldc\n3,5,7,1,3", "m,n,k,ta,tb\n3,5,7,T,N"])
def test_blas_arguments_get_a_warning_until_their_order_is_stated(plan, text):
    assert read(plan, text)[0][1] == "m=3 n=5 k=7 trans_a=true"
    assert "column_major=true" in plan.warnings
    for word, problem in ("true", "m=5 n=3 k=7 trans_b=true"), ("no", "m=3 n=5 k=7 trans_a=true"):
        assert plan.column("problem", *SHAPES, f"column_major={word}") == [problem]
        assert "column_major" not in plan.warnings


WORKLOAD = """op,name,dtype,m,n,k,batch,rows,hidden,kind,calls,traced_s
matmul,aten::mm,bf16,3,5,7,1,,,,2,0.1
FFT,aten::fft,f32,,8,,4,,,r2c,1,0.2
other,aten::add,,,,,,,,,9,0.3
matmul,aten::bmm,f16,3,5,7,2,,,,2,0.1
"""


SUGGESTING = """op,name,size,calls,traced_s,stand_in,limited_by,reason,regime
matmul,mm,8,2,0.1,true,memory,,backend=cpu timer=device cache=cold
idle,,,,0.2,true,host,,
communication,nccl,,1,0,,network,"no size, no group",
matmul,plain,16,2,0.1,,,,decode
"""


@pytest.mark.parametrize(
    ("words", "entry", "regime"),
    [
        ((), "", ("device", "cold")),
        (("cache=hot",), "", ("device", "hot")),
        ((), "timer: sync", ("sync", "cold")),
        (("residency=upload",), "", ("sync", "cold")),
    ],
)
def test_any_word_of_the_users_beats_a_workloads_regime(plan, words, entry, regime):
    plan.write("mix.csv", SUGGESTING)
    plan.write("mix.yaml", f"shapes: mix.csv\n{entry}")
    first, *_, last = plan.cases("mix.yaml", *words)
    assert (first["timer"], first["cache"], first["backend"]) == (*regime, "cpu")
    assert (last["timer"], last["cache"]) == ("sync", "hot")
    assert not plan.warnings


def test_a_regimes_backend_gives_way_in_silence(plan):
    plan.write("mix.csv", SUGGESTING.replace("=cpu", "=gpu"))
    for word in "backend=cpu", "impl=openblas":
        done = harness.ksweep("plan", "shapes=mix.csv", word, "--format=json", cwd=plan.folder)
        assert [case["backend"] for case in json.loads(done.stdout)] == ["cpu"] * 2
        assert not done.stderr


def test_an_op_column_gives_each_row_its_op(plan):
    plan.write("mix.csv", WORKLOAD)
    cases = plan.cases("shapes=mix.csv", "cache=cold", "--max-cases=3")
    assert [(case["op"], case["problem"], case["dtype"]) for case in cases] == [
        ("matmul", "m=3 n=5 k=7", "bf16"),
        ("matmul", "m=3 n=5 k=7 batch=2", "f16"),
        ("fft", "n=8 batch=4 kind=r2c", "f32"),
    ]
    assert not plan.warnings
    plan.write("mix.csv", WORKLOAD.lower())
    assert "--only op=" in plan.refusal("op=matmul", "shapes=mix.csv")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (WORKLOAD.replace("FFT", "ftf"), 'mix.csv:3: there is no op "ftf"; did you mean "fft"?'),
        (SUGGESTING.replace("cache=", "cash="), 'mix.csv:2: matmul has no parameter "cash"'),
        (SUGGESTING.replace("cache=", "env.A="), "mix.csv:2: a regime has only settings"),
        ("op,size,env.LD_PRELOAD\nmatmul,8,a.so\n", "may not set env.LD_PRELOAD"),
        ("op,call,env.A\naten,neg(f32[4]),1\n", "may not set env.A"),
        (WORKLOAD.replace("FFT", ""), "mix.csv:3: this row names no op"),
        (WORKLOAD.replace("f32,,", "f32,2,"), 'mix.csv:3: fft has no parameter "m"'),
        ("op,name,n\nother,add,\nidle,,\n", "mix.csv: this workload has nothing to run"),
        (CLEAN, "mix.csv: no op is named"),
    ],
)
def test_a_row_that_no_op_can_run_is_refused(plan, text, cause):
    plan.write("mix.csv", text)
    assert cause in plan.refusal("shapes=mix.csv")
