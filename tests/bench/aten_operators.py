"""Does the op aten pass sound operators and fail their mutants, on calls that it has not seen?

    python tests/bench/aten_operators.py [DEVICE [PATTERN|FILE [SAMPLES]]]

PyTorch's own test samples (which need the package expecttest) are run forward and backward under
the profiler, and each call is imported, filled and judged as a case would be. Then one element of
its first result is changed. Exits with 1 on a false alarm or a missed mutant. A FILE gives the
calls instead, one a line.
"""

import collections
import contextlib
import functools
import itertools
import json
import re
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import torch

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "kernels/python"))

from ksweep.aten import calls, inputs, judging, reference, shapes
from ksweep.failures import Unsupported, Wrong
from ksweep_analysis.workload import replay
from ksweep_analysis.workload.trace_records import Trace

NEAR = r"nn\.functional\.(?!.*(attention|unpool|margin))|linalg\.(chol|eigh|inv_ex|qr|solve|svd$)"


def traced_calls(work) -> set[str]:
    with torch.profiler.profile(
        activities=[torch.profiler.ProfilerActivity.CPU], record_shapes=True
    ) as profile:
        work()
    with tempfile.NamedTemporaryFile(suffix=".json") as file:
        profile.export_chrome_trace(file.name)
        trace = Trace(Path(file.name))
        for event in json.loads(trace.path.read_text())["traceEvents"]:
            trace.add(event)
    known = (each for each in trace.operators() if each.name in replay.OPERATORS)
    found = (replay.call_of(each, Counter()) for each in known)
    return {each.parameters[0][1] for each in found if not isinstance(each, str)}


def sampled_calls(device: str, pattern: str, samples: int) -> set[str]:
    from torch.testing._internal.common_methods_invocations import op_db

    def work(info) -> None:
        for dtype in (torch.float32, torch.bfloat16, torch.complex64):
            with contextlib.suppress(Exception):
                given = info.sample_inputs(device, dtype, info.supports_autograd)
                for sample in itertools.islice(given, 1, 3 * samples, 3):
                    result = calls.tensors_in(info(sample.input, *sample.args, **sample.kwargs))[0]
                    if result.requires_grad:
                        result.backward(torch.ones_like(result))

    def is_wanted(name: str) -> bool:
        is_near = f"aten::{name}" in replay.OPERATORS or re.match(NEAR, name)
        return bool(is_near and re.search(pattern, name))

    wanted = [info for info in op_db if is_wanted(info.name)]
    return set().union(*(traced_calls(functools.partial(work, info)) for info in wanted))


def filled(call: calls.Call, device: str) -> calls.Arguments:
    shapes.require_fit(call)
    arguments = dict(call.arguments)
    for name in call.operands:
        tensors = calls.tensors_in(arguments[name])
        size = sum(each.untyped_storage().nbytes() // 256 * 256 + 256 for each in tensors)
        arguments[name] = call.place(name, torch.zeros(size, dtype=torch.uint8, device=device))
        for tensor in calls.tensors_in(arguments[name]):
            if calls.is_float(tensor):
                inputs.storage_of(tensor).uniform_(-1, 1)
        if rule := inputs.rule_for(call, name):
            rule(arguments[name], arguments)
    return arguments


def verdict(text: str, device: str) -> str:
    call = calls.read_call(text)
    given = filled(call, device)
    used = given | {name: calls.map_tensors(torch.clone, given[name]) for name in call.changed}
    got = reference.results_of(call, call.operator(**used), used)
    judge = judging.Judge(call, is_tf32=False)
    try:
        judge.judge(given, got)
    except Wrong as error:
        return f"FALSE ALARM: {error}"
    if not got or got[0] is None or got[0].numel() == 0 or call.name in reference.RANDOM:
        return "ok"
    got[0] = got[0].clone(memory_format=torch.contiguous_format)
    last = got[0].view(-1)[-1:]
    step = max(judging.rms_of(got[0]), 0.01) if calls.is_float(last) else 1
    last.copy_(~last if last.dtype == torch.bool else last + step * (1 + last.abs() / step))
    try:
        judge.judge(given, got)
    except Wrong:
        return "ok"
    return "MISSED MUTANT" if last.isfinite() else "ok"


def main() -> int:
    device, pattern, samples = [*sys.argv[1:], *["cpu", "", "3"][len(sys.argv) - 1 :]]
    warnings.simplefilter("ignore")
    torch.backends.cudnn.allow_tf32 = False
    if Path(pattern).is_file():
        texts = Path(pattern).read_text().splitlines()
    else:
        texts = sorted(sampled_calls(device, pattern, int(samples)))
    counts, shown = collections.Counter(), set()
    for text in texts:
        try:
            found = verdict(text, device)
        except NotImplementedError:
            continue
        except (Unsupported, RuntimeError, IndexError, ValueError) as error:
            found = f"unsupported: {type(error).__name__}: {error}".splitlines()[0]
        kind = found.partition(":")[0]
        counts[kind] += 1
        if kind != "ok" and (key := (text.partition("(")[0], found[:30])) not in shown:
            shown.add(key)
            print(f"{text[:200]}\n    {found[:200]}", flush=True)
    print(dict(counts), "of", len({text.partition("(")[0] for text in texts}), "operators")
    return 1 if counts["FALSE ALARM"] or counts["MISSED MUTANT"] else 0


if __name__ == "__main__":
    sys.exit(main())
