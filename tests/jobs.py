"""A ksweep job in the background, whose processes a test can find, signal and wait for."""

import contextlib
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

import harness

RESULT_MARK = b"/samples"  # once in each result's journal record


def wait_until(condition, timeout=90, pause_s=0.01):
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(pause_s)
    return value


def proc(pid, name):
    try:
        return Path(f"/proc/{pid}/{name}").read_bytes()
    except OSError:
        return b""


def is_alive(pid):
    return proc(pid, "stat").rpartition(b") ")[2][:1] not in (b"", b"Z", b"X")


def descendants(pid):
    parents = {}
    for entry in filter(str.isdigit, os.listdir("/proc")):
        if fields := proc(entry, "stat").rpartition(b") ")[2].split():
            parents[int(entry)] = int(fields[1])
    found = [pid]
    for ancestor in found:
        found += [child for child, parent in parents.items() if parent == ancestor]
    return found


def journal_of(out):
    return Path(f"{out}.journal")


def journalled_rows(out):
    try:
        return journal_of(out).read_bytes().count(RESULT_MARK)
    except FileNotFoundError:
        return 0


class Job:
    def __init__(self, *args, out, ranks=None, launcher=(), env=None):
        self.out = out
        self.log = out.with_suffix(".log")
        self.seen = set()
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                harness.command("run", *args, "-o", out, ranks=ranks, launcher=launcher),
                env=harness.environment(env),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.poll() is None:
            for pid in descendants(self.process.pid):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            self.process.wait()

    def named(self, program, rank=None):
        """The job's processes that run `program`, of all ranks or one."""
        pids = descendants(self.process.pid)
        self.seen.update(pids)
        mark = f"{harness.rank_variable()}={rank}".encode()
        return [
            pid
            for pid in pids
            if proc(pid, "comm").strip() == program.encode()
            and (rank is None or mark in proc(pid, "environ").split(b"\0"))
        ]

    def rank(self, number=None):
        return wait_until(lambda: self.named("ksweep", number))[0]

    def executor(self, rank=None):
        return wait_until(lambda: self.named("ksweep-executor", rank))[0]

    def wait_for_rows(self, count):
        wait_until(lambda: journalled_rows(self.out) >= count or self.process.poll() is not None)
        assert self.process.poll() is None, self.output
        self.named("ksweep")

    def wait(self):
        """The exit code, once no process of the job is left."""
        code = self.process.wait(timeout=120)
        wait_until(lambda: not any(map(is_alive, self.seen)), timeout=20)
        return code

    @property
    def output(self):
        return self.log.read_text()


def with_variable(name, value):
    """A launcher's wrapper that sets a variable to shell text, in which $rank is the rank."""
    return ("sh", "-c", f'rank=${harness.rank_variable()}; {name}={value} exec "$0" "$@"')


def on_nodes(ranks_each):
    """A launcher's wrapper that makes hosts n0, n1 and so on of one machine."""
    return with_variable("SLURMD_NODENAME", f"n$((rank / {ranks_each}))")


def renamed_host(name):
    """A wrapper that runs a program under another host name; shell text, as for with_variable."""
    if subprocess.run(["unshare", "-ru", "true"], capture_output=True, check=False).returncode:
        pytest.skip("needs user namespaces")
    script = f'rank=${harness.rank_variable()}; hostname {name} && exec "$0" "$@"'
    return ("unshare", "-ru", "sh", "-c", script)
