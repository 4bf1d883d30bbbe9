"""A case of an op that @ksweep.op declares: its inputs, and its check."""

import contextlib
import ctypes
import dataclasses
import functools
import math
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

from ksweep import abi, bridge, failures
from ksweep.comparing import Arithmetic, Finding, compare
from ksweep.defining import Definition
from ksweep.failures import Unsupported
from ksweep.hooks import Device, OpCase
from ksweep.precision import Array, Run

COPIES = 6  # of all operands in f64, which a check is taken to need
WIDE_SPREAD = 8  # reaches the tails of an activation function
PEAK = 128  # its exponential overflows f32
PEAKS_IN_LINE = 2.618  # no simple fraction, so that no shape falls in step


class FunctionCase(OpCase):
    def __init__(self, definition: Definition, task: abi.Task, device: Device, op: abi.Op) -> None:
        super().__init__(task, device, op)
        self.op, self.path = definition, definition.path
        definition.state = {"consumed": [operand.consumed for operand in self.operands]}
        self.numbers, self.is_hard = definition.numbers(), False
        self.function = functools.partial(definition.function, **definition.keywords(self.params))
        on_gpu = definition.arrays == "torch" and self.backend in ("cuda", "torch")
        self.is_staged = not on_gpu and self.backend != "cpu"
        place = "cpu" if self.is_staged else self.backend
        self.arrays = bridge.arrays_for(definition.arrays, place, self.operands, self.dtype)
        self.arrays.enter(device.stream)

    @contextlib.contextmanager
    def viewed(self, index: int, address: int, changes: bool = False) -> Iterator[Array]:
        """Through the host's memory, where the op's library cannot reach the device's."""
        operand, device = self.operands[index], self.device
        if not self.is_staged:
            yield self.arrays.view(operand, address)
            return
        host, kind, size = ctypes.c_void_p(), abi.Memory.HOST_MEMORY, operand.size_bytes
        device.call("alloc", kind, size, ctypes.addressof(host))
        try:
            device.copy(host.value, address, size)
            yield self.arrays.view(operand, host.value or 0)
            if changes:
                device.copy(address, host.value, size)
        finally:
            device.backend.free(device.handle, kind, host)

    def refine(self, index: int, address: int) -> None:
        if self.op.inputs[index].fill is None:
            return
        self.numbers.seed(self.operands[index].seed)
        with self.viewed(index, address, changes=True) as array:
            self.op.refine(self.numbers, index, array, self.params)

    def harden(self, call: int) -> bool:
        """Lines of their own scale and offset; wide values, the widest at a line's end; and a few
        peaks, which show a lost term of a long sum."""
        plain = [
            operand
            for operand, declared in zip(self.operands, self.op.inputs, strict=False)
            if operand.role == abi.Role.ACTIVATION
            and declared.fill is None
            and operand.type_name not in abi.INTEGERS
        ]
        self.is_hard = bool(plain) and call < 3
        for operand in plain if call < 2 else plain[: self.is_hard]:
            line = math.prod(operand.dims[: operand.axes][-1 - operand.is_complex :])
            pattern = operand.pattern
            if call == 0:
                pattern.line_run, pattern.line_count = line, operand.count // line
            elif call == 1:
                operand.spread, pattern.peak = WIDE_SPREAD, 2 * WIDE_SPREAD
                pattern.period, pattern.phase = line * (line > 1), line - 1
            else:
                pattern.period = max(int(line / PEAKS_IN_LINE), 1)
                while math.gcd(pattern.period, operand.count) > 1:
                    pattern.period += 1
                pattern.phase = (operand.count - 1) % pattern.period
                pattern.peak = PEAK
        return self.is_hard

    def compare(self, arrays: Sequence[Array]) -> list[Finding]:
        """Each part of a complex number counts as an element."""
        numbers, count = self.numbers, len(self.op.inputs)

        def parts_of(array: Array) -> Array:
            is_complex = numbers.kind(array) == "complex"
            return numbers.xp.stack((array.real, array.imag), -1) if is_complex else array

        def run(inputs: Sequence[Array], wide: bool) -> Run:
            pairs = zip(inputs, self.op.inputs, strict=True)
            joined = [x[..., 0] + 1j * x[..., 1] if each.is_complex else x for x, each in pairs]
            done = numbers.run(self.function, joined, wide)
            self.op.require_agreement(numbers, done.outputs, arrays[count:])
            return dataclasses.replace(done, outputs=list(map(parts_of, done.outputs)))

        reals = list(map(parts_of, arrays))
        tolerances = [each.tolerance for each in self.op.outputs]
        case = Arithmetic(numbers, self.dtype, reals[:count], reals[count:], self.is_hard)
        return compare(case, run, tolerances)

    def cuts(self) -> list[bool]:
        """Which operands begin with the axis that all outputs begin with. None, if the function may
        know that axis in another way."""
        operands, first = self.op.inputs + self.op.outputs, self.op.outputs[0].axes[:1]
        is_cut = [
            bool(first and each.axes and each.axes[0].text == first[0].text) for each in operands
        ]
        others = [
            axis for each, cut in zip(operands, is_cut, strict=True) for axis in each.axes[cut:]
        ]
        known = {*self.function.keywords, *(name for axis in others for name in axis.names)}
        can_cut = all(is_cut[len(self.op.inputs) :]) and any(is_cut[: len(self.op.inputs)])
        return is_cut if can_cut and not known & set(first[0].names) else []

    def compare_in_pieces(self, arrays: list[Array], step: int) -> list[tuple[int, list[Finding]]]:
        """The function may join its rows, as a sum down a column does. So a piece counts as wrong
        only if the function itself, run on all rows, passes there."""
        inputs, cuts, found = arrays[: len(self.op.inputs)], self.cuts(), []

        def compare_piece(whole: list[Array], start: int) -> list[Finding]:
            pairs = zip(whole, cuts, strict=True)
            return self.compare(
                [each[start : start + step] if cut else each for each, cut in pairs]
            )

        for start in range(0, len(arrays[-1]), step):
            found.append((start, compare_piece(arrays, start)))
            if any(len(each.bad) for each in found[-1][1]):
                own = self.numbers.run(self.function, inputs, False).outputs
                if any(len(each.bad) for each in compare_piece(inputs + own, start)):
                    raise Unsupported(
                        "the reference in f64 does not fit in memory, and joins its rows"
                    )
                break
        return found

    def compare_all(self, arrays: list[Array], free_bytes: int) -> list[tuple[int, list[Finding]]]:
        rows = len(arrays[-1]) if self.cuts() else 1
        needed_bytes = 8 * COPIES * sum(operand.count for operand in self.operands)
        is_on_host = self.is_staged or self.backend == "cpu"  # where no error tells of a lack
        pieces = 1 + is_on_host * needed_bytes // max(free_bytes, 1)
        while True:
            try:
                if min(pieces, rows) == 1:
                    return [(0, self.compare(arrays))]
                return self.compare_in_pieces(arrays, max(rows // pieces, 1))
            except Exception as error:
                if failures.status_of(error) != abi.Status.OOM or pieces >= rows:
                    raise
            pieces *= 4

    def record(self, job: abi.Check, index: int, finding: Finding, start: int = 0) -> None:
        """For the scalars of a row-major output from `start` on."""
        output, found = self.operands[index], job.comparisons[index]
        is_bad = len(finding.bad) > 0
        is_worst = (is_bad, finding.error) > (found.bad_count > 0, found.worst_error)
        if is_worst or not found.checked:
            output.expected_rms, output.tolerance = finding.rms, finding.allowed / finding.rms
            found.worst_error, found.worst_expected = finding.error, finding.expected
            found.worst_index = start + finding.worst
        for axis in range(output.axes if is_bad else 0):
            places = (finding.bad + start) // output.strides[axis] % output.dims[axis]
            earlier = [found.first[axis], found.last[axis]] if found.bad_count else []
            ends = sorted([int(places.min()), int(places.max()), *earlier])
            found.first[axis], found.last[axis] = ends[0], ends[-1]
        found.bad_count += len(finding.bad)
        found.checked += finding.count

    def check(self, job: abi.Check) -> None:
        with contextlib.ExitStack() as held, warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)  # NumPy's, of infinities
            views: Any = (self.viewed(i, job.operands[i]) for i in range(len(self.operands)))
            arrays = list(map(held.enter_context, views))
            for row, findings in self.compare_all(arrays, job.host_bytes_left):
                for index, finding in enumerate(findings, len(self.op.inputs)):
                    self.record(job, index, finding, row * self.operands[index].strides[0])
