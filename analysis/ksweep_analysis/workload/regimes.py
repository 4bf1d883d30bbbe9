"""How to run each case of a workload so that it takes the time that it took in its step."""

from .problems import ARITHMETIC, CPU, GPU, MEMORY, MKL, NETWORK, Problem, Row, Work, Workload
from .replay import bytes_of

BY_PYTORCH = ("layer_norm", "rms_norm", "batch_norm")  # which has kernels of its own for these
ADDED_TO = {("kind", "c2r"), ("bias", True)}  # with these, it runs a kernel beside the library's
BY_CPU_LIBRARIES = ("matmul", "conv2d", "fft", "solve", "eigh", "spmv", "copy")
SMALL_NORM_BYTES = 4 << 20
# A step runs at the power cap if products whose calls are this long take this share of its time.
LONG_CALL_S, AT_CAP = 5e-5, 0.75
MAX_SUSTAINED = 12  # cases of such a step, as each takes about three seconds
POWER_CASES, POWER_SHARE = 6, 0.8  # the most that measure power, and the time that they stand for


def add_sustained(workload: Workload, room: int) -> None:
    """A GPU's heaviest cases run sustained: as they are if the step is at the power cap, or else
    once more and without calls, for their power. There is `room` for so many more cases."""
    rows = sorted(workload.rows.values(), key=lambda row: -row.seconds)
    products = [row for row in rows if _fills_the_device(row)]
    is_capped = sum(row.seconds for row in products) > AT_CAP * sum(row.seconds for row in rows)
    for row in products[:MAX_SUSTAINED] if is_capped else []:
        del workload.rows[row.work]
        row.work = row.work._replace(sustained=True)
        workload.rows[row.work] = row
    left_s = POWER_SHARE * workload.compute_s - sum(r.seconds for r in rows if r.work.sustained)
    bursts = [r for r in rows if r.work.is_run and not (r.work.sustained or r.work.may_hide)]
    # What memory limits draws less than products do, so its heaviest case is never left out.
    streaming = next((row for row in bursts if row.work.limit == MEMORY and row.seconds), None)
    for row in sorted(bursts, key=lambda row: row is not streaming)[:room]:
        if left_s > 0 or row is streaming:
            workload.add(Work(row.work.problem, "power", sustained=True), 0, calls=0)
            left_s -= row.seconds


def _fills_the_device(row: Row) -> bool:
    multiplies = row.work.limit == ARITHMETIC and not _streams_weights(row.work.problem)
    return row.work.is_run and multiplies and row.call_s > LONG_CALL_S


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
        is_pytorchs = found.op.startswith(BY_PYTORCH) or bool(ADDED_TO & set(found.parameters))
    else:
        is_plain = found.op.startswith(BY_CPU_LIBRARIES) and found.dtype in ("f32", "f64")
        is_pytorchs = CPU in workload.clocks and not is_plain and found.op != "aten"
    words += ["threads=1"] * (workload.clocks == {MKL} and not workload.is_threaded)
    words += ["impl=torch"] * is_pytorchs
    words += ["timer=device", "load=sustained" if work.sustained else "load=burst"] * on_gpu
    return " ".join(words + ["cache=cold"] * _streams_weights(found))


def _streams_weights(found: Problem) -> bool:
    """A call's activations are fresh in the cache, but its weights were last read a step ago."""
    if found.op == "attention":
        return found.size("seq_kv") > 8 * found.size("seq_q")
    if found.op == "aten":  # in inference, two of a batch norm's three kernels only fetch weights
        call = str(found.parameters[0][1])
        return call.startswith("batch_norm(") and bytes_of(call) < SMALL_NORM_BYTES
    m, n, k = map(found.size, "mnk")
    return found.op.endswith("matmul") and n * k > max(4 * m * (n + k), 1 << 18)
