"""Reads ksweep's results files. `load` and `InputError` are the whole public API."""

from .results.errors import InputError
from .results.tidy import load

__all__ = ["InputError", "load"]
