"""The variables that PyTorch and its libraries read once, so that they must come before it."""

import os

DEFAULTS = {
    "TORCHINDUCTOR_COMPILE_THREADS": "1",  # a pool's workers would start up during the samples
}


def set_defaults() -> None:
    for name, value in DEFAULTS.items():
        os.environ.setdefault(name, value)
