"""Counts the mutants that the check lets pass, at real sizes.

python tests/bench/mutants.py cuda --python build/torch/bin/python [--seeds 3] [--op matmul]
"""

import argparse
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import mutation


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backend")
    parser.add_argument("--python", default=sys.executable, help="one that has PyTorch")
    parser.add_argument("--seeds", type=int, default=1, help="places for each kind of mistake")
    parser.add_argument("--op", action="append", help="only this one; may be given again")
    parser.add_argument("--quick", action="store_true", help="few sums, of the same lengths")
    parser.add_argument("--functions", action="store_true", help="ops in Python, not those in C")
    parser.add_argument("--repeats", type=int, default=1, help="each has other inputs")
    args = parser.parse_args()
    problems = mutation.QUICK if args.quick else mutation.REAL
    plugin = mutation.FUNCTIONS_PLUGIN if args.functions else mutation.PLUGIN
    if args.functions:
        problems = mutation.functions(32 if args.quick else 1024, ["bf16", "f16", "f32", "f64"])
    problems = [each for each in problems if not args.op or each[0] in args.op]
    if args.backend == "cpu":  # few have f16 arithmetic, and PyTorch then takes minutes for a call
        problems = [
            (op, [each for each in types if each != "f16"], rest) for op, types, rest in problems
        ]
    with tempfile.TemporaryDirectory() as folder:
        seeds = range(1, args.seeds + 1)
        rows = mutation.run(
            problems,
            args.backend,
            args.python,
            Path(folder),
            seeds,
            plugin=plugin,
            words=[f"repeats={args.repeats}"],
        )
    rows["kernel"] = mutation.is_sound(rows).map({True: "sound", False: "mutant"})
    print(rows.groupby(["op", "kernel"]).status.value_counts().unstack(fill_value=0).to_string())
    print(rows.groupby("kernel").status.value_counts().to_string())
    misjudged = mutation.misjudged(rows)
    print(misjudged or "Every verdict is right.")
    return bool(misjudged)


if __name__ == "__main__":
    sys.exit(main())
