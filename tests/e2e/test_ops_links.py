"""send_recv by each of its implementations, and what NCCL does when a link fails."""

import os
import signal
import time

import pytest

from harness import BUILD, QUICK, read
from jobs import Job, wait_until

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
def test_an_asynchronous_error_of_nccl_is_the_rows_cause_and_the_next_case_runs(run, out):
    words = ("op=all_reduce", "backend=cuda", "bytes=4Ki,8Ki", "load=sustained", "max_time=0.1s")
    preload = ("-x", f"LD_PRELOAD={BUILD}/tests/plugins/dead_link.so")
    rows = run(
        *words, "timeout=15s", ranks=1, launcher=preload, code=1, cwd=out.parent
    ).sort_values("status")
    assert list(rows.status) == ["error", "ok"]
    assert "NCCL: remote process exited" in rows.message.iloc[0]


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("number", "status"), [(signal.SIGSEGV, "crashed"), (signal.SIGKILL, "ok")]
)
def test_a_member_that_dies_in_nccl_costs_one_row_at_most(out, number, status):
    words = ("op=all_reduce", "backend=cuda", "bytes=1Mi,2Mi", "load=sustained", "max_time=2s")
    with Job(*words, "--share", "--verbose", out=out, ranks=2) as job:
        wait_until(lambda: job.output.count("opened cuda device") == 2)
        time.sleep(2.5)  # past NCCL's start, and into its calls
        os.kill(job.executor(1), number)
        assert job.wait() == (status != "ok"), job.output
    assert list(read(out).status) == [status, "ok"]
