"""An op's description and reference, and the cpu backend, called directly on NumPy arrays."""

import ctypes as c
import weakref

import numpy as np

import harness

DTYPES = ["f64", "f32", "tf32", "f16", "bf16", "fp8", "int8", "int32"]
STATUSES = ["ok", "unsupported", "unavailable", "oom", "wrong", "timeout", "crashed", "error"]
MODULES = harness.BUILD / "lib/ksweep"


class Operand(c.Structure):
    _fields_ = (("role", c.c_int), ("dtype", c.c_int), ("count", c.c_int64), ("consumed", c.c_bool))


class Work(c.Structure):
    _fields_ = (
        ("operands", c.POINTER(Operand) * 8),
        ("operand_count", c.c_int),
        *((name, c.c_double) for name in ("flop_count", "byte_count", "bus_factor", "duration_s")),
        ("dims", c.c_int64 * 5),
        *((name, c.c_double) for name in ("tolerance", "expected_rms", "reference_cost")),
    )


def pointer(array):
    return c.c_void_p(array.ctypes.data)


class Probe:
    def __init__(self, op, dtype="f32", rank=0, ranks=1, **params):
        self.c = c.CDLL(harness.BUILD / "tests/plugins/op_probe.so")
        self.c.probe_open.restype = c.c_void_p
        self.c.probe_work.restype = c.POINTER(Work)
        self.c.probe_scan.restype = c.c_int64
        modules = bytes(MODULES / "ops.so"), bytes(MODULES / "cpu.so")
        self.handle = c.c_void_p(
            self.c.probe_open(*modules, op.encode(), DTYPES.index(dtype), rank, ranks)
        )
        weakref.finalize(self, self.c.probe_close, self.handle)
        for name, value in params.items():
            text = value if isinstance(value, str) else str(int(value))
            self.c.probe_set(self.handle, name.encode(), text.encode())
        self.status = STATUSES[self.c.probe_describe(self.handle)]
        self.work = Work.from_buffer_copy(self.c.probe_work(self.handle).contents)
        self.operands = [each.contents for each in self.work.operands[: self.work.operand_count]]
        self.dims = tuple(dim for dim in self.work.dims if dim)

    def inputs(self):
        arrays = [np.empty(operand.count) for operand in self.operands[:-1]]
        for index, array in enumerate(arrays):
            self.c.probe_inputs(self.handle, index, pointer(array))
        return arrays

    def reference(self, indices=None):
        indices = np.arange(self.operands[-1].count) if indices is None else indices
        indices = np.ascontiguousarray(indices, np.int64)
        expected = np.full(len(indices), np.nan)
        count = c.c_int64(len(indices))
        assert self.c.probe_reference(self.handle, pointer(indices), count, pointer(expected)) == 0
        return expected

    def rel_error(self, output):
        """As the harness judges the whole of an output."""
        expected = self.reference()
        rms = max(np.sqrt(np.mean(expected**2)), self.work.expected_rms)
        return np.abs(np.ravel(output) - expected).max() / rms

    def fill(self, operand, buffer):
        self.c.probe_fill(self.handle, operand, pointer(buffer))

    def poison(self, operand, buffer):
        self.c.probe_poison(self.handle, operand, pointer(buffer))

    def scan(self, operand, buffer):
        return self.c.probe_scan(self.handle, operand, pointer(buffer))

    def gather(self, operand, buffer):
        indices, values = np.arange(len(buffer)), np.empty(len(buffer))
        count = c.c_int64(len(buffer))
        self.c.probe_gather(
            self.handle, operand, pointer(buffer), pointer(indices), count, pointer(values)
        )
        return values

    def sense(self):
        """Energy in joules, and clock in MHz."""
        energy_j, clock_mhz = c.c_double(), c.c_double()
        self.c.probe_sense(self.handle, c.byref(energy_j), c.byref(clock_mhz))
        return energy_j.value, clock_mhz.value
