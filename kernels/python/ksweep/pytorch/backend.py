"""The backend torch: one device of any maker, and one stream."""

import ctypes
import functools
from collections.abc import Callable
from ctypes import c_double, c_int, c_int64, c_uint64, c_void_p
from typing import Any

import torch

from ksweep import abi, failures
from ksweep.arrays import host_bytes
from ksweep.pytorch import checkers, contents, platforms, sensors
from ksweep.pytorch.memory import Memory
from ksweep.pytorch.timer import Recording, Timer

EVICTION_FACTOR = 4  # times the cache, whose replacement is not strictly oldest first

find_platform = functools.cache(platforms.find)


class CallFailed(Exception):
    """A call that was being recorded, and has left its own message. Its argument is the status."""


class Gpu:
    """Its public methods are ks_backend's, less the device and the message."""

    def __init__(self, platform: platforms.Platform, card: sensors.Card) -> None:
        self.platform = platform
        self.memory = Memory(platform)
        self.card = card
        self.recordings: dict[int, Recording] = {}
        self.align: Callable[[], object] = lambda: None  # with a collective's other members
        # Made now, so that it knows the speed of a fresh process.
        self.is_slowed = self.timer.is_slowed if platform.kind == "cuda" else lambda: False

    @functools.cached_property
    def timer(self) -> Timer:
        return Timer(self.platform)

    @functools.cached_property
    def eviction(self) -> torch.Tensor:
        return torch.zeros(self.eviction_bytes() // 4, device=self.platform.device)

    def _operand(self, address: int, buffer: int) -> tuple[abi.Operand, torch.Tensor]:
        operand = abi.Operand.from_address(address)
        return operand, self.memory.bytes_at(buffer, operand.size_bytes)

    def alloc(self, kind: int, size: int, buffer: int) -> None:
        c_void_p.from_address(buffer).value = self.memory.alloc(kind, size)

    def copy(self, to: int, source: int, size: int) -> None:
        self.memory.bytes_at(to, size).copy_(self.memory.bytes_at(source, size), non_blocking=True)

    def fill(self, operand: int, buffer: int) -> None:
        contents.fill(*self._operand(operand, buffer))

    def poison(self, operand: int, buffer: int) -> None:
        contents.poison(*self._operand(operand, buffer))

    def scan(self, operand: int, buffer: int, bad_count: int) -> None:
        c_int64.from_address(bad_count).value = contents.scan(*self._operand(operand, buffer))

    def gather(self, operand: int, buffer: int, indices: int, count: int, values: int) -> None:
        if count:
            places = torch.frombuffer(host_bytes(indices, 8 * count), dtype=torch.int64)
            found = contents.gather(*self._operand(operand, buffer), places)
            ctypes.memmove(values, found.data_ptr(), 8 * count)

    def digest(self, buffer: int, size: int, digest: int) -> None:
        c_uint64.from_address(digest).value = contents.digest(self.memory.bytes_at(buffer, size))

    def compare(self, operand: int, buffer: int, other: int, difference: int) -> None:
        theirs = self._operand(operand, other)[1]
        found = abi.Difference.from_address(difference)
        contents.compare(*self._operand(operand, buffer), theirs, found)

    def eviction_bytes(self) -> int:
        return EVICTION_FACTOR * self.platform.cache_bytes()

    def evict(self) -> None:
        """By reading: a write would leave dirty lines for the timed call to flush."""
        self.eviction.sum()

    def record(self, enqueue: int, context: int, handle: int) -> None:
        def work() -> None:
            if status := abi.Enqueue(enqueue)(context):
                raise CallFailed(status)

        recording = self.timer.record(work)
        recording.align = self.align
        self.recordings[id(recording)] = recording
        c_void_p.from_address(handle).value = id(recording)

    def replay(self, handle: int, elapsed_s: int) -> None:
        c_double.from_address(elapsed_s).value = self.timer.time_s(self.recordings[handle])


gpus: list[Gpu] = []


def opened() -> Gpu:
    """A process opens one."""
    return gpus[0]


def count(address: int) -> None:
    c_int.from_address(address).value = find_platform().count()


def describe(index: int, address: int) -> None:
    facts = find_platform().facts(index)
    sensors.fill(abi.Device.from_address(address), **facts)
    sensors.find(facts).describe(address)


def open_gpu(uuid: bytes, device: int, stream: int) -> None:
    platform = find_platform()
    uuids = [platform.facts(index)["uuid"].encode() for index in range(platform.count())]
    if uuid not in uuids:
        raise failures.Unavailable(f"{uuid.decode()} is not among the {len(uuids)} visible GPUs")
    c_void_p.from_address(stream).value = platform.open(uuids.index(uuid))
    gpus.append(Gpu(platform, sensors.find(platform.facts(uuids.index(uuid)))))


def guarded(function: Callable[..., None]) -> Callable[..., int]:
    """For a callback whose last argument is the message."""

    def callback(*arguments: Any) -> int:
        try:
            function(*arguments[:-1])
        except CallFailed as failure:
            return int(failure.args[0])
        except BaseException as error:
            return failures.report(error, abi.Message.from_address(arguments[-1]))
        return 0

    return callback


def on_gpu(method: Callable[..., None]) -> Callable[..., int]:
    return guarded(lambda device, *arguments: method(gpus[0], *arguments))


def sync(device: int, why: int) -> int:
    """Written out, since it is timed."""
    try:
        gpus[0].platform.synchronize()
    except BaseException as error:
        return failures.report(error, abi.Message.from_address(why))
    return 0


def check(device: int, address: int) -> int:
    job = abi.Check.from_address(address)
    return guarded(checkers.check)(job, opened().memory, ctypes.addressof(job.why))


def export() -> abi.Backend:
    backend = abi.Backend(ctypes.sizeof(abi.Backend), b"torch", b"any GPU that PyTorch drives")
    methods = (Gpu.alloc, Gpu.copy, Gpu.fill, Gpu.poison, Gpu.scan, Gpu.gather, Gpu.digest)
    for method in (*methods, Gpu.compare, Gpu.evict, Gpu.record, Gpu.replay):
        abi.set_callbacks(backend, **{method.__name__: on_gpu(method)})
    abi.set_callbacks(
        backend,
        count=guarded(count),
        describe=guarded(describe),
        open=guarded(open_gpu),
        sync=sync,
        has_type=lambda device, dtype: opened().platform.has_type(abi.DTYPES[dtype]),
        check=check,
        is_slowed=lambda device: opened().is_slowed(),
        free=lambda device, kind, buffer: opened().memory.free(kind, buffer),
        forget=lambda device, handle: opened().recordings.pop(handle),
        sense=lambda device, energy, address: opened().card.sense(energy, address),
        count_errors=lambda device, address: opened().card.count_errors(address),
        eviction_bytes=lambda device: opened().eviction_bytes(),
        free_bytes=lambda device: opened().platform.free_bytes(),
    )
    return backend
