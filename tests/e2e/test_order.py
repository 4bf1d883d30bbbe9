"""The cases before it must not move a case's time, nor may its repeats hide where operands lie."""

import sys

import pytest

from harness import QUICK, plugin

LOCATED = """
import ksweep

@ksweep.implementation("copy", arrays="numpy")
def located(source, out):
    ksweep.remark(f"{source.ctypes.data % 4096} {(out.ctypes.data - source.ctypes.data) % 4096}")
    out[...] = source
"""


def test_a_slowed_executor_is_replaced_and_a_sound_one_is_kept(run):
    rows = run("op=wait", "backend=plain", "us=2,3,4,6,7,9", plugin("plain_backend"), *QUICK)
    assert len(rows) == 6 and set(rows.status) == {"ok"}
    assert rows.message.str.startswith("0 ").all(), rows.message
    executors = rows.set_index("us").message
    assert executors[4] == executors[6] and executors.nunique() == 5


def test_each_repeat_has_places_of_its_own_and_the_same_in_every_launch(run, tmp_path):
    path = tmp_path / "located.py"
    path.write_text(LOCATED)
    words = ("op=copy", "backend=cpu", "impl=located", "bytes=4Mi", "repeats=5", *QUICK)
    words += (f"--plugin={path}", f"--python={sys.executable}")
    first, second = (run(*words).sort_values("repeat").message.to_list() for _ in range(2))
    assert first == second and first[0] == "0 0"
    assert all(len(set(places)) == 5 for places in zip(*map(str.split, first), strict=True))


@pytest.mark.gpu
@pytest.mark.parametrize("backend", ["cuda", "torch"])
def test_pytorchs_long_transforms_do_not_slow_its_short_ones(run, torch_python, backend):
    words = ("op=fft", "impl=torch", f"backend={backend}", f"--python={torch_python}")
    alone_s = run(*words, "timer=device", "n=8").time_s.item()
    rows = run(*words, "timer=device", "n=8,65535,1048577")
    assert set(rows.status) == {"ok"} and rows.sort_values("started").n.iloc[-1] == 8
    assert rows.query("n == 8").time_s.item() < 1.08 * alone_s


@pytest.mark.gpu
def test_a_second_stream_in_one_case_does_not_slow_the_next(run, tmp_path):
    """It would add a quarter to an empty kernel's time. cuFFT plans some lengths on one."""
    path = tmp_path / "sweep.yaml"
    path.write_text("""
        defaults: {backend: cuda, timer: device, repeats: 2}
        sweeps:
          - {op: wait, us: 0}
          - {op: fft, n: [8, 65535, 1048577], impl: cufft}
          - {op: copy, bytes: 64Ki, impl: faulty, opt.fault: other_stream, timer: sync}
    """)
    alone_s = run("op=wait", "us=0", "backend=cuda", "timer=device").time_s.item()
    rows = run(path, plugin("cuda_faults"))
    assert set(rows.status) == {"ok"}
    assert rows.query("op == 'wait'").time_s.max() < 1.12 * alone_s
