"""plugin.h in ctypes, as far as the bridge uses it. A test holds the layout to the header's.

Callbacks take plain addresses, which ctypes converts several times as fast as typed pointers.
"""

import enum
import itertools
from collections.abc import Iterator
from ctypes import (
    CFUNCTYPE,
    POINTER,
    Structure,
    Union,
    c_bool,
    c_char,
    c_char_p,
    c_double,
    c_int,
    c_int64,
    c_size_t,
    c_uint64,
    c_void_p,
)
from typing import Any

ABI_VERSION = 3
MAX_OPERANDS = 32
ALIGNMENT = 256
GUARD_BYTES = 4096

Status = enum.IntEnum(
    "Status", "OK UNSUPPORTED UNAVAILABLE OOM WRONG TIMEOUT CRASHED ERROR", start=0
)
ParamType = enum.IntEnum("ParamType", "INT BOOL CHOICE REAL SECONDS FRACTION STRING", start=0)
Role = enum.IntEnum("Role", "ACTIVATION WEIGHT OUTPUT", start=0)
Memory = enum.IntEnum("Memory", "DEVICE_MEMORY HOST_MEMORY PINNED_MEMORY", start=0)
INTEGERS = ("int8", "int32", "int64", "uint8", "bool")
# Each ks_dtype, and the name that PyTorch and NumPy have for the type that stores it.
ARRAY_TYPES = {
    **{"f64": "float64", "f32": "float32", "tf32": "float32", "f16": "float16"},
    **{"bf16": "bfloat16", "fp8": "float8_e4m3fn"},
    **{name: name for name in INTEGERS},
}
COMPLEX_TYPES = {"f64": "complex128", "f32": "complex64", "tf32": "complex64"}  # by their parts
DTYPES = tuple(ARRAY_TYPES)
DTYPE_BYTES = (8, 4, 4, 2, 2, 1, 1, 4, 8, 1, 1)


def array_type(dtype: str, is_complex: bool) -> str:
    return COMPLEX_TYPES.get(dtype, f"complex {dtype}") if is_complex else ARRAY_TYPES[dtype]


def until_null(array: Any) -> Iterator[Any]:
    return itertools.takewhile(bool, map(array.__getitem__, itertools.count()))


def addresses(count: int) -> list[Any]:
    return [c_void_p] * count


class Message(Structure):
    _fields_ = (("text", c_char * 200),)

    def say(self, text: str) -> None:
        """On one line. Too long a text loses its middle, since a cause often comes last."""
        line = " ".join(text.split()).encode(errors="replace")
        if len(line) >= 200:
            line = (line[:120] + b" ... " + line[-74:]).decode(errors="ignore").encode()
        self.text = line


class Value(Union):
    _fields_ = (("integer", c_int64), ("real", c_double), ("text", c_char_p))


class Param(Structure):
    _fields_ = (
        ("name", c_char_p),
        ("help", c_char_p),
        ("type", c_int),
        ("required", c_bool),
        ("fallback", Value),
        ("min", c_double),
        ("max", c_double),
        ("choices", POINTER(c_char_p)),
        ("opt_in", c_bool),
    )


class Values(Structure):
    _fields_ = (("names", POINTER(c_char_p)), ("values", POINTER(Value)))


class Pattern(Structure):
    _fields_ = (
        ("period", c_int64),
        ("phase", c_int64),
        ("peak", c_double),
        ("sparse", c_bool),
        ("line_run", c_int64),
        ("line_count", c_int64),
    )


class Operand(Structure):
    _fields_ = (
        ("role", c_int),
        ("dtype", c_int),
        ("count", c_int64),
        ("consumed", c_bool),
        ("on_host", c_bool),
        ("seed", c_uint64),
        ("offset", c_double),
        ("hermitian", c_int64 * 3),
        ("axes", c_int),
        ("is_complex", c_bool),
        ("dims", c_int64 * 8),
        ("strides", c_int64 * 8),
        ("tolerance", c_double),
        ("expected_rms", c_double),
        ("reference_cost", c_double),
        ("reference", c_void_p),
        ("spread", c_double),
        ("pattern", Pattern),
        ("generate", c_void_p),
        ("tolerance_ratio", c_double),
        ("axis_names", c_void_p),
    )

    @property
    def type_name(self) -> str:
        return DTYPES[int(self.dtype)]

    @property
    def scalar_bytes(self) -> int:
        return DTYPE_BYTES[int(self.dtype)]

    @property
    def size_bytes(self) -> int:
        return int(self.count) * self.scalar_bytes


class Problem(Structure):
    _fields_ = (("params", Values), ("dtype", c_int))


class Work(Structure):
    _fields_ = (
        ("operands", POINTER(Operand) * (MAX_OPERANDS + 1)),
        ("operand_count", c_int),
        ("flop_count", c_double),
        ("byte_count", c_double),
        ("bus_factor", c_double),
        ("duration_s", c_double),
        ("dims", c_int64 * 5),
        ("tolerance", c_double),
        ("expected_rms", c_double),
        ("reference_cost", c_double),
        ("steps", c_int64),
    )

    def listed(self) -> list[Operand]:
        return [each.contents for each in self.operands[: self.operand_count]]


class Comparison(Structure):
    _fields_ = (
        ("allowed_error", c_double),
        ("allowed_ratio", c_double),
        ("checked", c_int64),
        ("bad_count", c_int64),
        ("first", c_int64 * 8),
        ("last", c_int64 * 8),
        ("worst_index", c_int64),
        ("worst_error", c_double),
        ("worst_expected", c_double),
    )


class Check(Structure):
    _fields_ = (
        ("op", c_char_p),
        ("problem", POINTER(Problem)),
        ("work", POINTER(Work)),
        ("operands", POINTER(c_void_p)),
        ("comparisons", POINTER(Comparison)),
        ("exact", c_bool),
        ("threads", c_int),
        ("host_bytes_left", c_int64),
        ("why", Message),
    )


class Op(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("name", c_char_p),
        ("help", c_char_p),
        ("tier", c_int),
        ("params", POINTER(Param)),
        ("shorthands", c_void_p),
        ("collective", c_bool),
        ("normalise", c_void_p),
        ("describe", c_void_p),
        ("reference", c_void_p),
        ("check", CFUNCTYPE(c_int, c_void_p)),
        ("harden", CFUNCTYPE(c_bool, *addresses(2), c_int)),
        ("data", c_void_p),
        ("begin", CFUNCTYPE(c_int, *addresses(4))),
        ("refine", CFUNCTYPE(c_int, c_void_p, c_int, c_void_p)),
        ("python", c_char_p),
        ("dtype_of", c_void_p),
        ("keeps_outputs", c_bool),
    )


class Group(Structure):
    _fields_ = (
        ("rank", c_int),
        ("ranks", c_int),
        ("mpi_comm", c_void_p),
        ("shared", c_bool),
        ("barrier", c_void_p),
        ("broadcast", CFUNCTYPE(None, *addresses(2), c_int, c_int)),
    )


class Task(Structure):
    _fields_ = (
        ("problem", POINTER(Problem)),
        ("work", POINTER(Work)),
        ("options", Values),
        ("threads", c_int),
        ("group", POINTER(Group)),
        ("scratch", c_void_p),
        ("host_bytes_left", c_int64),
        ("state", c_void_p),
        ("algorithm", Message),
        ("why", Message),
        ("data", c_void_p),
        ("remark", Message),
        ("waits", c_bool),
        ("is_recorded", c_bool),
        ("sums_vary", c_bool),
    )


class Impl(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("name", c_char_p),
        ("op", c_char_p),
        ("backend", c_char_p),
        ("help", c_char_p),
        ("options", POINTER(Param)),
        ("supports", CFUNCTYPE(c_int, c_void_p)),
        ("prepare", CFUNCTYPE(c_int, *addresses(3))),
        ("run", CFUNCTYPE(c_int, *addresses(3))),
        ("release", CFUNCTYPE(None, c_void_p)),
        ("data", c_void_p),
        ("inspect", CFUNCTYPE(c_int, c_void_p)),
        ("deliver", CFUNCTYPE(c_int, *addresses(3))),
        ("handles", POINTER(c_char_p)),
    )


class Device(Structure):
    _fields_ = (
        ("model", c_char * 96),
        ("uuid", c_char * 64),
        ("pci", c_char * 16),
        ("link", c_char * 32),
        ("driver", c_char * 64),
        ("cores", c_int64),
        ("memory_bytes", c_int64),
        ("clock_mhz", c_double),
        ("memory_clock_mhz", c_double),
        ("power_limit_w", c_double),
        ("serial", c_char * 64),
        ("firmware", c_char * 64),
        ("ecc", c_char * 8),
    )


class Throttle(enum.IntEnum):
    POWER_CAP, THERMAL, SLOWDOWN = 1, 2, 8


class Sensors(Structure):
    _fields_ = (
        ("energy_j", c_double),
        ("power_w", c_double),
        ("clock_mhz", c_double),
        ("temperature_c", c_double),
        ("throttled", c_double),
        ("throttle", c_int),
        ("memory_clock_mhz", c_double),
        ("memory_temperature_c", c_double),
    )


ERRORS = """ecc_corrected ecc_uncorrected remapped_rows pcie_replays nvlink_errors
    lifetime_corrected lifetime_uncorrected link_crc_errors link_replays link_recoveries
    link_bad_packets remap_pending remap_failed links_down fabric_down fabric_degraded xid
    application_xid links_up pcie_generation pcie_lanes pcie_max_lanes"""


class Errors(Structure):
    _fields_ = tuple((name, c_int64) for name in ERRORS.split())


class Difference(Structure):
    _fields_ = (("count", c_int64), ("first", c_int64), ("largest", c_double))


Enqueue = CFUNCTYPE(c_int, c_void_p)


class Backend(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("name", c_char_p),
        ("help", c_char_p),
        ("count", CFUNCTYPE(c_int, *addresses(2))),
        ("describe", CFUNCTYPE(c_int, c_int, *addresses(2))),
        ("open", CFUNCTYPE(c_int, c_char_p, *addresses(3))),
        ("close", CFUNCTYPE(None, c_void_p)),
        ("alloc", CFUNCTYPE(c_int, c_void_p, c_int, c_int64, *addresses(2))),
        ("free", CFUNCTYPE(None, c_void_p, c_int, c_void_p)),
        ("copy", CFUNCTYPE(c_int, *addresses(3), c_int64, c_void_p)),
        ("fill", CFUNCTYPE(c_int, *addresses(4))),
        ("poison", CFUNCTYPE(c_int, *addresses(4))),
        ("scan", CFUNCTYPE(c_int, *addresses(5))),
        ("gather", CFUNCTYPE(c_int, *addresses(4), c_int64, *addresses(2))),
        ("sync", CFUNCTYPE(c_int, *addresses(2))),
        ("evict", CFUNCTYPE(c_int, *addresses(2))),
        ("record", CFUNCTYPE(c_int, *addresses(5))),
        ("replay", CFUNCTYPE(c_int, *addresses(4))),
        ("forget", CFUNCTYPE(None, *addresses(2))),
        ("sense", CFUNCTYPE(None, c_void_p, c_bool, c_void_p)),
        ("digest", CFUNCTYPE(c_int, *addresses(2), c_int64, *addresses(2))),
        ("compare", CFUNCTYPE(c_int, *addresses(6))),
        ("eviction_bytes", CFUNCTYPE(c_int64, c_void_p)),
        ("free_bytes", CFUNCTYPE(c_int64, c_void_p)),
        ("count_errors", CFUNCTYPE(None, *addresses(2))),
        ("has_type", CFUNCTYPE(c_bool, c_void_p, c_int)),
        ("check", CFUNCTYPE(c_int, *addresses(2))),
        ("is_slowed", CFUNCTYPE(c_bool, c_void_p)),
    )


class Module(Structure):
    _fields_ = (
        ("abi_version", c_int),
        ("layout", c_size_t),
        ("ops", POINTER(POINTER(Op))),
        ("backends", POINTER(POINTER(Backend))),
        ("impls", POINTER(POINTER(Impl))),
        ("library", CFUNCTYPE(c_void_p)),
    )


def set_callbacks(struct: Structure, **functions: Any) -> None:
    """The struct keeps them alive."""
    types = {field[0]: field[1] for field in struct._fields_}
    for name, function in functions.items():
        setattr(struct, name, types[name](function))
