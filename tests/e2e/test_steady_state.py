"""A case is timed as a program of its own would run once warm, whatever came before it."""

import sys

import pytest

from harness import ROOT

ALLOCATING = """
import ctypes, ksweep

libc = ctypes.CDLL(None)
libc.malloc.restype = libc.sbrk.restype = ctypes.c_size_t
libc.free.argtypes = (ctypes.c_size_t,)
MIB = 1 << 20

@ksweep.implementation("copy", arrays="numpy", options={"mib": 0})
def mine(source, out, *, mib, state):
    state["calls"] = state.get("calls", 0) + 1
    out[:] = source
    if state["calls"] == 1:  # leaves a hole of 90 MiB under a block that stays
        libc.free(libc.malloc(31 * MIB))
        for block in [libc.malloc(30 * MIB) for _ in range(4)][:3]:
            libc.free(block)
    elif state["calls"] > 2:
        blocks = [libc.malloc(mib * MIB) for _ in range(40)]
        end = libc.sbrk(0)
        for block in blocks:
            libc.free(block)
        assert {block < end for block in blocks} == {mib < 32}, "only large blocks are mapped"
        assert libc.sbrk(0) == end, "the heap was handed back"
"""


def test_the_heap_keeps_small_blocks_and_maps_large_ones(run, tmp_path):
    (tmp_path / "allocating.py").write_text(ALLOCATING)
    case = f"--plugin={tmp_path}/allocating.py", "op=copy", "bytes=4Ki", "impl=mine", "samples=3"
    python = f"--python={sys.executable}"
    rows = run(*case, python, "opt.mib=4,40,31,33", "repeats=2", code=None)
    assert list(rows.status) == ["ok"] * 8, list(rows.message)
    rows = run(*case, python, "opt.mib=4", "env.MALLOC_TRIM_THRESHOLD_=4096", code=None)
    assert "handed back" in rows.message[0]


@pytest.mark.full
def test_no_compiled_kernel_runs_eagerly_unseen(run, torch_python, tmp_path):
    (tmp_path / "sweep.yaml").write_text("""
        defaults: {op: copy, backend: cpu, impl: mine, bytes: 4Ki, warmup: 12, samples: 2}
        sweeps:
          - {bytes: [8, 16, 24, 32, 40, 48, 56, 64, 72, 80], opt.way: [whole, static]}
          - {opt.way: [in_part, not_at_all, no_compiler, recompiles, recompiles_later]}
    """)
    rows = run(
        *(tmp_path / "sweep.yaml", f"--python={torch_python}"),
        f"--plugin={ROOT}/tests/plugins/compiled_kernels.py",
        env={"TORCHDYNAMO_DISABLE": "1", "TORCH_COMPILE_DISABLE": "1", "KSWEEP_KEEP_EXECUTOR": "1"},
        code=None,
    )
    outcomes = {
        "whole": ("ok", ""),
        "static": ("ok", ""),
        "in_part": ("ok", "left part of the call to eager"),
        "not_at_all": ("unsupported", "left all of the call to eager"),
        "no_compiler": ("error", "BackendCompilerFailed"),
        "recompiles": ("error", "limit"),
        "recompiles_later": ("error", "limit"),
    }
    assert len(rows) == 25
    for row in rows.itertuples():
        status, words = outcomes[row.options.removeprefix("way=")]
        assert (row.status, bool(row.message)) == (status, bool(words)), (row.options, row.message)
        assert words in row.message
