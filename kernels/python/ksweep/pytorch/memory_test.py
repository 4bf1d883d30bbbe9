"""memory_test on the backend torch, from PyTorch's own operators.

Each pass compares every word with the last pass's pattern, and writes the next. A pattern is a
random table that fits the cache, repeated. Its length is prime, so no fault in one or two address
lines joins words that are alike. All state lies on the device, so a recorded pass can be replayed.
"""

import ctypes
import inspect
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from ksweep import abi
from ksweep.declaring import Call, Implementation
from ksweep.failures import Unsupported, Wrong
from ksweep.pytorch import contents
from ksweep.pytorch.backend import opened

TABLE_WORDS = 65521
PAGE_WORDS = 512
PIECE_WORDS = 2 * PAGE_WORDS * TABLE_WORDS  # long enough to hide the launches

Scratch = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.POINTER(abi.Task), ctypes.c_int64)


def pattern(number: Tensor) -> Tensor:
    """Of that pass. A new one is followed by its complement, to try each bit both ways."""
    places = torch.arange(TABLE_WORDS, device=number.device) + (number + 1) // 2 * TABLE_WORDS
    return contents.mix(places.mul_(contents.INDEX_STEP)) ^ (number % 2 - 1)


def rows_of(piece: Tensor) -> Iterator[Tensor]:
    """The whole tables, and the rest."""
    whole = len(piece) - len(piece) % TABLE_WORDS
    parts = piece[:whole].view(-1, TABLE_WORDS), piece[None, whole:]
    return (part for part in parts if part.numel())


class Tester:
    def __init__(self, words: Tensor) -> None:
        self.words, self.pieces = words, words.split(PIECE_WORDS)
        self.flags = words.new_empty(len(self.pieces[0]), dtype=torch.bool)
        self.passes, self.wrong_count = words.new_ones(1), words.new_zeros(1)
        # Of a page that was wrong in the first pass with a fault: that pass, its number, its words.
        self.evidence = words.new_zeros(2 + PAGE_WORDS)
        for piece in self.pieces:
            self.write(piece, pattern(self.passes))

    def write(self, piece: Tensor, table: Tensor) -> None:
        for rows in rows_of(piece):
            rows.copy_(table[: rows.shape[1]])

    def compare(self, piece: Tensor, first_page: int, table: Tensor) -> None:
        flags = self.flags[: len(piece)]
        for rows, out in zip(rows_of(piece), rows_of(flags), strict=True):
            torch.ne(rows, table[: rows.shape[1]], out=out)
        counts = flags.view(torch.int64).view(-1, PAGE_WORDS // 8).sum(1)  # eight to a page
        page = counts.argmax(0, keepdim=True)
        words = piece.view(-1, PAGE_WORDS).index_select(0, page)[0]
        found = torch.cat((self.passes, page + first_page, words))
        torch.where(self.wrong_count == 0, found, self.evidence, out=self.evidence)
        self.wrong_count += counts.view(torch.uint8).sum()

    def run(self) -> None:
        old = pattern(self.passes)
        new = pattern(self.passes.add_(1))
        for index, piece in enumerate(self.pieces):
            self.compare(piece, index * PIECE_WORDS // PAGE_WORDS, old)
            self.write(piece, new)

    def judge(self) -> None:
        """In the words of ks_memory_verdict()."""
        if not (count := int(self.wrong_count)):
            return
        number, page, words = self.evidence.cpu().split((1, 1, PAGE_WORDS))
        places = page * PAGE_WORDS + torch.arange(PAGE_WORDS)
        expected = pattern(number - 1)[places % TABLE_WORDS]
        place = int((words != expected).int().argmax())
        read, written = (int(each[place]) % 2**64 for each in (words, expected))
        offset, flipped = 8 * int(places[place]), read ^ written
        raise Wrong(
            f"bit {(flipped & -flipped).bit_length() - 1} of the word at address "
            f"{self.words.data_ptr() + offset:#x} (offset {offset}) is wrong: pass {int(number)} "
            f"read {read:#018x} for {written:#018x}; wrong words: {count}"
        )


def bind(*, task: abi.Task, state: dict[str, Any]) -> Call:
    size = int(task.work.contents.byte_count) // 2
    if size == 0:
        raise Unsupported(f"there is less than a page of {8 * PAGE_WORDS} bytes to test")
    address = Scratch(task.scratch)(task, size)
    if not address:
        raise MemoryError(f"the device has no {size / 2**30:.3g} GiB left to test")
    tester = state["tester"] = Tester(opened().memory.bytes_at(address, size).view(torch.int64))
    return tester.run


def implementation() -> Implementation:
    return Implementation(
        *("memory_test", "torch", "torch", bind, inspect.signature(bind)),
        name_kernels=lambda call: "compare, then copy",
        judge=lambda state: state["tester"].judge(),
    )
