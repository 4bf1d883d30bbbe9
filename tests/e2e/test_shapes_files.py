"""A shapes file as people save it gives the clean file's cases, or a message naming the cause."""

import pytest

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
    "op column": f"op,{HEADER}\naten::mm,{FIRST}\nmatmul,{SECOND}\n",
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
        ("num_batch", "batch"),
        ("B", "batch"),
        ("tarns_b", "trans_b"),
        ("transpose_b", "trans_b"),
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
        (HEADER, 1, "no rows"),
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
        (CLEAN.replace("qkv", '"qkv'), 2, "never closed"),
        (CLEAN.replace("qkv", '"q\r\nkv"').replace("129", "x"), 4, '"x" is not a whole number'),
        (f"op,{HEADER}\nmatmul,{FIRST}\nfft,{SECOND}\n", 3, "this row is for fft"),
        (CLEAN.replace("dtype", "Precision"), 2, 'goes under "dtype"'),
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
