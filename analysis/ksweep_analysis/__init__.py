"""Reads ksweep's results files. `load` and `InputError` are the whole public API."""

from .errors import InputError
from .tidy import load

__all__ = ["InputError", "load"]
