"""Runs ksweep beside its peers on this machine, and prints each figure with its target.

    python tests/bench/peers.py [PART...] [--shapes DIR] [--keep DIR]

The GPU parts need PyTorch with CUDA, and Triton; the CPU part NumPy and SciPy. `checks` runs only
when named, and needs the path of another build's ksweep in $KSWEEP_PEER. Exits with 1 if a
target is missed.
"""

import argparse
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import cpu_peers
import harness

GPU_PARTS = (
    "repeatability",
    "timer",
    "rates",
    "training",
    "scientific",
    "hpc",
    "peak",
    "sustained",
    "procurement",
    "node_check",
    "places",
    "every",
)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parts = (*GPU_PARTS, "checks", "cpu")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(parts)}")
    parser.add_argument(
        "--shapes",
        type=Path,
        metavar="DIR",
        help="holds llama3_8b_gemm.csv, resnet50_conv.csv and fft_sizes.csv, to use instead of "
        "the shipped shapes",
    )
    parser.add_argument("--keep", type=Path, metavar="DIR", help="for the GPU's results files")
    arguments = parser.parse_args()
    for part in arguments.parts:
        if part not in parts:
            parser.error(f"there is no part {part}; there are {', '.join(parts)}")
    if not harness.has_gpu() and set(arguments.parts) - {"cpu"}:
        parser.error("ksweep finds no GPU")
    arguments.parts = arguments.parts or ([*GPU_PARTS, "cpu"] if harness.has_gpu() else ["cpu"])
    return arguments


def run_gpu_parts(parts: list[str], shapes: Path | None, folder: Path) -> bool:
    import gpu_peers  # needs PyTorch with CUDA, which the CPU part does without

    folder.mkdir(parents=True, exist_ok=True)
    bench = gpu_peers.Bench(folder, shapes)
    figures = [figure for part in parts for figure in getattr(bench, part)()]
    print(f"\n{gpu_peers.describe_machine()}")
    for figure in figures:
        print(figure)
    return all(figure.met for figure in figures)


def main() -> int:
    arguments = parse_arguments()
    met = True
    if gpu_parts := [part for part in arguments.parts if part != "cpu"]:
        with tempfile.TemporaryDirectory() as scratch:
            met = run_gpu_parts(gpu_parts, arguments.shapes, arguments.keep or Path(scratch))
    if "cpu" in arguments.parts:
        met = not cpu_peers.main([]) and met
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
