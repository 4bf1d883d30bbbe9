"""How to run each case of a workload so that it takes the time that it took in its step."""

from .problems import CPU, GPU, MKL, NETWORK, Problem, Row, Workload

# PyTorch has kernels of its own for these, or adds work to the library's.
BY_PYTORCH = ("layer_norm", "rms_norm", "batch_norm")
BY_CPU_LIBRARIES = ("matmul", "conv2d", "fft", "solve", "eigh", "spmv", "copy")


def regime_of(row: Row, workload: Workload) -> str:
    work, found = row.work, row.work.problem
    if not work.is_run:
        return ""
    on_gpu = GPU in workload.clocks
    words = ["backend=gpu" if on_gpu else "backend=cpu"]
    if work.limited_by == NETWORK:
        return words[0]
    if work.crosses_bus:
        return " ".join(words + ["pinned=true"] * work.pinned)
    if on_gpu:
        is_pytorchs = found.op.startswith(BY_PYTORCH) or ("kind", "c2r") in found.parameters
    else:
        is_plain = found.op.startswith(BY_CPU_LIBRARIES) and found.dtype in ("f32", "f64")
        is_pytorchs = CPU in workload.clocks and not is_plain and found.op != "aten"
    words += ["threads=1"] * (workload.clocks == {MKL} and not workload.is_threaded)
    words += ["impl=torch"] * is_pytorchs + ["timer=device"] * on_gpu
    return " ".join(words + ["cache=cold"] * _streams_weights(found))


def _streams_weights(found: Problem) -> bool:
    """A call's activations are fresh in the cache, but its weights were last read a step ago."""
    if found.op == "attention":
        return found.size("seq_kv") > 8 * found.size("seq_q")
    m, n, k = map(found.size, "mnk")
    return found.op.endswith("matmul") and n * k > max(4 * m * (n + k), 1 << 18)
