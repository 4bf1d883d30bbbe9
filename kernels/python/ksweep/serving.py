"""Runs the executor inside this interpreter, and opens Python files for it as modules."""

import contextlib
import ctypes
import functools
import os
import sys
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int, c_uint, c_void_p
from typing import Any

from ksweep import abi, bridge, failures, hooks
from ksweep.declaring import run_file
from ksweep.defining import definitions
from ksweep.pytorch import environment
from ksweep.references import FunctionCase
from ksweep.rivals import rivals_of

Loader = CFUNCTYPE(c_void_p, c_char_p, POINTER(POINTER(abi.Op)), c_uint, c_void_p)
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")

modules: list[abi.Module] = []  # these live as long as the process


def pointers_to(kind: Any, structs: list[Any]) -> Any:
    return (POINTER(kind) * (len(structs) + 1))(*map(ctypes.pointer, structs))


def open_module(path: str, ops: dict[str, abi.Op]) -> abi.Module:
    # The process is bound by now, and `threads` beats these variables.
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, str(len(os.sched_getaffinity(0)))))
    environment.set_defaults()
    file = run_file(path)
    defined = [each for each in definitions.values() if each.name in ops]
    cases = {each.name: functools.partial(FunctionCase, each) for each in defined}
    cases |= getattr(file, "KSWEEP_OPS", {})
    impls = []
    for impl in (*file.KSWEEP_IMPLS, *(rival for each in defined for rival in rivals_of(each))):
        backends = ("cuda", "torch") if impl.backend == "gpu" else (impl.backend,)
        impls += [bridge.export(impl, backend, ops[impl.op]) for backend in backends]
        if impl.backend != "cpu":
            with contextlib.suppress(ImportError):  # each case will say so
                __import__("torch")  # before the backend cuda loads another CUDA runtime
    module = abi.Module(abi.ABI_VERSION)
    module.ops = pointers_to(abi.Op, [hooks.export(cases[name], ops[name]) for name in cases])
    module.impls = pointers_to(abi.Impl, impls)
    module.backends = pointers_to(abi.Backend, getattr(file, "KSWEEP_BACKENDS", []))
    abi.set_callbacks(module, library=lambda: ctypes.addressof(bridge.library))
    return module


def serve(module_dir: str, parent_pid: str, rank_name: str | None = None) -> int:
    executor = ctypes.CDLL(os.path.join(module_dir, "executor.so"))
    executor.ks_executor_serve.argtypes = (c_char_p, c_int, c_char_p, Loader)
    sys.stdout = sys.stderr  # the same file, but flushed at each line

    def load(path: bytes, ops: Any, op_count: int, why: int) -> int | None:
        by_name = {op.contents.name.decode(): op.contents for op in ops[:op_count]}
        try:
            modules.append(open_module(os.fsdecode(path), by_name))
        except BaseException as error:
            failures.report(error, abi.Message.from_address(why), os.fsdecode(path))
            return None
        return ctypes.addressof(modules[-1])

    name = os.fsencode(rank_name) if rank_name else None
    return int(
        executor.ks_executor_serve(os.fsencode(module_dir), int(parent_pid), name, Loader(load))
    )
