"""The cpu backend's buffers and sensors."""

import os

import numpy as np
import pytest

from op_probe import Probe

COUNT = 1_100_003  # several threads' worth, and no multiple of anything
STORAGE = {"f64": "f8", "f32": "f4", "f16": "f2", "bf16": "u2", "fp8": "u1", "int8": "i1"}


def decode(dtype, stored):
    if dtype == "bf16":
        return (np.uint32(stored) << 16).view(np.float32)
    if dtype == "fp8":  # e4m3 is an f16 with a smaller bias and fewer digits
        bits = np.uint16(stored)
        return ((bits & 0x80) << 8 | (bits & 0x7F) << 7).view(np.float16) * 256.0
    return stored


def buffer_and_probe(dtype):
    buffer = np.zeros(COUNT, STORAGE[dtype])
    return buffer, Probe("copy", dtype, bytes=buffer.nbytes)


@pytest.mark.parametrize("dtype", STORAGE)
def test_a_filled_buffer_holds_exactly_what_the_reference_reads(dtype):
    buffer, probe = buffer_and_probe(dtype)
    probe.fill(0, buffer)
    (values,) = probe.inputs()
    np.testing.assert_array_equal(decode(dtype, buffer), values)
    np.testing.assert_array_equal(probe.gather(0, buffer), values)
    assert probe.scan(0, buffer) == 0
    assert values.std() / (127 if dtype == "int8" else 1) == pytest.approx(3**-0.5, rel=0.06)


@pytest.mark.parametrize("dtype", ["f64", "f32", "f16", "bf16"])
@pytest.mark.parametrize(
    "pattern",
    [
        (1, True, 0, 0),
        (7, True, 0, 0),
        (2500, False, 1500, 9),
        (11, False, 1, 37),
        (0, False, 1, 3001),
    ],
)
def test_a_filled_hard_input_is_the_one_that_the_reference_reads(dtype, pattern):
    buffer = np.zeros(30_011, STORAGE[dtype])
    probe = Probe("copy", dtype, bytes=buffer.nbytes)
    probe.set_pattern(0, *pattern)
    probe.fill(0, buffer)
    np.testing.assert_array_equal(decode(dtype, buffer), probe.inputs()[0])


@pytest.mark.parametrize("extents", [(1, 1, 1), (2, 1, 1), (3, 1, 1), (4, 6, 2), (5, 3, 1022)])
def test_a_filled_half_spectrum_is_the_one_that_the_reference_reads(extents):
    probe = Probe("fft", kind="c2r", batch=7, n=extents[0], n2=extents[1], n3=extents[2])
    (values,) = probe.inputs()
    buffer = np.zeros(len(values), np.float32)
    probe.fill(0, buffer)
    np.testing.assert_array_equal(buffer, values)


@pytest.mark.parametrize("dtype", STORAGE)
def test_scan_counts_each_element_left_poisoned(dtype):
    buffer, probe = buffer_and_probe(dtype)
    probe.poison(1, buffer)
    assert probe.scan(1, buffer) == COUNT
    buffer[1:-2] = 1
    assert probe.scan(1, buffer) == 3


def test_scan_knows_poison_in_int32():
    buffer, probe = np.zeros(35, np.int32), Probe("matmul", "int8", m=5, n=7, k=1)
    probe.poison(2, buffer)
    buffer[:30] = -128
    assert probe.scan(2, buffer) == 5


@pytest.mark.parametrize("dtype", ["f64", "f32", "f16"])
def test_scan_counts_infinities_and_nans_but_not_large_numbers(dtype):
    buffer, probe = buffer_and_probe(dtype)
    buffer[[0, 5, COUNT // 2, -1]] = np.inf, np.finfo(buffer.dtype).max, np.nan, -np.inf
    assert probe.scan(1, buffer) == 3


class Machine:
    """A mock /sys, on which this process has one thread of each core of package 1."""

    def __init__(self, root):
        self.root = root
        self.cpus = sorted(os.sched_getaffinity(0))
        for cpu in self.cpus:
            self.add_cpu(cpu, package=1, siblings=f"{cpu},{cpu + 2000}")
            self.add_cpu(cpu + 2000, package=1, siblings=f"{cpu},{cpu + 2000}")
        self.add_cpu(5000, package=0, siblings="5000")
        for zone, name in enumerate(["package-0", "psys", "package-1-die-0", "package-1-die-1"]):
            self.write(f"class/powercap/intel-rapl:{zone}/name", name)
            self.write(f"class/powercap/intel-rapl:{zone}/max_energy_range_uj", 100_000_000)
        self.set_counters(0, 0, 0, 0)

    def write(self, path, value):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(f"{value}\n")

    def add_cpu(self, cpu, package, siblings):
        self.write(f"devices/system/cpu/cpu{cpu}/topology/physical_package_id", package)
        self.write(f"devices/system/cpu/cpu{cpu}/topology/thread_siblings_list", siblings)

    def set_counters(self, *joules):
        for zone, value in enumerate(joules):
            self.write(f"class/powercap/intel-rapl:{zone}/energy_uj", value * 1_000_000)


@pytest.fixture
def machine(tmp_path, monkeypatch):
    monkeypatch.setenv("KSWEEP_SYSFS", str(tmp_path))
    return Machine(tmp_path)


def test_energy_is_the_own_packages_and_survives_a_wrap(machine):
    probe = Probe("wait")
    machine.set_counters(1, 1, 90, 10)
    start_j, _ = probe.sense()
    machine.set_counters(50, 70, 95, 12)
    assert probe.sense()[0] - start_j == pytest.approx(7)
    machine.set_counters(60, 80, 3, 13)
    assert probe.sense()[0] - start_j == pytest.approx(16)


def test_energy_is_unknown_on_part_of_a_package(machine):
    machine.add_cpu(4000, package=1, siblings="4000")
    assert np.isnan(Probe("wait").sense()[0])


def test_energy_is_unknown_where_a_counter_cannot_be_read(machine):
    (machine.root / "class/powercap/intel-rapl:3/energy_uj").unlink()
    assert np.isnan(Probe("wait").sense()[0])


def test_the_clock_is_read_where_linux_gives_it(machine):
    assert np.isnan(Probe("wait").sense()[1])
    machine.write(f"devices/system/cpu/cpu{machine.cpus[0]}/cpufreq/scaling_cur_freq", 2_450_000)
    assert Probe("wait").sense()[1] == 2450
