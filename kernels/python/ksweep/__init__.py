"""Kernels and ops in Python, for `ksweep run --plugin FILE.py`. The manual is docs/python.md."""

from ksweep.bridge import remark
from ksweep.declaring import implementation
from ksweep.defining import op
from ksweep.failures import Unsupported

__all__ = ["Unsupported", "implementation", "op", "remark"]
