"""The backend torch's memory_test, in short pieces, over memory that fails after some samples."""

import dataclasses
import inspect
import random

from ksweep.pytorch import memory_test

memory_test.TABLE_WORDS, memory_test.PIECE_WORDS = 251, 1024 * 251


def bind(*, task, state, fault, seed):
    call, draw = memory_test.bind(task=task, state=state), random.Random(seed)
    last = len(state["tester"].words) - 1
    word = (0, last, memory_test.PIECE_WORDS)[seed] if seed < 3 else draw.randrange(last)
    state.update(fault=fault, word=word, bit=draw.randrange(64), samples=0, draw=draw)
    task.algorithm.say(f"{state['bit']} {8 * word}")
    return call


def judge(state):
    state["tester"].judge()
    state["samples"] += 1
    words, word, fault = state["tester"].words, state["word"], state["fault"]
    mask = 1 << state["bit"] if state["bit"] < 63 else -(1 << 63)
    if fault == "stuck":
        words[word % 512 :: 512] |= mask  # a column of cells
    elif state["samples"] != 3:
        return
    elif fault == "alias":  # one address line
        words[word] = words[word ^ 1 << state["draw"].randrange(9 if word > 2**19 else 18)]
    elif fault == "cancelling":  # no sum or parity of the words changes
        words[[word, word ^ 1]] = words[[word ^ 1, word]]
    else:
        words[word] ^= mask


KSWEEP_IMPLS = [
    dataclasses.replace(
        memory_test.implementation(),
        name="faulty",
        bind=bind,
        signature=inspect.signature(bind),
        options={"fault": ["flip", "cancelling", "stuck", "alias"], "seed": 0},
        name_kernels=None,
        judge=judge,
    )
]
