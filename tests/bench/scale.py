"""How much one coordinator can feed: speed-up, cases a second, growth, memory and idle load.

Every case sleeps, so any number of ranks fits on one machine.

    python tests/bench/scale.py [speed_up] [throughput] [idle_load] [rush]
"""

import os
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import harness
from jobs import Job, proc

SLEEP = ("op=wait", "backend=cpu", "impl=sleep", "warmup=0", "samples=1", "--share", "--force")
RANKS = 16
LARGE_JOB_RANKS = 32


def report(what, value, target, met):
    print(f"  {what:<58}{value:>10}   target {target:<8} {'met' if met else 'MISSED'}")


def span_s(rows):
    """From the first case's start to the last one's end, which leaves out MPI's start-up."""
    return (rows.started + rows.wall_s).max() - rows.started.min()


def speed_up(out):
    uneven = ("us=2000..250000/500",)
    harness.ksweep("run", *SLEEP, *uneven, "-o", out, ranks=RANKS)
    rows = harness.read(out)
    share = rows.us.sum() * 1e-6 / RANKS / span_s(rows)
    what = f"{RANKS} ranks, {len(rows)} cases of 2 to 250 ms: share of ideal speed-up"
    report(what, f"{share:.1%}", "97%", share >= 0.97)


def trivial(out, count, ranks):
    """Seconds for the whole launch, cases a second, and rank 0's peak memory in MiB."""
    start_s, peak_kib = time.monotonic(), 0
    with Job(*SLEEP, "us=0", f"repeats={count}", out=out, ranks=ranks) as job:
        pid = job.rank(0)
        while fields := proc(pid, "status").partition(b"VmHWM:")[2].split():
            peak_kib = int(fields[0])
            time.sleep(0.02)
        assert job.wait() == 0, job.output
    wall_s = time.monotonic() - start_s
    return wall_s, count / span_s(harness.read(out)), peak_kib / 1024


def throughput(out):
    for ranks in (1, 2, RANKS):
        _, rate, _ = trivial(out, 10_000, ranks)
        report(f"trivial cases a second, {ranks} ranks", f"{rate:.0f}", "2000", rate >= 2000)
    small_s, _, _ = trivial(out, 10_000, 4)
    large_s, _, peak_mib = trivial(out, 100_000, 4)
    what = f"100,000 cases ({large_s:.1f} s) over 10,000 ({small_s:.1f} s), 4 ranks"
    report(what, f"{large_s / small_s:.1f}", "12", large_s <= 12 * small_s)
    report("rank 0's peak memory at 100,000 cases, MiB", f"{peak_mib:.0f}", "400", peak_mib < 400)


def cpu_s(pid):
    return (
        sum(
            int(proc(pid, f"task/{task}/schedstat").split()[0])
            for task in os.listdir(f"/proc/{pid}/task")
        )
        / 1e9
    )


def idle_load(out):
    with Job(*SLEEP, "us=30000000", out=out, ranks=3) as job:
        pids = [job.rank(number) for number in range(3)]
        time.sleep(3)
        before = [cpu_s(pid) for pid in pids]
        time.sleep(5)
        loads = [(cpu_s(pid) - used) / 5 for pid, used in zip(pids, before, strict=True)]
    for role, load in zip(
        ("rank 0", "a rank whose executor works", "a rank with no case"), loads, strict=True
    ):
        report(f"share of a core while waiting: {role}", f"{load:.2%}", "2%", load < 0.02)


def rush(out):
    """Results come in at about 750 a second, from a job that is large enough to spare rank 0."""
    words = (*SLEEP, "us=40000", "repeats=9000", "--cpu-unit=node")
    with Job(*words, out=out, ranks=LARGE_JOB_RANKS) as job:
        pid = job.rank(0)
        job.wait_for_rows(500)
        start, before_s = time.time(), cpu_s(pid)
        time.sleep(5)
        end, used_s = time.time(), cpu_s(pid) - before_s
        assert job.wait() == 0, job.output
    rows = harness.read(out).query(f"{start} < started < {end}")
    share, own = used_s / (end - start), (rows["rank"] == 0).sum()
    print(
        f"  rank 0 takes {share:.1%} of a core at {len(rows) / (end - start):.0f} results a second"
    )
    case_ms = 1e3 * used_s / len(rows)
    report("its CPU time a case, ms", f"{case_ms:.3f}", "0.06", case_ms <= 0.06)
    report("CPU cases that it measured meanwhile", own, "0", own == 0)


def main():
    with tempfile.TemporaryDirectory() as folder:
        for benchmark in (speed_up, throughput, idle_load, rush):
            if benchmark.__name__ in sys.argv[1:] or not sys.argv[1:]:
                benchmark(Path(folder) / "scale.h5")


if __name__ == "__main__":
    main()
