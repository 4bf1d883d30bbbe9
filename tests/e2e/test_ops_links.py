"""send_recv by each of its implementations, and what NCCL does when a link fails."""

import pytest

from harness import BUILD, QUICK

PAIR = ("op=send_recv", "group=world", "both_ways=false,true", "verify=full", "--share", *QUICK)


def assert_counts_both_messages(rows, count):
    assert list(rows.status) == ["ok"] * count, rows[["impl", "problem", "message"]].to_string()
    assert list(rows.byte_count) == list(2 * rows.bytes)
    assert list(rows.gbytes_s / rows.busbw_gbytes_s) == pytest.approx(list(1 + rows.both_ways))


def test_mpi_one_way_and_both_ways(run):
    assert_counts_both_messages(run(*PAIR, "backend=cpu", "bytes=8,1000004", ranks=2), 4)


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_group_that_is_no_pair_is_unsupported(run, ranks):
    rows = run(*PAIR, "backend=cpu", "bytes=8", ranks=ranks, code=None)
    assert set(rows.status) == {"unsupported"} and "use group=all_pairs" in rows.message[0]


@pytest.mark.gpu
def test_nccl_and_a_peer_copy_on_two_ranks_that_may_share_a_gpu(run):
    words = ("backend=cuda", "impl=nccl,peer", "bytes=8,1000004", "timer=sync,device")
    assert_counts_both_messages(run(*PAIR, *words, "timeout=10s", ranks=2), 16)


@pytest.mark.gpu
def test_a_peer_copy_follows_buffers_that_change(run):
    words = ("backend=cuda", "impl=peer", "bytes=4Ki", "timer=sync,device", "cache=cold")
    assert_counts_both_messages(run(*PAIR, *words, "timeout=10s", ranks=2), 4)


@pytest.mark.gpu
def test_an_asynchronous_error_of_nccl_is_the_rows_cause_and_the_next_case_runs(run):
    words = ("op=all_reduce", "backend=cuda", "bytes=4Ki,8Ki", "load=sustained", "max_time=0.1s")
    preload = ("-x", f"LD_PRELOAD={BUILD}/tests/plugins/dead_link.so")
    rows = run(*words, "timeout=15s", ranks=1, launcher=preload, code=1).sort_values("status")
    assert list(rows.status) == ["error", "ok"]
    assert "NCCL: remote process exited" in rows.message.iloc[0]
