"""A plugin's key keeps its meaning when ksweep later takes its name."""

import json

import pytest

import harness
from planning import exported

NAMESAKE = harness.plugin("namesake")
SWEEP = """
defaults: {backend: cpu, warmup: 0, samples: 1}
sweeps:
  - {op: namesake, shapes: [{name: a, digest: 4}, {name: b, neighbours: 4, causal: past}]}
  - {op: wait, shapes: [{name: c, us: 1, neighbours: any}]}
"""


@pytest.mark.parametrize("layer", ["defaults", "entry", "command line"])
def test_the_key_is_the_plugins_and_passes_over_other_ops(plan, layer):
    keys = {"neighbours": 4, "columns": 5, "column_major": 1}
    entry = {"op": ["namesake", "matmul"], "m": 1, "n": 2, "k": 3}
    sweep = {"defaults": {}, "sweeps": [entry]}
    words = [f"{key}={value}" for key, value in keys.items() if layer == "command line"]
    {"defaults": sweep["defaults"], "entry": entry}.get(layer, {}).update(keys)
    assert plan.column("problem", NAMESAKE, *words, sweep=json.dumps(sweep)) == [
        "neighbours=4 columns=5 column_major=1",
        "m=1 n=2 k=3",
    ]


def test_each_row_of_a_file_reads_a_column_as_its_own_op_does(plan):
    plan.write("a.csv", 'op,Neighbours,columns,x\nnamesake,"4,096",5,past\nwait,idle,,\n')
    words = ("shapes=a.csv", "columns={x: causal}", NAMESAKE)
    assert plan.column("problem", *words) == ["neighbours=4096 columns=5 causal=past", ""]
    assert plan.column("op", *words, "--only=neighbours=idle") == ["wait"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("namesakes")
    (folder / "sweep.yaml").write_text(SWEEP)
    harness.ksweep("run", "sweep.yaml", NAMESAKE, cwd=folder)
    return folder


@pytest.mark.parametrize(
    ("key", "value", "kept"),
    [
        ("neighbours", "2..8", "ab"),
        ("neighbours", "any", "c"),
        ("neighbours", "1,any", "c"),
        ("columns", "1", "b"),
        ("causal", "past", "b"),
    ],
)
def test_a_condition_means_the_plugins_key_in_the_plugins_rows(folder, key, value, kept):
    def names(rows):
        return "".join(sorted(row["name"] for row in rows))

    only = f"--only={key}={value}"
    for words in ("plan", "sweep.yaml"), ("show", "results.h5"):
        assert names(harness.as_json(*words, only, NAMESAKE, cwd=folder)) == kept
    assert names(exported(folder / "results.h5", only)) == kept
    left = harness.as_json(
        "plan", "sweep.yaml", f"exclude={{{key}: [{value}]}}", NAMESAKE, cwd=folder
    )
    assert set(names(left)) == set("abc") - set(kept)
