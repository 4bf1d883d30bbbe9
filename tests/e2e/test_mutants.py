"""For every op, PyTorch's kernel is right, and each of its mutants is wrong."""

import pytest

import mutation

ON_HOST = {"KSWEEP_TORCH_DEVICE": "cpu"}


@pytest.mark.parametrize(
    ("backend", "problems", "env"),
    [
        pytest.param("cpu", mutation.QUICK, {}, id="cpu", marks=pytest.mark.full),
        pytest.param("torch", mutation.QUICK, ON_HOST, id="torch_on_host", marks=pytest.mark.full),
        pytest.param("cuda", mutation.REAL, {}, id="cuda", marks=pytest.mark.gpu),
        pytest.param("torch", mutation.REAL, {}, id="torch_on_gpu", marks=pytest.mark.gpu),
    ],
)
def test_every_mutant_is_wrong_and_no_sound_kernel(torch_python, tmp_path, backend, problems, env):
    rows = mutation.run(problems, backend, torch_python, tmp_path, env=env)
    assert not mutation.misjudged(rows), mutation.misjudged(rows)
    assert rows.op[rows.status == "wrong"].nunique() == 19


@pytest.mark.parametrize(
    ("backend", "rows"),
    [
        pytest.param("cpu", 16, marks=pytest.mark.full),
        pytest.param("cuda", 32, marks=pytest.mark.gpu),
    ],
)
def test_a_derived_tolerance_parts_mutants_from_honest_kernels(
    torch_python, tmp_path, backend, rows
):
    problems = mutation.functions(rows)
    found = mutation.run(
        problems, backend, torch_python, tmp_path, plugin=mutation.FUNCTIONS_PLUGIN
    )
    assert not mutation.misjudged(found), mutation.misjudged(found)
    assert found.op[found.status == "wrong"].nunique() == len(problems)
