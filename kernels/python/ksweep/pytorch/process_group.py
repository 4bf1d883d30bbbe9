"""torch.distributed's process group for the members of a collective.

Only the last one is kept, since each has threads and buffers.
"""

import ctypes
import json
import os
import socket
import uuid
from datetime import timedelta
from typing import Any

import torch
from torch import distributed

from ksweep import abi
from ksweep.failures import Unavailable

LIBRARIES = {"cuda": "nccl", "xpu": "xccl", "cpu": "gloo"}  # ROCm's RCCL goes by NCCL's name
NO_LIMIT = timedelta(days=30)  # the case's timeout ends a hang, and names who caused it
MESSAGE_BYTES = 256
# By default PyTorch ends a process whose partner has died, which would put it at fault too.
SWITCHES = {"TORCH_NCCL_ASYNC_ERROR_HANDLING": "2", "TORCH_NCCL_ENABLE_MONITORING": "0"}

held = ""  # the name that its members gave it; empty if it cannot serve another case


def spoil() -> None:
    global held
    held = ""


def told_by(root: int, group: abi.Group, own: Any) -> Any:
    text = ctypes.create_string_buffer(json.dumps(own).encode(), MESSAGE_BYTES)
    group.broadcast(ctypes.addressof(group), ctypes.addressof(text), MESSAGE_BYTES, root)
    return json.loads(text.value)


def leave(device: torch.device) -> None:
    """An abort does not wait for the other members, who may be in new groups or dead."""
    spoil()
    if distributed.is_initialized() and device.type == "cuda":
        distributed.distributed_c10d._abort_process_group()
    elif distributed.is_initialized():
        distributed.destroy_process_group()


def open_store(group: abi.Group, host: str) -> Any:
    """The first member listens, on a port that the system picks. In PyTorch 2.6 the server in libuv
    takes no socket."""
    if group.rank:
        return distributed.TCPStore(host, told_by(0, group, None), timeout=NO_LIMIT)
    listener = socket.create_server((host if host == "127.0.0.1" else "", 0))
    port = told_by(0, group, listener.getsockname()[1])
    return distributed.TCPStore(
        host,
        port,
        is_master=True,
        timeout=NO_LIMIT,
        master_listen_fd=listener.detach(),
        use_libuv=False,
    )


def join(group: abi.Group, device: torch.device) -> str:
    """Makes the members PyTorch's default group, and returns its library. All of them call it."""
    global held
    library = LIBRARIES[device.type]
    if not distributed.is_available() or not distributed.is_backend_available(library):
        raise Unavailable(f"PyTorch {torch.__version__} was built without {library}")
    own = socket.gethostname(), os.getpid(), held
    hosts, processes, names = zip(
        *(told_by(rank, group, own) for rank in range(group.ranks)), strict=True
    )
    name = uuid.uuid5(uuid.NAMESPACE_OID, repr((hosts, processes))).hex
    if set(names) == {name}:
        return library
    leave(device)
    os.environ.update(SWITCHES)
    is_local = len(set(hosts)) == 1
    if is_local:
        os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    if group.shared:  # NCCL refuses two ranks on one GPU of one host
        os.environ["NCCL_HOSTID"] = f"ksweep-{own[0]}-{own[1]}"
    if group.shared and is_local:
        os.environ.setdefault("NCCL_SOCKET_IFNAME", "lo")
    distributed.init_process_group(
        library,
        store=open_store(group, "127.0.0.1" if is_local else hosts[0]),
        rank=group.rank,
        world_size=group.ranks,
        timeout=NO_LIMIT,
        device_id=device if device.type == "cuda" else None,
    )
    held = name
    return library
