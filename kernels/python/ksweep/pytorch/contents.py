"""Fills and examines buffers with PyTorch's own operators, bit for bit as plugin.h defines it.

A buffer is a tensor of bytes. Unsigned arithmetic is done in int64, which wraps the same way.
"""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence

import torch

from ksweep import abi

TYPES = {name: getattr(torch, own) for name, own in abi.ARRAY_TYPES.items()}
TYPES["bool"] = torch.uint8  # as bytes, since poison is neither true nor false
BITS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}  # by size
DROPPED_BITS = {"f16": 13, "bf16": 16, "fp8": 20}
INTEGER_POISON = {
    name: torch.full((8,), 0x80, dtype=torch.uint8).view(kind)[0].item()
    for name, kind in TYPES.items()
    if not kind.is_floating_point
}


def signed(number: int) -> int:
    return (number + 2**63) % 2**64 - 2**63


SEED_STEP, INDEX_STEP, MIXER = map(
    signed, (0xD1342543DE82EF95, 0x9E3779B97F4A7C15, 0xD6E8FEB86659FD93)
)


def piece_length(device: torch.device) -> int:
    """On a GPU, long enough to hide the launches; on a CPU, short enough for the cache."""
    return 2**16 if device.type == "cpu" else 2**23


def cuts(shape: Sequence[int], most: int) -> Iterator[tuple[slice, ...]]:
    """Boxes that cover a shape, with at most so many elements each, or else one."""
    axes: list[list[slice]] = []
    for extent in reversed(shape):
        step = max(min(extent, most), 1)
        axes.insert(0, slices(extent, step))
        most //= step
    return itertools.product(*axes)


def slices(count: int, step: int) -> list[slice]:
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]


def tensor_of(operand: abi.Operand, buffer: torch.Tensor) -> torch.Tensor:
    """With the op's axes."""
    scalars = buffer.view(TYPES[operand.type_name])
    return scalars.as_strided(operand.dims[: operand.axes], operand.strides[: operand.axes])


def pieces(scalars: torch.Tensor) -> Iterator[tuple[int, torch.Tensor]]:
    length = piece_length(scalars.device)
    return ((start, scalars[start : start + length]) for start in range(0, len(scalars), length))


@functools.cache
def steps(device: torch.device) -> torch.Tensor:
    return torch.arange(piece_length(device), device=device).mul_(INDEX_STEP)


def stepped(first: int, piece: torch.Tensor) -> torch.Tensor:
    """(first + i) * INDEX_STEP, for each i of the piece."""
    return steps(piece.device)[: len(piece)] + signed(first * INDEX_STEP)


def mix(words: torch.Tensor) -> torch.Tensor:
    """In place. x ^= x >> 32 is one pass over the words' halves, and would be three over them."""
    low, high = words.view(torch.int32).view(-1, 2).unbind(1)
    for _ in range(2):
        low.bitwise_xor_(high)
        words.mul_(MIXER)
    return words


def uniform(words: torch.Tensor, wide: bool) -> torch.Tensor:
    """ks_uniform(), of stepped indices."""
    mix(words)
    if wide:
        return words.bitwise_right_shift_(11).double().mul_(2.0**-52)
    return (words.view(torch.int32)[1::2] >> 7).float().mul_(2.0**-24)


def mirror(extents: list[int], index: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """ks_mirror(): the indices that these mirror, and the factors."""
    planes, lines, length = extents
    half, part = length // 2 + 1, index % 2
    column, own = index // 2 % half, index // 2 // half % (planes * lines)
    twin = (planes - own // lines) % planes * lines + (lines - own % lines) % lines
    is_edge = (column == 0) | (2 * column == length)
    moves = is_edge & (twin < own)
    sign = 1 - part * (2 * moves + (is_edge & (twin == own)))
    return index + moves * (twin - own) * (2 * half), sign


def truncate(type_name: str, values: torch.Tensor) -> torch.Tensor:
    """ks_truncate(), but that int8 is left to the conversion."""
    if type_name == "f64":
        return values
    narrow = values.float()
    if type_name == "int8":
        return narrow.mul_(127.99)
    if type_name == "fp8":
        narrow = narrow.mul_(512).int().float().mul_(1 / 512)
    if type_name in DROPPED_BITS:
        narrow.view(torch.int32).bitwise_and_(-1 << DROPPED_BITS[type_name])
    return narrow


def apply_pattern(operand: abi.Operand, start: int, values: torch.Tensor) -> torch.Tensor:
    """ks_apply_pattern(), for the scalars from `start` on."""
    pattern = operand.pattern
    result = torch.zeros_like(values) if pattern.sparse else values
    if pattern.period:
        peaks = slice((pattern.phase - start) % pattern.period, None, pattern.period)
        result[peaks] = (1 - 2 * (values[peaks] < 0)).double() * pattern.peak
    if not pattern.line_count:
        return result
    line = torch.arange(start, start + len(values), device=values.device)
    line = line.floor_divide_(pattern.line_run).remainder_(pattern.line_count)
    words = line.mul(2).add_(signed(~operand.seed * SEED_STEP)).mul_(INDEX_STEP)
    offset = uniform(words + INDEX_STEP, False).masked_fill_(line == 0, 0.75).mul_(2)
    drawn = uniform(words, False).masked_fill_(line == 0, -0.5).double()
    result.add_(offset).mul_(1 << drawn.mul_(6).add_(6).int()).div_(2048)
    return result.mul_(2**14).trunc_().div_(2**14) if operand.type_name == "f16" else result


def fill(operand: abi.Operand, buffer: torch.Tensor) -> None:
    """ks_input(), which works in f64. That is needed only where it may round."""
    name, first, spread = operand.type_name, operand.seed * SEED_STEP, operand.spread or 1
    has_pattern = operand.pattern.period or operand.pattern.sparse or operand.pattern.line_count
    for start, piece in pieces(buffer.view(TYPES[name])):
        if operand.hermitian[2]:
            own = torch.arange(start, start + len(piece), device=piece.device)
            index, sign = mirror(operand.hermitian[:], own)
            words = index.add_(signed(first)).mul_(INDEX_STEP)
            values = uniform(words, name == "f64").mul_(sign).add_(0.0)  # leaves no -0
        else:
            values = uniform(stepped(first + start, piece), name == "f64")
        if spread != 1 or operand.offset or has_pattern:
            values = values.double().mul_(spread).add_(operand.offset)
            values = apply_pattern(operand, start, values)
        piece.copy_(truncate(name, values))


def poison(operand: abi.Operand, buffer: torch.Tensor) -> None:
    buffer.fill_(0x80 if operand.type_name in INTEGER_POISON else 0xFF)


def is_bad(type_name: str, scalars: torch.Tensor) -> torch.Tensor:
    if type_name in INTEGER_POISON:
        return scalars == INTEGER_POISON[type_name]
    if type_name == "fp8":  # it has no infinity, and few operators
        return scalars.view(torch.int8) & 0x7F == 0x7F
    return ~(scalars.abs() < math.inf)


def scan(operand: abi.Operand, buffer: torch.Tensor) -> int:
    name = operand.type_name
    return int(sum(is_bad(name, piece).sum() for _, piece in pieces(buffer.view(TYPES[name]))))


def gather(operand: abi.Operand, buffer: torch.Tensor, indices: torch.Tensor) -> torch.Tensor:
    """To the host."""
    bits = buffer.view(BITS[operand.scalar_bytes])[indices.to(buffer.device)]
    return bits.cpu().view(TYPES[operand.type_name]).double()


def digest(buffer: torch.Tensor) -> int:
    whole = len(buffer) // 8
    parts = list(pieces(buffer[: 8 * whole].view(torch.int64))) if whole else []
    if len(buffer) % 8:
        last = buffer.new_zeros(8)
        last[: len(buffer) % 8] = buffer[8 * whole :]
        parts.append((whole, last.view(torch.int64)))
    sums = (mix(stepped(start + 1, words).add_(words)).sum() for start, words in parts)
    return int(sum(sums)) % 2**64


def compare(
    operand: abi.Operand, buffer: torch.Tensor, other: torch.Tensor, difference: abi.Difference
) -> None:
    name, bits = operand.type_name, BITS[operand.scalar_bytes]
    for start, ours in pieces(buffer.view(bits)):
        theirs = other.view(bits)[start : start + len(ours)]
        places = (ours != theirs).nonzero().flatten()
        if len(places) == 0:
            continue
        a, b = (side[places].cpu().view(TYPES[name]) for side in (ours, theirs))
        is_finite = not (is_bad(name, a) | is_bad(name, b)).any()
        apart = float((a.double() - b.double()).abs().max()) if is_finite else math.inf
        if difference.count == 0:
            difference.first = start + int(places[0])
        difference.count += len(places)
        difference.largest = max(difference.largest, apart)
