"""Time and memory of `ksweep-analyze import` on a large trace, beside merely parsing it.

usage: import_trace.py [MEGABYTES]
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "analysis"))
from traces import Op, Tensor, events

KERNEL = [("void at::native::elementwise_kernel<128, 4, " + "lambda, " * 20 + ">(int)", 9)]
PARSE = """import sys
from ksweep_analysis.workload.trace_file import events_of
for event in events_of(sys.argv[1], open(sys.argv[1])): pass"""


def launches(batch):
    """One for each kernel, which gets the number that joins them."""
    found = []
    for kernel in (event for event in batch if event["cat"] == "kernel"):
        kernel["args"] = kernel["args"] | {"correlation": kernel["args"]["External id"]}
        found.append(kernel | dict(cat="cuda_runtime", name="cudaLaunchKernel", pid=1, dur=1))
    return found


def write(path, size_bytes):
    """Steps of a model in which, as in real ones, most operators launch nothing."""
    x, weights = Tensor([4096, 4096]), Tensor([4096, 14336], (1, 0))
    view = Op(
        "aten::transpose",
        [weights, 0, 1],
        [],
        [Op("aten::as_strided", [weights, [1, 2], [2, 1]], [])],
    )
    linear = Op("aten::linear", [x, weights], [], [view, Op("aten::mm", [x, weights], KERNEL)])
    step = [linear, view, Op("aten::mul", [x, x], KERNEL)] * 50
    with path.open("w") as file:
        file.write('{"traceEvents": [{}')
        count = 0
        while file.tell() < size_bytes:
            batch = events(step, first_id=count + 1)
            count += len(batch)
            batch += launches(batch)
            file.write("," + json.dumps(batch)[1:-1])
        file.write("]}")
    return count


def cost(*command):
    """Seconds of CPU, and MiB."""
    child = subprocess.Popen([sys.executable, *map(str, command)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


with tempfile.TemporaryDirectory() as folder:
    trace = Path(folder) / "step.json"
    count = write(trace, float(sys.argv[1] if len(sys.argv) > 1 else 1000) * 1e6)
    print(f"{trace.stat().st_size / 1e6:.0f} MB, {count} operators and kernels")
    peer = cost("-c", PARSE, trace)
    ours = cost("-m", "ksweep_analysis", "import", trace, "-o", trace.with_suffix(".csv"))
for name, (seconds, mib) in ("parsing alone", peer), ("import", ours):
    print(f"{name:13} {seconds:6.1f} s of CPU {mib:6.0f} MiB  x{seconds / peer[0]:.2f}")
