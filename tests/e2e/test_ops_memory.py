"""memory_test covers what it says, and names a bit that flips."""

import pytest

from harness import QUICK, plugin, read

BACKENDS = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
MIB = 2**20


@pytest.mark.parametrize("backend", BACKENDS)
def test_sound_memory_passes_in_whole_pages(run, backend):
    sizes = ("bytes=4095,4096,1000000,64Mi", "timer=sync,device")
    rows = run("op=memory_test", f"backend={backend}", *sizes, "warmup=1", "samples=9")
    assert set(rows[rows.bytes == 4095].status) == {"unsupported"}
    rows = rows[rows.bytes > 4095]
    assert list(rows.status) == ["ok"] * 6
    assert list(rows.byte_count) == list(2 * (rows.bytes - rows.bytes % 4096))


def test_a_fraction_is_of_the_ranks_share_of_the_host(run):
    words = ("op=memory_test", "backend=cpu", "fraction=0.1%", "--share", *QUICK)
    (alone,), (halved,) = (run(*words, ranks=ranks).byte_count for ranks in (1, 2))
    assert halved / alone == pytest.approx(0.5, rel=0.25)


def test_more_than_the_share_is_oom(run):
    assert list(run("op=memory_test", "backend=cpu", "bytes=1000Gi", code=None).status) == ["oom"]


@pytest.mark.gpu
def test_the_default_is_nine_tenths_of_a_gpu(run, out):
    (row,) = run("op=memory_test", "backend=cuda", *QUICK).itertuples()
    (memory_bytes, *_) = read(out, "devices").query("backend == 'cuda'").memory_bytes
    assert row.status == "ok" and 0.8 < row.byte_count / 2 / memory_bytes <= 0.9


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_bit_that_flips_once_is_named_wherever_it_lies(run, backend):
    places = ("bytes=8Mi", f"opt.offset=0,1234567,{8 * MIB - 1}", "opt.bit=5")
    words = ("op=memory_test", f"backend={backend}", "impl=flipping", "timer=device", "samples=9")
    rows = run(*words, *places, plugin("bad_memory"), code=1)
    assert list(rows.status) == ["wrong"] * 3
    for row in rows.itertuples():
        word, byte = divmod(int(row.options.rpartition("offset=")[2]), 8)
        assert row.message.startswith(f"bit {8 * byte + 5} of the word at address 0x")
        assert f"(offset {8 * word})" in row.message and row.message.endswith("wrong words: 1")
