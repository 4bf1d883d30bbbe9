"""Ops in Python on an NVIDIA GPU, beside what their authors would use instead.

    python tests/bench/python_ops.py [fused] [products]

`fused` times Triton kernels for SwiGLU, softmax and RoPE in ksweep and in Triton's do_bench.
`products` sets the shipped grouped_matmul and scaled_matmul beside plain PyTorch, paced alike.
Exits with 1 if a target is missed.
"""

import functools
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import torch
import yaml
from triton.testing import do_bench

ROOT = Path(__file__).resolve().parents[2]
sys.path[:0] = [str(ROOT / folder) for folder in ("tests", "kernels/python", "examples")]

import fused_kernels  # noqa: E402
import harness  # noqa: E402
import torch_peer  # noqa: E402
from gpu_peers import PASSES, Figure, describe_machine, ranges_percent  # noqa: E402
from ksweep.defining import definitions  # noqa: E402
from ksweep.ops import products as shipped  # noqa: E402

TOKENS = (16, 512, 2048, 4096)
FUSED = {  # in the sizes of Llama 3 8B
    "swiglu": [dict(rows=tokens, hidden=14336) for tokens in TOKENS],
    "softmax": [dict(rows=tokens, n=4096) for tokens in TOKENS],
    "rope": [dict(seq=tokens, heads=32, head_dim=128) for tokens in TOKENS],
}
GROUPED = [(128, 512, 1536, 2048), (128, 16, 1536, 2048), (8, 1024, 14336, 4096)]
SCALED = [(8192, 8192, 8192), (4096, 2112, 7168), (128, 7168, 2304)]


def run(folder: Path, sweeps: list[dict], *words: str) -> pd.DataFrame:
    sweep, out = folder / "sweep.yaml", folder / "results.h5"
    defaults = dict(backend="cuda", timer="device")
    sweep.write_text(yaml.safe_dump({"defaults": defaults, "sweeps": sweeps}))
    words = (*words, f"--python={sys.executable}", "--shuffle", "--force")
    harness.ksweep("run", sweep, *words, "-o", out, code=None)
    rows = harness.read(out)
    for row in rows[rows.status != "ok"].itertuples():
        print(f"  {row.op} {row.problem}: {row.status}: {row.message}")
    return rows


def uniform(*shape: int, dtype: torch.dtype = torch.bfloat16) -> torch.Tensor:
    return torch.empty(shape, device="cuda").uniform_(-1, 1).to(dtype)


def do_bench_passes(op: str) -> pd.DataFrame:
    definition, order, rows = definitions[op], list(FUSED[op]), []
    for number in range(PASSES + 1):
        random.Random(number).shuffle(order)
        for params in order:
            started_s = time.perf_counter()
            arrays = [
                uniform(*each.shape(params)) for each in definition.inputs + definition.outputs
            ]
            call = functools.partial(fused_kernels.KERNELS[op], *arrays)
            call()
            if number:  # the first pass compiles
                median_s = 1e-3 * do_bench(call, return_mode="median")
                rows.append((str(params), median_s, time.perf_counter() - started_s))
    return pd.DataFrame(rows, columns=["problem", "median_s", "wall_s"])


def beside_do_bench(name: str, rows: pd.DataFrame, theirs: pd.DataFrame) -> Iterator[Figure]:
    compiled = rows[rows.is_compiled]
    table = compiled.groupby("problem")[["time_s", "wall_s"]].mean() * [1e6, 1e3]
    table = table.set_axis(["us", "ms a case"], axis=1).assign(range=ranges_percent(rows))
    print(f"{name}\n{table.round(2).to_string()}")
    peer = f"do_bench {ranges_percent(theirs).median():.2f}"
    yield Figure(f"{name}: range of a case, median, %", table.range.median(), peer, most=1)
    ours_ms, theirs_ms = 1e3 * compiled.wall_s.mean(), 1e3 * theirs.wall_s.mean()
    peer = f"{ours_ms:.1f} ms against {theirs_ms:.1f}"
    yield Figure(f"{name}: a case's time over do_bench's", ours_ms / theirs_ms, peer, most=0.2)


def fused(folder: Path) -> Iterator[Figure]:
    """With the default, a hot cache, and with a cold one, which is what do_bench times."""
    sweeps = [{"op": op, **params} for op in FUSED for params in FUSED[op]]
    words = (f"--plugin={fused_kernels.__file__}", "impl=fused", "dtype=bf16", f"repeats={PASSES}")
    everything = run(folder, sweeps, *words, "cache=hot,cold").sort_values("started")
    everything["is_compiled"] = everything.duplicated(["op", "problem"])
    yield Figure(
        "least share of elements checked", everything.checked_share.fillna(0).min(), least=1
    )
    for op, rows in everything.query("status == 'ok'").groupby("op"):
        theirs = do_bench_passes(op)
        for cache, own in rows.groupby("cache"):
            yield from beside_do_bench(f"{op}, {cache}", own, theirs)


def plain_product(row: tuple) -> functools.partial:
    if row.op == "grouped_matmul":
        ends = shipped.ends_of_groups(row.groups, row.m, bool(row.uneven)).int().cuda()
        x, w = uniform(row.groups * row.m, row.k), uniform(row.groups, row.n, row.k)
        return functools.partial(torch._grouped_mm, x, w.mT, ends)
    a, b = (uniform(rows, row.k, dtype=torch.float8_e4m3fn) for rows in (row.m, row.n))
    blocks, padded = row.k // 128, -(-row.k // 512) * 4
    a_scales = uniform(blocks, row.m, dtype=torch.float32).exp2().T
    b_scales = uniform(-(-row.n // 128), padded, dtype=torch.float32).exp2()
    b_scales = b_scales.as_strided((blocks, len(b_scales)), (1, blocks))
    return functools.partial(torch._scaled_mm, a, b.T, a_scales, b_scales, out_dtype=torch.bfloat16)


def products(folder: Path) -> Iterator[Figure]:
    sweeps = [
        dict(op="grouped_matmul", dtype="bf16", uneven=[False, True], groups=groups, m=m, n=n, k=k)
        for groups, m, n, k in GROUPED
    ]
    sweeps += [dict(op="scaled_matmul", dtype="fp8", m=m, n=n, k=k) for m, n, k in SCALED]
    rows = run(folder, sweeps, "repeats=3")
    yield Figure("products that are not ok", (rows.status != "ok").sum(), most=0)
    for (op, problem), repeats in rows.query("status == 'ok'").groupby(["op", "problem"]):
        row = next(repeats.itertuples())
        call = plain_product(row)
        theirs_s = statistics.median(torch_peer.graph_timed_s(row, call) for _ in range(3))
        peer = (
            f"{repeats.gflops.median() / 1e3:.0f} TFLOP/s, {repeats.wall_s.median():.2f} s a case"
        )
        apart = 100 * abs(repeats.time_s.median() / theirs_s - 1)
        yield Figure(f"{op} {problem}: % apart", apart, peer, most=3)


def main() -> int:
    parts = {part.__name__: part for part in (fused, products)}
    if set(sys.argv[1:]) - set(parts):
        sys.exit(__doc__)
    print(describe_machine())
    is_met = True
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[1:] or parts:
            for figure in parts[name](Path(folder)):
                print(figure, flush=True)
                is_met &= bool(figure.met)
    return int(not is_met)


if __name__ == "__main__":
    sys.exit(main())
