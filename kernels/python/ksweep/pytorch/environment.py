"""The variables that PyTorch and its libraries read once, so that they must come before it."""

import os
import platform
import tempfile


def miopen_folder() -> str:
    """On the node: in a shared home folder, MIOpen's databases fail to lock or become corrupt."""
    folder = f"/tmp/ksweep-miopen-{os.getuid()}-{platform.node()}"
    is_anothers = os.path.lexists(folder) and os.lstat(folder).st_uid != os.getuid()
    return tempfile.mkdtemp(dir="/tmp") if is_anothers else folder


def set_defaults() -> None:
    defaults = {
        "TORCHINDUCTOR_COMPILE_THREADS": "1",  # a pool's workers would start up during the samples
        "HIPBLASLT_ALLOW_TF32": "1",  # without it, PyTorch 2.7 to 2.9 ignore their switch for TF32
        "PYTORCH_MIOPEN_SUGGEST_NHWC": "1",  # or NHWC is converted to NCHW in each call
        "PYTORCH_MIOPEN_SUGGEST_NHWC_BATCHNORM": "1",
        **dict.fromkeys(("MIOPEN_USER_DB_PATH", "MIOPEN_CUSTOM_CACHE_DIR"), miopen_folder()),
    }
    for name, value in defaults.items():
        os.environ.setdefault(name, value)
