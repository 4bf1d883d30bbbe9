"""Reads the kernels that a CUDA graph replays by an eager trace of the same step."""

from collections import Counter, defaultdict

from .calls import Call
from .trace_records import Kernel


def explain_graph(calls: list[Call], eager: list[Call]) -> list[Call] | None:
    """A graph's kernels as the calls that launch them in an eager step: the nth of a name and grid
    in one is the nth in the other. None if the eager step is another."""
    launchers: dict[object, list[Call]] = defaultdict(list)
    for kernel, call in _in_order(eager):
        launchers[kernel.name, kernel.blocks, kernel.size_bytes].append(call)
    seen: Counter[object] = Counter()
    explained: dict[tuple[Call, int], Call] = {}
    replaced = set()
    for kernel, call in _in_order(calls):
        key = kernel.name, kernel.blocks, kernel.size_bytes
        if key in launchers and kernel.in_graph:
            step, nth = divmod(seen[key], len(launchers[key]))
            launcher = launchers[key][nth]
            explained.setdefault((launcher, step), Call(launcher.works, [])).kernels.append(kernel)
            replaced.add(call)
        seen[key] += 1
    if graph_us(list(explained.values())) < graph_us(calls) / 2:
        return None
    return [call for call in calls if call not in replaced] + list(explained.values())


def graph_us(calls: list[Call]) -> float:
    return sum(kernel.duration_us for call in calls for kernel in call.kernels if kernel.in_graph)


def _in_order(calls: list[Call]) -> list[tuple[Kernel, Call]]:
    pairs = ((kernel, call) for call in calls for kernel in call.kernels)
    return sorted(pairs, key=lambda pair: pair[0].start_us)
