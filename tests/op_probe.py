"""An op's description and reference, and the cpu backend, called directly on NumPy arrays."""

import ctypes as c
import weakref

import numpy as np

import harness

DTYPES = ["f64", "f32", "tf32", "f16", "bf16", "fp8", "int8", "int32"]
STORAGE = [np.float64, np.float32, np.float32, np.float16, np.uint16, np.uint8, np.int8, np.int32]
STATUSES = ["ok", "unsupported", "unavailable", "oom", "wrong", "timeout", "crashed", "error"]
ACTIVATION, WEIGHT, OUTPUT = range(3)
MODULES = harness.BUILD / "lib/ksweep"


class Operand(c.Structure):
    _fields_ = (
        ("role", c.c_int),
        ("dtype", c.c_int),
        ("count", c.c_int64),
        ("consumed", c.c_bool),
        ("on_host", c.c_bool),
        ("seed", c.c_uint64),
        ("offset", c.c_double),
        ("hermitian", c.c_int64 * 3),
        ("axes", c.c_int),
        ("is_complex", c.c_bool),
        ("dims", c.c_int64 * 8),
        ("strides", c.c_int64 * 8),
        *((name, c.c_double) for name in ("tolerance", "expected_rms", "reference_cost")),
    )

    def view(self, flat):
        """The scalars, as they lie in memory, with the operand's shape."""
        strides = [stride * flat.itemsize for stride in self.strides[: self.axes]]
        return np.ndarray(self.dims[: self.axes], flat.dtype, flat, strides=strides)

    def flatten(self, tensor):
        assert tensor.shape == tuple(self.dims[: self.axes])
        flat = np.full(self.count, np.nan)
        self.view(flat)[...] = tensor
        return flat


class Work(c.Structure):
    _fields_ = (
        ("operands", c.POINTER(Operand) * 33),
        ("operand_count", c.c_int),
        *((name, c.c_double) for name in ("flop_count", "byte_count", "bus_factor", "duration_s")),
        ("dims", c.c_int64 * 5),
        *((name, c.c_double) for name in ("tolerance", "expected_rms", "reference_cost")),
        ("steps", c.c_int64),
    )


class Comparison(c.Structure):
    _fields_ = (
        *((name, c.c_double) for name in ("allowed_error", "allowed_ratio")),
        *((name, c.c_int64) for name in ("checked", "bad_count")),
        *((name, c.c_int64 * 8) for name in ("first", "last")),
        ("worst_index", c.c_int64),
        ("worst_error", c.c_double),
        ("worst_expected", c.c_double),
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
        self.outputs = [each for each in self.operands if each.role == OUTPUT]
        for output in self.outputs:
            output.tolerance = output.tolerance or self.work.tolerance
            output.expected_rms = output.expected_rms or self.work.expected_rms

    def change_activations(self):
        """As the check does."""
        for operand in self.operands:
            operand.seed += 1000 * (operand.role == ACTIVATION)

    def set_pattern(self, operand, period, sparse, line_run, line_count):
        lines = c.c_int64(line_run), c.c_int64(line_count)
        self.c.probe_set_pattern(self.handle, operand, c.c_int64(period), c.c_bool(sparse), *lines)

    def inputs(self):
        arrays = [np.empty(each.count) for each in self.operands if each.role != OUTPUT]
        for index, array in enumerate(arrays):
            self.c.probe_inputs(self.handle, index, pointer(array))
        return arrays

    def tensors(self):
        return list(map(Operand.view, self.operands, self.inputs()))

    def reference(self, indices=None, output=0):
        indices = np.arange(self.outputs[output].count) if indices is None else indices
        indices = np.ascontiguousarray(indices, np.int64)
        expected = np.full(len(indices), np.nan)
        operand, count = len(self.operands) - len(self.outputs) + output, c.c_int64(len(indices))
        status = self.c.probe_reference(
            self.handle, operand, pointer(indices), count, pointer(expected)
        )
        assert status == 0
        return expected

    def rel_error(self, flat, output=0):
        """As the harness judges the whole of an output."""
        expected = self.reference(output=output)
        rms = max(np.sqrt(np.mean(expected**2)), self.outputs[output].expected_rms)
        return np.abs(np.ravel(flat) - expected).max() / rms

    def input_buffers(self):
        inputs = [each for each in self.operands if each.role != OUTPUT]
        buffers = [np.empty(each.count, STORAGE[each.dtype]) for each in inputs]
        for index, buffer in enumerate(buffers):
            if buffer.dtype == np.int32:
                values = np.empty(len(buffer))
                self.c.probe_inputs(self.handle, index, pointer(values))
                buffer[:] = values
            else:
                self.fill(index, buffer)
        return buffers

    def check(self, buffers, limits, exact=False, threads=2, bytes_left=1 << 32):
        """The op's checker on a buffer for each operand. Gives a comparison for each output."""
        comparisons = (Comparison * len(buffers))()
        of_outputs = comparisons[-len(self.outputs) :]
        for comparison, limit in zip(of_outputs, limits, strict=True):
            comparison.allowed_error = limit
        pointers = (c.c_void_p * len(buffers))(*map(pointer, buffers))
        settings = c.c_bool(exact), threads, c.c_int64(bytes_left)
        assert self.c.probe_check(self.handle, pointers, comparisons, *settings) == 0
        return of_outputs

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
