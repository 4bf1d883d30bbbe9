"""A private Slurm cluster of two nodes with two GPUs each, in a network namespace of its own.

The GPUs are declared only, which is enough for Slurm to set CUDA_VISIBLE_DEVICES.
"""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

from harness import KSWEEP, LAUNCH_ENV, is_open_mpi
from jobs import wait_until

ADDRESS = "10.77.0.1"

NETWORK = f"""ip link add near type veth peer name far && ip addr add {ADDRESS}/24 dev near &&
    for link in lo near far; do ip link set $link up; done && echo ready && exec cat"""

CONFIG = """ClusterName=test
SlurmctldHost={host}({address})
SlurmUser=root
AuthInfo=socket={home}/munge.sock
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool.%n
SlurmctldPidFile={home}/ctld.pid
SlurmdPidFile={home}/%n.pid
TmpFS={home}/%n
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
GresTypes=gpu
NodeName=DEFAULT CPUs=2 RealMemory=1000 Gres=gpu:2
NodeName=n1 NodeHostname={host} NodeAddr={address} Port=17001
NodeName=n2 NodeHostname={host} NodeAddr={address} Port=17002
PartitionName=p Nodes=n1,n2 Default=YES
"""


class Cluster:
    def __init__(self, home, stack):
        self.home, self.stack, self.inside = home, stack, []
        # Shared memory fails between two nodes that are one host.
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("SLURM_")} | {
            **LAUNCH_ENV,
            "SLURM_CONF": f"{home}/slurm.conf",
            "OMPI_MCA_btl": "self,tcp",
            "KSWEEP": str(KSWEEP),
        }
        if not is_open_mpi():
            self.env["SLURM_MPI_TYPE"] = "pmi2"

    def start_daemon(self, *words, **streams):
        log = self.stack.enter_context((self.home / "daemons.log").open("a"))
        daemon = subprocess.Popen(
            [*self.inside, *words], env=self.env, **({"stdout": log, "stderr": log} | streams)
        )
        self.stack.callback(daemon.wait)
        self.stack.callback(daemon.terminate)
        return daemon

    def write_files(self):
        home = self.home
        home.chmod(0o755)
        for name in ("state", "n1", "n2", "spool.n1", "spool.n2"):
            (home / name).mkdir()
        (home / "key").write_bytes(os.urandom(128))
        (home / "key").chmod(0o600)
        host = socket.gethostname().split(".")[0]
        (home / "slurm.conf").write_text(CONFIG.format(host=host, address=ADDRESS, home=home))
        (home / "gres.conf").write_text("Name=gpu File=/dev/null\nName=gpu File=/dev/zero\n")

    def start(self):
        home = self.home
        self.write_files()
        holder = self.start_daemon(
            "unshare", "-n", "sh", "-c", NETWORK, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        assert holder.stdout.readline() == b"ready\n"
        self.inside = ["nsenter", "-t", str(holder.pid), "-n"]
        files = {
            "socket": "munge.sock",
            "key-file": "key",
            "pid-file": "munge.pid",
            "seed-file": "seed",
        }
        self.start_daemon(
            "munged", "-F", *(f"--{flag}={home / name}" for flag, name in files.items())
        )
        wait_until((home / "munge.sock").exists)
        self.start_daemon("slurmctld", "-D")
        for node in ("n1", "n2"):
            self.start_daemon("slurmd", "-D", "-N", node)
        wait_until(
            lambda: self.call("sinfo", "-h", "-t", "idle", "-o", "%D", code=None).stdout == "2\n"
        )
        self.stack.callback(self.cancel_all)

    def call(self, *words, code=0, env=None):
        done = subprocess.run(
            [*self.inside, *map(str, words)],
            env=self.env | (env or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=900,
        )
        assert code is None or done.returncode == code, done.stdout + done.stderr
        return done

    def job(self, number):
        words = self.call("scontrol", "-o", "show", "job", number).stdout.split()
        return dict(word.split("=", 1) for word in words if "=" in word)

    def wait_for(self, number):
        """The job's exit code."""
        wait_until(lambda: not self.call("squeue", "-h", "-j", number).stdout, 900, pause_s=0.2)
        return int(self.job(number)["ExitCode"].split(":")[0])

    def cancel_all(self):
        for number in self.call("squeue", "-h", "-o", "%i").stdout.split():
            self.call("scancel", number)
            self.wait_for(number)


@contextlib.contextmanager
def private_cluster():
    with contextlib.ExitStack() as stack:
        home = Path(tempfile.mkdtemp(prefix="slurm"))
        stack.callback(shutil.rmtree, home)
        cluster = Cluster(home, stack)
        cluster.start()
        yield cluster
