"""impl=torch and the backend torch, on PyTorch's CPU device and on a GPU.

An interpreter takes seconds to start, so each test is one sweep.
"""

import subprocess

import pytest

import harness
from harness import QUICK, ROOT

KERNELS = f"--plugin={ROOT}/tests/plugins/torch_kernels.py"
ON_HOST = {"KSWEEP_TORCH_DEVICE": "cpu"}


def place(name, backend, native, *marks):
    return pytest.param((backend, native, ON_HOST if native == "cpu" else {}), id=name, marks=marks)


TORCH_ON_HOST = place("torch_on_host", "torch", "cpu", pytest.mark.full)
CUDA = place("cuda", "cuda", "cuda", pytest.mark.gpu)
TORCH_ON_GPU = place("torch_on_gpu", "torch", "cuda", pytest.mark.gpu)


@pytest.fixture
def sweep(run, torch_python, where, tmp_path):
    """Runs a sweep's text, in which BACKEND is the one under test and NATIVE its peer in C."""
    backend, native, env = where

    def run_text(text, *words, keep_executor=False):
        path = tmp_path / "sweep.yaml"
        path.write_text(text.replace("BACKEND", backend).replace("NATIVE", native))
        keep = {"KSWEEP_KEEP_EXECUTOR": "1"} if keep_executor else {}
        return run(path, f"--python={torch_python}", *words, env=env | keep, code=None)

    return run_text


def assert_all(holds, rows):
    shown = ["op", "backend", "dtype", "problem", "timer", "options", "status", "message"]
    assert len(rows) > 0 and holds.all(), rows[~holds][shown].to_csv(index=False)


@pytest.mark.parametrize("where", [TORCH_ON_HOST, CUDA, TORCH_ON_GPU])
def test_every_op_is_right_and_names_its_kernels(sweep, where):
    text = (ROOT / "tests/torch_ops.yaml").read_text()
    backends = "cpu,torch" if where[1] == "cpu" else where[0]
    rows = sweep(text, f"backend={backends}", "timer=device")
    declined = (rows.op == "fft") & rows.dtype.isin(["f16", "bf16"])
    if where[1] == "cpu":
        declined |= (rows.dtype == "tf32") | (
            (rows.op == "layer_norm_backward") & (rows.dtype == "bf16")
        )
    else:
        declined |= (rows.op == "attention_backward") & (rows.dtype != "bf16")
    assert_all((rows.status == "ok") | (declined & (rows.status == "unsupported")), rows)
    ran = rows[rows.status == "ok"]
    assert ran.op.nunique() == 20 and ran.library.str.startswith("PyTorch 2").all()
    names_operators = (ran.timed_by == "span") | (where[1] == "cpu")
    assert_all(ran.algorithm.str.startswith("aten::") == names_operators, ran)
    assert_all(ran.algorithm != "", ran)
    if where[1] == "cpu":  # so both backends gave it the same bits, whatever the op asks of inputs
        ran = ran[ran.digest != ""]
        assert_all(ran.groupby("problem_id").digest.transform("nunique") == 1, ran)


@pytest.mark.parametrize("where", [TORCH_ON_HOST, CUDA, TORCH_ON_GPU])
def test_compiled_ops_are_right_and_whole(sweep, where):
    """On a CPU each kernel takes seconds to compile, so there a few stand for all."""
    rest = """
          - {op: matmul, m: 48, n: 32, k: 144, trans_b: true, dtype: [tf32, fp8, int8]}
          - {op: [layer_norm, layer_norm_backward], rows: 70, hidden: 131}
          - {op: [batch_norm, batch_norm_backward], batch: 9, channels: 10, size: 7}
          - {op: [conv2d, conv2d_backward_weights], in_channels: 4, out_channels: 6,
             size: 9, kernel: 2}
          - {op: attention, heads: 4, head_dim: 64, seq_q: 32, seq_kv: 128, causal: true}
          - {op: copy, bytes: 4Ki}
    """
    rows = sweep(
        """
        defaults: {backend: BACKEND, impl: compiled, timer: device, cache: cold, samples: 3}
        sweeps:
          - {op: [matmul, matmul_bias_relu], m: 35, n: 17, k: 129}
          - {op: fft, n: 12, batch: 3, kind: c2r}
          - {op: rms_norm, rows: 70, hidden: 131}"""
        + rest * (where[1] == "cuda")
    )
    assert_all((rows.status == "ok") & (rows.message == "") & (rows.algorithm != ""), rows)


@pytest.mark.parametrize("where", [TORCH_ON_HOST, CUDA, TORCH_ON_GPU])
def test_every_setting_gives_the_same_checked_output(sweep):
    rows = sweep("""
        defaults: {backend: BACKEND, impl: torch, warmup: 1, samples: 3, cache: [hot, cold]}
        sweeps:
          - {op: layer_norm, rows: 300, hidden: 200, verify: [sample, every], timer: [sync, device]}
          - {op: layer_norm, rows: 300, hidden: 200, residency: [alloc, upload, roundtrip],
             pinned: [false, true]}
          - {op: layer_norm, rows: 300, hidden: 200, load: sustained, timer: device, cache: cold}
          - {op: copy, bytes: 1Mi, direction: [h2d, d2h], pinned: true, timer: [sync, device]}
          - {op: fft, n: 64, batch: 4, kind: c2r, timer: device}
    """)
    assert_all(rows.status == "ok", rows)
    assert len(rows) == 31 and set(rows.groupby("op").digest.nunique()) == {1}


@pytest.mark.parametrize("where", [TORCH_ON_HOST, TORCH_ON_GPU])
def test_the_backend_fills_and_digests_as_the_native_one_does(sweep, where):
    """A copy's digest is that of its input. The longer ones take several pieces."""
    longer = 8 * (2**16 if where[1] == "cpu" else 2**23) + 24
    rows = sweep(f"""
        defaults: {{backend: [BACKEND, NATIVE], op: copy, warmup: 0, samples: 1}}
        sweeps:
          - {{bytes: [8, {longer}], dtype: [f64, f32, f16, bf16, fp8, int8]}}
          - {{bytes: [3, 4099], dtype: int8}}
    """)
    assert_all((rows.status == "ok") & (rows.rel_error == 0) & (rows.digest != ""), rows)
    assert len(rows) == 28 and set(rows.groupby("problem_id").digest.nunique()) == {1}
    if where[1] == "cuda":
        assert rows.uuid.nunique() == 1 and rows.device.nunique() == 2


@pytest.mark.parametrize("where", [TORCH_ON_HOST, CUDA, TORCH_ON_GPU])
def test_temporaries_are_safe_and_faults_are_caught(sweep, where):
    faults = {
        ("torch", "cpu"): {
            "skips_one": "1 of 3072",
            "spoils_input": "3 of its elements, from element 50 on",
            "overruns": "4 of the 4096 bytes",
        },
        ("cuda", "cuda"): {"other_stream": "stream", "tf32": ""},
        ("torch", "cuda"): {"other_stream": "3072"},
    }[where[:2]]
    rows = sweep(
        f"""
        defaults: {{op: matmul, backend: BACKEND, impl: mine, timer: device, warmup: 1, samples: 3}}
        sweeps:
          - {{size: [256, 512], cache: [hot, cold], verify: every, opt.way: temporaries}}
          - {{m: 64, n: 48, k: 128, opt.way: [{", ".join(faults)}]}}
        """,
        KERNELS,
    )
    ways = rows.options.str.removeprefix("way=")
    assert_all(rows.status == ways.map(lambda way: "wrong" if way in faults else "ok"), rows)
    assert all(faults.get(way, "") in text for way, text in zip(ways, rows.message, strict=True))


@pytest.mark.parametrize("where", [CUDA, TORCH_ON_GPU])
def test_a_call_that_cannot_be_recorded_is_timed_and_spoils_nothing_after_it(sweep):
    rows = sweep(
        """
        defaults: {op: copy, backend: BACKEND, bytes: 256Mi, timer: device, samples: 5, repeats: 2}
        sweeps: [{impl: unrecordable, opt.way: [item, device, random]}, {impl: torch}]
        """,
        KERNELS,
    )
    assert_all(rows.timed_by == rows.impl.map({"torch": "graph", "unrecordable": "span"}), rows)
    assert_all(rows.min_s > 0.9 * rows[rows.impl == "torch"].min_s.min(), rows)


@pytest.mark.parametrize("where", [TORCH_ON_HOST, CUDA, TORCH_ON_GPU])
def test_repeats_move_operands_by_whole_pages(sweep):
    rows = sweep(
        """
        {op: copy, backend: BACKEND, impl: located, bytes: 4Mi, repeats: 5, warmup: 1, samples: 2}
        """,
        KERNELS,
    )
    assert_all((rows.status == "ok") & rows.message.str.endswith(" 0"), rows)
    assert rows.message.nunique() >= 4, rows.message


@pytest.mark.parametrize("where", [TORCH_ON_HOST])
def test_gpu_means_torch_where_nothing_native_is(sweep):
    if harness.has_gpu():
        pytest.skip("gpu means cuda here")
    rows = sweep("""
        defaults: {backend: gpu, warmup: 1, samples: 3}
        sweeps:
          - {op: matmul, size: 8}
          - {op: memory_test, bytes: 4Ki}
          - {op: copy, bytes: 1e15}
    """).set_index("op")
    assert set(rows.backend) == {"torch"}
    assert dict(rows.status) == {"matmul": "ok", "memory_test": "ok", "copy": "oom"}


@pytest.mark.parametrize("where", [TORCH_ON_HOST, TORCH_ON_GPU])
def test_memory_faults_are_named_and_sound_memory_and_waits_pass(sweep):
    rows = sweep(
        """
        defaults: {op: memory_test, backend: torch, timer: [sync, device], warmup: 1, samples: 5}
        sweeps:
          - {bytes: [4095, 4096, 1000000, 1e15]}
          - {op: wait, us: 2000}
          - {impl: faulty, bytes: 4100Ki, timer: device, opt.seed: [0, 1, 2, 3],
             opt.fault: [flip, cancelling, stuck, alias]}
        """,
        f"--plugin={ROOT}/tests/plugins/bad_torch_memory.py",
        keep_executor=True,
    )
    waits, faulty = rows[rows.op == "wait"], rows[rows.impl == "faulty"]
    assert_all(waits.min_s > 1.6e-3, waits)
    sound = rows[(rows.op == "memory_test") & (rows.impl == "torch")]
    statuses = {4095: "unsupported", 4096: "ok", 1000000: "ok", 1e15: "oom"}
    assert_all(sound.status == sound.bytes.map(statuses), sound)
    assert len(faulty) == 16
    assert_all((faulty.status == "wrong") & faulty.message.str.startswith("bit "), faulty)
    flips = faulty[faulty.options.str.contains("flip")]
    for row in flips.itertuples():
        bit, offset = row.algorithm.split()
        assert row.message.startswith(f"bit {bit} ") and f"(offset {offset})" in row.message
        assert row.message.endswith("wrong words: 1")


def run_script(python, text):
    env = harness.environment({"PYTHONPATH": str(ROOT / "kernels/python")})
    subprocess.run([python, "-c", text], env=env, check=True)


PLACING = """
from ksweep import abi
from ksweep.pytorch import memory, platforms

buffers = memory.Memory(platforms.Host())
for size, unit in (1, 256), (8191, 4096), (8192, 8192), (3 << 19, 1 << 20), (9 << 20, 2 << 20):
    for _ in range(8):
        start = buffers.alloc(abi.Memory.DEVICE_MEMORY, size + 2 * abi.GUARD_BYTES)
        assert (start + abi.GUARD_BYTES) % unit == 0, size
"""


@pytest.mark.full
def test_data_is_aligned_as_on_the_backend_cuda(torch_python):
    run_script(torch_python, PLACING)


SLOW_LAUNCHES = """
import itertools, types
from ksweep.pytorch import platforms, timer

host_s = device_s = 0.0
timer.time = types.SimpleNamespace(perf_counter=lambda: host_s)

def queue(launch_s, run_s):
    global host_s, device_s
    host_s += launch_s
    device_s = max(device_s, host_s) + run_s

class Event(platforms.HostEvent):
    def record(self):
        queue(3e-6, 1e-6)
        self.time_s = device_s

    def synchronize(self):
        queue(max(self.time_s - host_s, 0), 0)

class Simulated(platforms.Host):
    event = Event

    def capture(self, work):
        global kernels_s
        kernels_s = []
        work()
        count, run_s = len(kernels_s), sum(kernels_s)
        queue(50e-6 + 8e-6 * count, 0)
        if not (streams and count > 1000):
            return lambda: queue(5e-6 + 1e-6 * count, run_s)

        def stream():  # the launch waits while 1,000 kernels are queued
            queue(5e-6, run_s)
            queue(device_s - host_s - 1000 * run_s / count, 0)

        return stream

kernels_s, streams = [], False
timer.torch.cumsum = lambda *_, out: kernels_s.append(48e-6)
timer.torch.Tensor.neg_ = lambda _: kernels_s.append(1e-6)
stopwatch = timer.Timer(Simulated())
graphs = (1, 30e-6), (128, 2e-6), (1020, 39e-6), (2516, 16e-6), (8192, 1e-6)
for (count, each_s), streams in itertools.product(graphs, (False, True)):
    recording = stopwatch.record(lambda: kernels_s.extend([each_s] * count))
    for _ in range(5):
        begun_s = host_s
        time_s = stopwatch.time_s(recording)
        assert abs(time_s - count * each_s) < 1e-7, (count, time_s)
    needed_s = 0 if streams and count > 1000 else 1e-6 * count
    assert host_s - begun_s - time_s < 150e-6 + 1.3 * needed_s, (count, "it idles the device")
"""


@pytest.mark.full
def test_the_timer_waits_out_a_slow_launch_and_no_longer(torch_python):
    """On a simulated clock, with the costs of an H100 that has the profiler attached."""
    run_script(torch_python, SLOW_LAUNCHES)


@pytest.mark.gpu
@pytest.mark.parametrize("where", [CUDA])
def test_the_triton_example_is_right(sweep):
    rows = sweep(
        """
        defaults: {op: matmul, backend: gpu, impl: [cublas, triton], timer: device, samples: 3}
        sweeps:
          - {m: 2350, n: 170, k: 129, batch: 2, trans_b: true, dtype: f16, verify: full}
          - {size: [256, 512], dtype: f32, opt.block_k: 32, opt.block_n: 32}
        """,
        f"--plugin={ROOT}/examples/triton_matmul.py",
        *QUICK,
    )
    assert_all(rows.status == "ok", rows)
    assert len(rows) == 6 and rows[rows.impl == "triton"].library.str.contains("triton 3").all()
