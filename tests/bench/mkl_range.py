"""The range that a log of MKL gives for two sets of OpenBLAS kernels, beside the real speed-up.

usage: mkl_range.py [SLOW FAST [PROGRAM.c [MKL.log]]]

SLOW and FAST are values of OPENBLAS_CORETYPE. The program prints its seconds; bands.c by default.
Without a log, it is also linked with the MKL of this Python's environment, to make one.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
KSWEEP = Path(os.environ.get("KSWEEP_BUILD", HERE.parent.parent / "build")).resolve() / "ksweep"
ANALYZE = sys.executable, "-m", "ksweep_analysis"
MATH = "-Wl,--no-as-needed", "-lm"  # MKL counts on the program for it
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "MKL_THREADING_LAYER": "sequential"}


def output(*command, **variables):
    words = list(map(str, command))
    done = subprocess.run(words, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode in (0, 3), done.stderr
    return done.stdout


def built(source, name, *libraries):
    subprocess.run(["cc", "-O2", "-w", source, "-o", name, *libraries, *MATH], check=True)
    return f"./{name}"


def make_log(source):
    mkl = max(Path(sys.prefix, "lib").glob("libmkl_rt.so*"))
    program = built(source, "on_mkl", mkl, f"-Wl,-rpath,{mkl.parent}")
    Path("mkl.log").write_text(output(program, MKL_VERBOSE="1", **ONE_THREAD))
    return "mkl.log"


def main(kernels, source, log=None):
    program = built(source, "on_openblas", "-lopenblas", "-lfftw3")
    print(output(*ANALYZE, "import", log or make_log(source)))
    seconds = {core: [] for core in kernels}
    for core in kernels * 5:
        printed = output(program, OPENBLAS_CORETYPE=core, **ONE_THREAD)
        seconds[core].append(float(printed.split()[0]))
    for core in kernels:
        words = "shapes=workload.csv", "repeats=3", "max_time=0.3s", "-o", f"{core}.h5"
        output(KSWEEP, "run", *words, OPENBLAS_CORETYPE=core)
    files = (f"{core}.h5" for core in kernels)
    answer = json.loads(
        output(*ANALYZE, "compare", *files, "--weights=workload.csv", "--format=json")
    )
    (mix,) = (line for line in answer["summary"] if line["scope"] == "mix")
    low, high = mix["step_ratio_low"], mix["step_ratio_high"]
    real = min(seconds[kernels[0]]) / min(seconds[kernels[1]])
    print(f"real {real:.2f}, range {low:.2f} to {high:.2f}: {(high - low) / real:.0%} of it wide")


inputs = [Path(word).resolve() for word in sys.argv[3:]] or [HERE / "programs/bands.c"]
with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    main(sys.argv[1:3] or ["Nehalem", "Haswell"], *inputs)
