"""What Python and PyTorch cost, beside C and beside Triton's own benchmark.

    python tests/bench/python_peers.py [PART...] [KEY=VALUE...]

`bridge` needs only NumPy. The other parts need an NVIDIA GPU, PyTorch and Triton. `backends` runs
`procurement` three times, with any KEY=VALUE given: load=burst repeats=1 makes it brief.
"""

import functools
import statistics
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

ROOT = Path(__file__).resolve().parents[2]
sys.path[:0] = [str(ROOT / folder) for folder in ("tests", "kernels/python", "examples")]

import harness  # noqa: E402

STAGES = 4  # the fastest in f16 on an H100; the example's default leaves room for f32

# A call does nothing, but the checked outputs must be right: hence `wait`, which has none.
IDLE = """
import functools, timeit, ksweep, numpy

@ksweep.implementation("wait", arrays="numpy")
@ksweep.implementation("wait", backend="gpu")
def idle():
    pass

@ksweep.implementation("wait", backend="gpu")
def unprofiled(state):
    if not state:
        state["call"] = __import__("torch").zeros(1, device="cuda").neg_
    state["call"]()

def remark_on_loop(call):
    ksweep.remark(str(sorted(timeit.repeat(call, number=1000, repeat=31))[15] / 1000))

@ksweep.implementation("wait", backend="torch")
def waited(state):
    if not state:
        state["done"] = True
        remark_on_loop(functools.partial(__import__("torch").accelerator.synchronize, 0))

@ksweep.implementation("matmul", arrays="numpy")
def looped(a, b, out, *, state):
    if not state:
        state["done"] = True
        remark_on_loop(lambda: looped(a, b, out, state=state))
    numpy.matmul(a, b, out=out)
"""


def run(folder: Path, *words: object) -> pd.DataFrame:
    path = folder / "results.h5"
    python = f"--python={sys.executable}"
    harness.ksweep("run", *words, python, "-o", path, "--force", code=None, timeout=3600)
    rows = harness.read(path)
    for row in rows[rows.status != "ok"].itertuples():
        print(f"  {row.backend} {row.impl} {row.op} {row.dtype} {row.problem}: {row.message}")
    return rows[rows.status == "ok"]


def beside_loop(row: tuple) -> str:
    return f"{1e6 * row.time_s:.2f} us; in a plain loop {1e6 * float(row.message):.2f} us"


def bridge(folder: Path, _: list[str]) -> None:
    (folder / "idle.py").write_text(IDLE)
    plugin = f"--plugin={folder}/idle.py"
    for row in run(folder, plugin, "op=wait", "backend=cpu", "impl=idle").itertuples():
        print(f"cpu, sync timer: an empty function reads {1e6 * row.time_s:.2f} us")
    if harness.has_gpu():  # impl=torch names its kernels, which must not slow its launches
        for backend in ("cuda", "torch"):
            words = ("op=wait", f"backend={backend}", "impl=idle,unprofiled,torch")
            for row in run(folder, plugin, *words).itertuples():
                print(f"{backend}, sync timer: impl={row.impl} reads {1e6 * row.time_s:.2f} us")
        (row,) = run(folder, plugin, "op=wait", "backend=torch", "impl=waited").itertuples()
        print(f"torch: an empty function and PyTorch's wait {beside_loop(row)}")
    (row,) = run(folder, plugin, "op=matmul", "size=4", "impl=looped", "threads=1").itertuples()
    print(f"cpu: a 4x4 NumPy product {beside_loop(row)}")


def fill(folder: Path, _: list[str]) -> None:
    import torch

    from ksweep import abi
    from ksweep.pytorch import contents

    buffer = torch.empty(2**30, dtype=torch.uint8, device="cuda")
    for name in ("f64", "f32", "bf16", "fp8", "int8"):
        operand = abi.Operand(dtype=abi.DTYPES.index(name), seed=1)
        times_s = []
        for _repeat in range(3):
            started_s = time.perf_counter()
            contents.fill(operand, buffer)
            torch.cuda.synchronize()
            times_s.append(time.perf_counter() - started_s)
        print(f"filling 1 GiB of {name}: {statistics.median(times_s):.3f} s")


def backends(folder: Path, words: list[str]) -> None:
    sides = {  # the first warms the card for the two that are held closest
        "native": ("backend=cuda",),
        "torch": ("backend=torch",),
        "cuda_torch": ("backend=cuda", "impl=torch"),
    }
    keys = ["op", "dtype", "problem"]
    runs = {name: run(folder, "procurement", *side, *words) for name, side in sides.items()}
    times = pd.DataFrame(
        {name: 1e6 * rows.groupby(keys).time_s.median() for name, rows in runs.items()}
    )
    times["torch/cuda_torch"] = times.torch / times.cuda_torch
    times["torch/native"] = times.torch / times.native
    times["kernels"] = runs["torch"].groupby(keys).algorithm.first().str[:50]
    print(times.round(3).to_csv())
    apart = 100 * (times["torch/cuda_torch"][times.cuda_torch > 20] - 1).abs()
    print(
        f"backend=torch and backend=cuda impl=torch, on {len(apart)} cases over 20 us: "
        f"{apart.median():.2f}% apart at the median, {apart.max():.2f}% at most"
    )
    ratio = statistics.geometric_mean(times["torch/native"]["matmul"].dropna())
    print(f"backend=torch's matmuls take {ratio:.3f} of cublas's time, at the geometric mean")


def triton(folder: Path, _: list[str]) -> None:
    import torch
    import triton_matmul
    from triton.testing import do_bench

    import gpu_peers

    gemms = gpu_peers.Bench(folder, None).gemms()
    example = f"--plugin={triton_matmul.__file__}"
    words = ("backend=cuda", "impl=cublas,triton", f"opt.stages={STAGES}", "timer=device")
    rows = run(folder, example, *gemms, *words, "--shuffle")
    for name, side in rows.groupby("impl"):
        compiled = side[side.repeat > 0]
        print(
            f"{name}: median range of {gpu_peers.PASSES} repeats "
            f"{gpu_peers.ranges_percent(side).median():.2f}%, "
            f"{1e3 * compiled.wall_s.mean():.1f} ms a case once compiled"
        )
    walls_s = []
    for m, n, k in gpu_peers.GEMMS:
        a, b, c = (
            torch.empty(1, *shape, dtype=torch.float16, device="cuda").uniform_(-1, 1)
            for shape in ((m, k), (n, k), (m, n))
        )
        keywords = {"batch": 1, "m": m, "n": n, "k": k, "dtype": "f16", **triton_matmul.OPTIONS}
        keywords["stages"] = STAGES
        call = functools.partial(triton_matmul.matmul, a, b.mT, c, **keywords)
        call()
        started_s = time.perf_counter()
        do_bench(call)
        walls_s.append(time.perf_counter() - started_s)
    print(f"do_bench on the same kernel: {1e3 * statistics.mean(walls_s[1:]):.1f} ms a case")


def main() -> None:
    parts = {part.__name__: part for part in (bridge, fill, backends, triton)}
    words = [word for word in sys.argv[1:] if "=" in word]
    named = [word for word in sys.argv[1:] if "=" not in word]
    if set(named) - set(parts):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        for name in named or (parts if harness.has_gpu() else ["bridge"]):
            parts[name](Path(folder), words)
            sys.stdout.flush()


if __name__ == "__main__":
    main()
