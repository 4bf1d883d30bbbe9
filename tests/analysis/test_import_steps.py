"""Each moment of a traced step lands in one row, however the trace is damaged or crowded."""

import json
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import harness
from traces import F32, Tensor, recorded

ALL_REDUCE = {"Collective name": "allreduce", "Group size": 8, "dtype": "BFloat16"}
SIZED = ALL_REDUCE | {"In msg nelems": 4096, "Out msg nelems": 4096}


class Step:
    """A GPU's trace with launches, in which a kernel starts when its stream is free."""

    def __init__(self):
        self.events, self.count, self.free = [], 0, {}

    def event(self, category, name, start, duration, lane, args):
        self.events.append(
            {"ph": "X", "cat": category, "name": name, "pid": lane[0], "tid": lane[1]}
            | {"ts": 7e12 + start, "dur": duration, "args": args}
        )

    def call(self, name, args, *kernels, stream=7, wait=0, launch="cudaLaunchKernel", **told):
        self.count += 1
        link, now = {"External id": self.count, "correlation": 100 + self.count}, self.count
        if name:
            self.event("cpu_op", name, now, 0.9, (1, 1), link | recorded(args))
        self.event("cuda_runtime", launch, now + 0.1, 0.1, (1, 1), link)
        start = self.free.get(stream, 900) + wait
        for kernel, duration in kernels:
            self.event("kernel", kernel, start, duration, (0, stream), link | told)
            start += duration
        self.free[stream] = start
        return self

    def product(self, m, duration, kernel="gemm", **more):
        factors = [Tensor([m, 512], kind=F32), Tensor([512, 768], kind=F32)]
        return self.call("aten::mm", factors, (kernel, duration), **more)

    def of(self, category):
        return [event for event in self.events if event["cat"] == category]

    def text(self):
        return json.dumps({"schemaVersion": 1, "traceEvents": self.events, "traceName": "a"})


def sound():
    return Step().product(64, 9000).call("custom::sum", [], ("summing", 1000))


@pytest.fixture
def imported(analyze):
    def read(*steps_and_words):
        words = []
        for i, each in enumerate(steps_and_words):
            if not isinstance(each, str):
                content = each.text().encode() if isinstance(each, Step) else each
                Path(f"{i}.json").write_bytes(content)
            words.append(each if isinstance(each, str) else f"{i}.json")
        read.printed = analyze("import", *words)
        read.rows = pd.read_csv("workload.csv", keep_default_na=False)
        return read.rows.query("name not in ('memory speed', 'power')")

    return read


def times_us(rows, by="name"):
    return (rows.groupby(by)["traced_s"].sum() * 1e6).loc[lambda us: us > 0].to_dict()


SOUND = approx({"aten::mm": 9000, "custom::sum": 1000})


@pytest.mark.parametrize("seed", range(8))
def test_the_rows_add_up_to_the_time_of_each_device(imported, seed):
    draw, step = random.Random(seed), Step()
    for _ in range(60):
        us, lane = draw.randint(1, 400), dict(stream=draw.choice([7, 8]), wait=draw.randint(0, 300))
        kind = draw.random()
        if kind < 0.6:
            step.product(draw.randint(1, 3000), us, **lane)
        elif kind < 0.8:
            step.call("custom::a", [Tensor([draw.randint(1, 10**8)])], ("b", us), ("c", 3), **lane)
        else:
            told = draw.choice([SIZED, {}])
            step.call("", [], ("ncclDevKernel_Generic", us), **lane | {"stream": 20}, **told)
    draw.shuffle(step.events)
    spans = [(int(k["ts"] - 7e12), k["dur"], k["tid"] == 20) for k in step.of("kernel")]
    busy = np.zeros((2, max(start + us for start, us, _ in spans)), bool)
    for start, us, communicates in spans:
        busy[int(communicates), start : start + us] = True
    busy = busy[:, min(spans)[0] :]
    rows = imported(step, f"--max-cases={draw.choice([1, 4, 20, 99])}")
    kinds = rows["limited_by"].where(rows["limited_by"].isin(["network", "host"]), "compute")
    expected = dict(compute=busy[0], network=busy[1] & ~busy[0], host=~busy.any(axis=0))
    assert times_us(rows, kinds) == approx({k: v.sum() for k, v in expected.items()}, abs=0.1)


def test_communication_is_apart_and_can_be_run_where_its_size_is_known(imported):
    step = sound().call("record_param_comms", [], ("ncclDevKernel", 9500), stream=20, **SIZED)
    step.call("", [], ("rccl_main_kernel", 2500), stream=20, **ALL_REDUCE | {"Comms Id": 2**64 - 9})
    rows = imported(step).set_index("op")
    assert "cover 90.0% of 10.00 ms" in imported.printed.out
    assert rows.loc["communication", ["traced_s", "overlapped_s"]].tolist() == [2e-3, "0.000500000"]
    told = rows.loc["all_reduce", ["dtype", "bytes", "traced_ranks", "limited_by", "traced_s"]]
    assert told.tolist() == ["bf16", "8192", "8", "network", 0]
    assert "all_reduce" in harness.ksweep("plan", "shapes=workload.csv", "backend=cpu").stdout


@pytest.mark.parametrize(
    "kernel", ["multimem_all_gather_kernel<bf16>", "mscclKernel_Sum", "trt::AllToAllKernel(int)"]
)
def test_any_librarys_communication_is_known(imported, kernel):
    step = sound().call("custom::send", [], (kernel, 9000), stream=20)
    assert times_us(imported(step)) == SOUND
    assert "runs for 9.00 ms more" in imported.printed.out


def test_a_gpu_that_waits_for_the_hosts_collective_is_not_idle(imported):
    step = sound()
    step.event("user_annotation", "gloo:all_gather", 9900, 5000, (1, 2), recorded([Tensor([50])]))
    step.event("cpu_op", "aten::view", 14_900, 1, (1, 1), recorded([]))
    rows = imported(step)
    assert times_us(rows, "op") == approx({"matmul": 9000, "other": 1000, "communication": 4000})
    job = '{"distributedInfo": {"world_size": 4, "pg_config": [{"pg_size": %d}]}, '
    assert "all_gather" not in set(imported((job % 2 + step.text()[1:]).encode())["op"])
    row = imported((job % 4 + step.text()[1:]).encode()).set_index("op").loc["all_gather"]
    assert row[["dtype", "bytes", "traced_ranks"]].tolist() == ["bf16", "400", "4"]


def test_a_copy_from_the_host_takes_no_time_from_the_kernels_that_hide_it(imported):
    upload, x = ("Memcpy HtoD (Pinned -> Device)", 12_000), Tensor([1 << 27])
    rows = imported(sound().call("aten::copy_", [x, x], upload, stream=9, bytes=1 << 28))
    assert times_us(rows, "op") == approx({"matmul": 9000, "other": 1000, "copy": 2000})
    assert rows.query("op == 'copy'")["overlapped_s"].tolist() == ["0.010000000"]


@pytest.mark.parametrize(("wait_us", "step_ms"), [(0, 10), (9000, 20)])
def test_devices_that_take_turns_do_not_wait_for_the_host(imported, wait_us, step_ms):
    step = Step().product(64, 9000).product(128, 9000, stream=8, wait=wait_us)
    step.of("kernel")[1]["pid"] = 1
    rows = imported(step, f"--step-time={step_ms}ms")
    assert times_us(rows) == approx({"aten::mm": 18_000, "idle": 2000})


def test_idle_time_is_a_row_that_the_real_step_time_corrects(imported, refusal):
    step = sound().product(64, 2000, wait=18000)
    idle = imported(step).set_index("op").loc["idle"]
    assert (idle["traced_s"], idle["stand_in"], idle["limited_by"]) == (0.018, "true", "host")
    assert "waits for its host" in imported.printed.out
    rows = imported(step, "--step-time=20ms")
    assert times_us(rows)["idle"] == approx(8000) and "stand_in" not in rows
    assert imported(step, "--step-time=11ms")["traced_s"].sum() == approx(0.011)
    assert "alone take 12 ms" in refusal("import", "0.json", "--step-time=5ms")
    for number in 1, 3, 5:  # nothing happens in the last
        step.event("user_annotation", f"ProfilerStep#{number}", number, 1, (1, 1), {})
    assert times_us(imported(step, "--step-time=10ms"))["idle"] == approx(8000)


def test_the_hosts_work_before_the_first_kernel_is_idle_time_but_the_profilers_is_not(imported):
    step = sound()
    step.event("cpu_op", "aten::stack", -50_000, 40_000, (1, 1), recorded([]))
    step.event("overhead", "Activity Buffer Request", -3000, 2000, (-1, 0), {})
    assert times_us(imported(step))["idle"] == approx(48_000, abs=2)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"FRAME", b"model.py(7): \xe9\xff"),
        (b"FRAME", rb"C:\Users\new\model.py"),
        (b"FRAME", b'say "so"\n'),
        (b'"correlation": 101}', b'"correlation": 101, "memory bandwidth (GB/s)": inf}'),
        (b'"correlation": 101}', b'"correlation": 101, "Process Group Description": ,"a": 1}'),
        (b'"correlation": 101}', b'"correlation": 101, "id": 99999999999999999999999}'),
        (b'"gemm"', b'"gemm<"a">"'),
        (b'{"schema', b'\xef\xbb\xbf {"schema'),
        (b'}], "traceName', b'},\n], "traceName'),
    ],
)
def test_what_the_profiler_writes_badly_changes_nothing(imported, old, new):
    step = sound()
    for _ in range(900):  # across the pieces in which a file is read
        step.event("python_function", "FRAME", 0, 1, (1, 1), {})
    text = step.text().encode()
    assert old in text
    assert times_us(imported(text.replace(old, new))) == SOUND
    assert not imported.printed.err


def test_a_cut_or_a_hole_anywhere_is_refused(refusal):
    text, draw = sound().text().encode(), random.Random(1)
    end = text.rindex(b"]")
    for at in draw.sample(range(40, end - 60), 25):
        for damaged in text[:at], text[:at] + bytes(50) + text[at + 50 :]:
            Path("a.json").write_bytes(damaged)
            assert "a.json: " in refusal("import", "a.json")


def test_kernels_from_before_the_trace_and_double_records_are_left_out(imported):
    step = sound()
    step.event("kernel", "gemm", -9000, 9900, (0, 7), {"correlation": 3})
    step.event("kernel", "ncclDevKernel", 0, 30_000, (0, 20), {"correlation": 4})
    step.events += step.events[:6]
    rows = imported(step)
    assert times_us(rows) == SOUND and rows["calls"].sum() == 2
    assert "Left out: 2 kernels" in imported.printed.out and not imported.printed.err


@pytest.mark.parametrize(
    "false", [{"dur": 2**64}, {"dur": 5e8}, {"dur": -4}, {"dur": float("nan")}, {"ts": 0}]
)
def test_a_kernel_with_impossible_times_is_left_out(imported, false):
    step = sound().product(8, 5)
    step.of("kernel")[-1].update(false)
    assert times_us(imported(step)) == SOUND
    assert "impossible" in imported.printed.err


def test_a_kernel_without_a_launch_cannot_start_days_earlier(imported):
    step = sound()
    step.event("gpu_memset", "Memset", -7e12, 2, (0, 7), {"correlation": 500})
    assert times_us(imported(step)) == SOUND


@pytest.mark.parametrize(("m", "timeless"), [(64, False), (10**6, False), (8, True)])
def test_a_product_whose_launch_is_lost_too_or_that_has_no_time_is_missed(refusal, m, timeless):
    """It has an equal with a kernel, or is too quick for a CPU."""
    step = sound().product(m, 0)
    step.events.insert(0, step.events[-1] | {"cat": "gpu_memset", "name": "Memset", "dur": 2})
    step.events[0]["args"] = {"External id": 3}
    Path("a.json").write_text(step.text() if timeless else json.dumps(step.events[:-2]))
    assert "1 of 2 calls such as aten::mm have no time" in refusal("import", "a.json")


def test_a_product_that_the_host_does_itself_is_not_missed(imported):
    step = sound().product(8, 0)
    del step.events[-2:]
    assert times_us(imported(step)) == SOUND and not imported.printed.err


@pytest.mark.parametrize(("count", "false_us"), [(2, 2e5), (100, 900)])
def test_a_kernel_cannot_outlast_the_next_on_its_stream(imported, count, false_us):
    step = Step()
    for _ in range(1 + count):
        step.product(8, 5)
    step.of("kernel")[0]["dur"] = false_us
    assert times_us(imported(step)) == approx({"aten::mm": 5 * count})


@pytest.mark.parametrize("offset_us", [-1e6, 1e6])
def test_the_gpus_clock_may_differ_from_the_hosts(imported, offset_us):
    step = sound()
    step.event("cuda_runtime", "cudaDeviceSynchronize", 3, 10_900, (1, 1), {"correlation": 999})
    for kernel in step.of("kernel"):
        kernel["ts"] += offset_us
    assert times_us(imported(step)) == SOUND


@pytest.mark.parametrize("category", ["cpu_op", "cuda_runtime"])
@pytest.mark.parametrize(("false_us", "window"), [(7e15, "other"), (1e9, "Trace")])
def test_a_call_with_impossible_times_takes_nothing(imported, category, false_us, window):
    step = sound()
    step.event(window, "PyTorch Profiler (0)", 0, 11_000, ("Spans", 0), {})
    step.of(category)[0]["dur"] = false_us
    assert times_us(imported(step)) == SOUND
    assert ("aten::mm are impossible" in imported.printed.err) == (category == "cpu_op")


@pytest.mark.parametrize(("lost", "gap_us"), [(0, 5899), (50, 5000), (99, 5000)])
def test_lost_kernels_are_a_gap_if_few_and_refused_if_many(imported, refusal, lost, gap_us):
    step = Step()
    for i in range(100):
        step.product(64, 5000 if i == lost else 10)
    step.event("cuda_runtime", "cudaDeviceSynchronize", 200, 6690, (1, 1), {"correlation": 999})
    step.events.remove(step.of("kernel")[lost])
    assert times_us(imported(step)) == approx({"aten::mm": 990, "lost kernels": gap_us}, abs=0.2)
    assert "1 of 100 launches" in imported.printed.err and "aten::mm" in imported.printed.err
    Path("a.json").write_text(sound().call("aten::mm", []).text())
    assert "1 of 3 launches" in refusal("import", "a.json")


@pytest.mark.parametrize("key", ["Input Dims", "Input Strides", "Input type"])
@pytest.mark.parametrize("value", [[[[1], 2], [2, 3]], [None, None], "x", [[-4, 2], [2.5]]])
def test_senseless_arguments_lose_no_time(imported, key, value):
    step = sound()
    step.of("cpu_op")[0]["args"][key] = value
    assert times_us(imported(step)) == SOUND


def test_a_capture_launches_nothing(imported):
    step = sound().call("", [], launch="cudaStreamBeginCapture").call("aten::mm", [])
    assert times_us(imported(step.call("", [], launch="cudaStreamEndCapture"))) == SOUND


@pytest.mark.parametrize("kernel", ["Cijk_Ailk_S_MX_B_MT256", "cutlass_s1688gemm", "Gemm_XF32"])
def test_any_vendors_tf32_is_known(imported, kernel):
    assert imported(Step().product(8, 5, kernel))["dtype"].tolist() == ["tf32"]


@pytest.mark.parametrize("around", ["", "Torch-Compiled Region: 0/0", "aten::mm"])
def test_a_graph_is_read_by_an_eager_trace_or_kept_kernel_by_kernel(imported, around):
    graph = Step()
    for _ in range(2):
        kernels = ("gemm", 40), ("other", 5), ("gemm", 60)
        graph.call(around, [Tensor([8, 8])] * 2, *kernels, launch="cudaGraphLaunch")
    assert times_us(imported(graph)) == approx({"gemm": 200, "other": 10})
    assert "graphs replay 100%" in imported.printed.err and "nothing" in imported.printed.err
    rows = imported(Step().product(64, 1).product(128, 1, wait=500), graph).query("calls > 0")
    assert times_us(rows, "m") == approx({"64": 80, "128": 120, "": 10})
    assert rows["calls"].tolist() == [2, 2, 2]
    imported(Step().product(64, 1, grid=[3, 1, 1]), graph)
    assert "graphs replay" in imported.printed.err


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: text.replace("cpu_op", "Operator"), "too old"),
        (lambda text: text.replace("Concrete Inputs", "x"), "too old"),
        (lambda text: '[{"name": "mm", "ph": "X", "pid": "CPU functions"}]', "too old"),
        (lambda text: '{"schema": "1.0", "nodes": []}', "another's"),
        (lambda text: '{"traceEvents": [{"ph": "X", "name": "fusion.1"}]}', "another's"),
        (lambda text: text.replace('"pid": 1', '"pid": 2', 1), "several processes"),
        (lambda text: text.replace(": 102}", ": 101}"), "several processes"),
        (lambda text: text + text, "several traces"),
    ],
)
def test_a_trace_that_cannot_be_read_is_told_why(refusal, change, cause):
    Path("a.json").write_text(change(sound().text()))
    assert cause in refusal("import", "a.json")


def test_what_cannot_be_replayed_gets_a_case_with_the_same_limit(imported):
    x, table = Tensor([4096, 4096]), Tensor([200_000, 4096])
    step = Step().call("triton_poi_fused_addmm_0", [x, x], ("triton_poi_fused_addmm_0", 30))
    step.call("triton_red_fused_lookup_1", [table, x], ("triton_red_fused_lookup_1", 40))
    step.call("custom::product", [x, x], ("cutlass_gemm", 215))
    step.call("custom::search", [x], ("walk_tree", 9000))
    step.call("aten::copy_", [x, x], ("Memcpy HtoD (Pinned -> Device)", 700), bytes=1 << 25)
    step.call("custom::attend", [Tensor([8, 4096])], ("paged_attention_v1", 300))
    step.call("custom::norm", [x, x, x], ("partGradGammaBeta", 90))
    step.call("aten::cat", [Tensor([], kind="TensorList"), 0], ("CatArrayBatchedCopy", 80))
    rows = imported(step).set_index("name")
    assert rows.loc[["custom::attend", "custom::norm"], "op"].tolist() == ["other", "copy"]
    assert rows.loc["aten::cat", ["op", "bytes"]].tolist() == ["copy", str(10**8)]
    assert rows.loc["triton_poi_fused_addmm_0", "bytes"] == str(2 * 4096**2)
    assert int(rows.loc["triton_red_fused_lookup_1", "bytes"]) < 10**8
    product = rows.loc["custom::product"]
    assert product[["op", "dtype", "k", "stand_in"]].tolist() == ["matmul", "bf16", "4096", "true"]
    assert rows.loc["custom::search", ["op", "limited_by"]].tolist() == ["other", ""]
    assert rows.query("direction == 'h2d'")["regime"].tolist() == ["backend=gpu pinned=true"]


def experts():
    draw, step = random.Random(0), Step().product(100_000, 20_000)
    for _ in range(900):
        tokens = draw.randint(100, 900)
        step.product(tokens, tokens / 10)
    return step


@pytest.mark.parametrize(
    ("words", "cases", "error"), [((), 150, 0.005), (("--max-cases=9",), 9, 0.1)]
)
def test_near_shapes_merge_and_keep_their_calls_and_their_work(imported, words, cases, error):
    step = experts()
    rows = imported(step, *words).replace("", 0).astype({"merge_error": float})
    assert len(imported.rows) == cases and rows["calls"].sum() == 901
    assert rows.loc[0, ["m", "merge_error"]].tolist() == [100_000, 0]
    tokens = sum(event["args"]["Input Dims"][0][0] for event in step.of("cpu_op"))
    allowed = (rows["merge_error"] * rows["traced_s"]).sum() / rows["traced_s"].sum()
    assert abs((rows["m"] * rows["calls"]).sum() / tokens - 1) <= allowed <= error
    assert f"an error of {allowed:.1%}" in imported.printed.out


def test_the_tail_is_folded_only_into_a_case_with_its_limit(imported):
    step = Step().product(4096, 900).product(8, 9)
    step.call("aten::native_layer_norm", [Tensor([2, 5]), [5]], ("norm", 4))
    rows = imported(step, "--max-cases=1")
    assert rows[["op", "limited_by"]].values.tolist() == [["matmul", ""], ["other", "memory"]]
    assert rows.loc[0, "traced_s"] == 909e-6 and float(rows.loc[0, "merge_error"]) == 0.0099


@pytest.mark.parametrize(
    ("wait_us", "regimes"),
    [
        (0, ["aten::mm hot sustained", "aten::mm cold burst"]),
        (500, ["aten::mm hot burst", "aten::mm cold burst", "power hot sustained"]),
    ],
)
def test_a_workload_carries_its_regime_and_measures_power(imported, wait_us, regimes):
    """Only the step that does not wait is at the power cap."""
    decode = [Tensor([8, 4096]), Tensor([4096, 4096])]
    imported(Step().product(4096, 900).call("aten::mm", decode, ("a", 20), wait=wait_us))
    cases = json.loads(harness.ksweep("plan", "shapes=workload.csv", "--format=json").stdout)
    assert ["{name} {cache} {load}".format(**case) for case in cases] == regimes
    assert all(case["timer"] == "device" and case["backend"] != "cpu" for case in cases)


def test_the_power_of_what_memory_limits_is_measured_too(imported):
    imported(Step().product(4096, 900).call("aten::exp", [Tensor([4096, 4096])], ("exp", 30)))
    assert imported.rows.query("name == 'power'")["op"].tolist() == ["aten"]


@pytest.mark.parametrize(("images", "is_cold"), [(8, True), (128, False)])
def test_a_small_batch_norm_in_inference_waits_for_its_weights(imported, images, is_cold):
    arguments = [Tensor([images, 256, 14, 14]), *[Tensor([256])] * 4, False, 0.1, 1e-05, True]
    rows = imported(Step().call("aten::batch_norm", arguments, ("transform", 7)))
    assert rows["regime"].str.contains("cache=cold").tolist() == [is_cold]


def test_imported_collectives_run_and_weigh_as_cases(imported, as_json):
    step = Step().product(64, 500)
    for name in "allreduce", "_allgather_base", "_reduce_scatter_base", "all_to_allv", "broadcast":
        told = SIZED | {"Collective name": name, "Group size": 2, "dtype": "Float"}
        step.call("record_param_comms", [], ("ncclDevKernel_Generic", 100), **told)
    imported(step, "--max-cases=6")
    harness.ksweep("run", "shapes=workload.csv", "backend=cpu", "--share", *harness.QUICK, ranks=2)
    document = as_json("compare", "results.h5", "results.h5", "--weights=workload.csv")
    (mix,) = (line for line in document["summary"] if line["scope"] == "mix")
    assert (mix["cases"], mix["covered_share"]) == approx((6, 1))
