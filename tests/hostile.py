"""Sweeps that are too large in some way: (sweep text, shapes text, words of the refusal)."""

MIB = 1 << 20
WITH_SHAPES = "{op: wait, shapes: shapes.csv}"


def alias_bomb(level):
    lines = ["x-0: &a0 [1, 2, 3, 4, 5, 6, 7, 8, 9]"]
    lines += [f"x-{i}: &a{i} {level(f'*a{i - 1}')}" for i in range(1, 30)]
    return "\n".join([*lines, "op: wait", "us: *a29"])


def filled(head, unit, tail=""):
    """Just under the limit of a file's size."""
    return head + unit * ((16 * MIB - 100) // len(unit)) + tail


SWEEPS = {
    "huge range": lambda: ("{op: fft, n: 1..9e18}", "", "--max-cases"),
    "huge product": lambda: (
        "{op: matmul, m: 1..1Ti, n: 1..1Ti, k: 1..1Ti, batch: 1..1Ti}",
        "",
        "--max-cases",
    ),
    "one case too many": lambda: ("{op: wait, us: 0..1000000}", "", "1000001 cases"),
    "huge repeats": lambda: ("{op: wait, us: 1, repeats: 9e18}", "", "--max-cases"),
    "tiny step": lambda: ("{op: wait, us: 1, precision: 1%..2%/1e-300}", "", "--max-cases"),
    "huge range of a variable": lambda: (
        "{op: wait, us: 1, env: {A: 1..1Ti}}",
        "",
        "--max-cases",
    ),
    "product of implementations": lambda: (
        "{op: wait, us: 1..1000, impl: [spin, sleep], backend: cpu, threads: 1..501}",
        "",
        "1002000 cases",
    ),
    "number past 64 bits": lambda: ("{op: fft, n: 18446744073709551617}", "", "overflows"),
    "unit past 64 bits": lambda: ("{op: fft, n: 16777217Ti}", "", "overflows"),
    "operand past 64 bits": lambda: ("{op: matmul, size: 4Gi}", "", "overflows"),
    "overflow in the last case": lambda: (
        "{op: matmul, size: [1..999999, 4Gi], impl: openblas}",
        "",
        "overflows",
    ),
    "alias bomb": lambda: (alias_bomb(lambda a: f"[{', '.join([a] * 9)}]"), "", "aliases"),
    "merge bomb": lambda: (
        alias_bomb(lambda a: f"{{<<: [{', '.join([a] * 9)}]}}").replace(
            "[1, 2, 3, 4, 5, 6, 7, 8, 9]", "{a: 1}"
        ),
        "",
        "aliases",
    ),
    "alias of itself": lambda: ("{op: wait, us: &a [*a]}", "", "anchor"),
    "deep lists": lambda: (filled("", "["), "", "32 levels"),
    "deep mappings": lambda: (filled("", "{a: "), "", "32 levels"),
    "deep aliases": lambda: (alias_bomb(lambda a: f"[[[{a}]]]"), "", "32 levels"),
    "long list": lambda: (filled("{op: wait, us: [", "1,", "1]}"), "", "1000000 values"),
    "long value": lambda: (filled("{op: wait, us: ", "1", "}"), "", "4096 bytes"),
    "long lists in texts": lambda: (
        filled("{op: wait, us: [", '"' + "1," * 2000 + '1",', "1]}"),
        "",
        "1000000 values",
    ),
    "many entries": lambda: ("[" + "{}," * 999_000 + "]", "", "100000 entries"),
    "many keys": lambda: ("".join(f"k{i}: 1\n" for i in range(10**6)), "", "128 keys"),
    "many rules": lambda: (
        "{op: wait, us: 1..1e6, exclude: [" + "{us: 0}," * 300_000 + "]}",
        "",
        "1000 rules",
    ),
    "large file": lambda: ("#" * (16 * MIB + 1), "", "16 MiB"),
    "large shapes file": lambda: (WITH_SHAPES, "\n" * (16 * MIB + 1), "16 MiB"),
    "many rows": lambda: (WITH_SHAPES, filled("us\n", "1\n"), "--max-cases"),
    "many rows, twice": lambda: (
        "{op: wait, shapes: [shapes.csv, shapes.csv]}",
        "us\n" + "1\n" * 900_000,
        "--max-cases",
    ),
    "many rows, crossed": lambda: (
        "{op: wait, shapes: shapes.csv, repeats: 2}",
        "us\n" + "1\n" * 900_000,
        "--max-cases",
    ),
    "many columns": lambda: (WITH_SHAPES, filled("us\n", "1,"), "1024 columns"),
    "many blank rows": lambda: (WITH_SHAPES, filled("us\n", "\n"), "no rows"),
    "many empty cells": lambda: (WITH_SHAPES, filled("us\n", ",\n"), "no rows"),
    "many comments": lambda: (WITH_SHAPES, filled("us\n", "#\n"), "100000 comments"),
    "many notes": lambda: (WITH_SHAPES, filled("name,us\n", "a\n"), "100000 comments"),
    "many titles": lambda: (WITH_SHAPES, filled("", "a,b;" * 15_000 + "\n"), "no header"),
    "endless quote": lambda: (WITH_SHAPES, filled('us\n"', "1\n"), "never closed"),
}
