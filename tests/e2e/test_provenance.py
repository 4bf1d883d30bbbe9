"""The file says how it was measured and with which code, and holds no secret."""

import hashlib
import json
import random
import shlex
import shutil
import subprocess
import sys

import h5py
import pytest

from harness import BUILD, QUICK, ROOT, ksweep, plugin, read
from jobs import Job, journal_of, wait_until

WAIT = ("op=wait", "us=1", "backend=cpu", *QUICK)
SECRET = "hunter2hunter2"
WORKLOAD = "name,op,us,calls,traced_s\nshort,wait,1,3,0.5\nlong,wait,9000000,1,2\nrest,other,,7,1\n"


def stored_bytes(path):
    """Tables are compressed, so a search of the file itself would find nothing."""
    with h5py.File(path) as file:
        return b"".join(file[name][:].tobytes() for name in file)


def test_the_options_are_columns(run, out):
    only = ['name!=a "b"', "op=wait"]
    words = ("--cpu-unit=node", "--shuffle", "--silence=2min", "--max-cases=50", "--expect=cpu=1")
    sweep = out.with_suffix(".yaml")
    sweep.write_text("op: wait")
    run(sweep, *WAIT[1:], *words, "--only", only[0], "--only", only[1], plugin("faulty"))
    ksweep("run", *WAIT, "--retry-failed", "--duration=1ms", "--python=python3", "-o", out)
    first, second = read(out, "runs").itertuples()
    assert (first.method, first.version, first.sweep_file) == (3, "0.3.0", str(sweep))
    assert (first.cpu_unit, first.silence_s, first.max_cases) == ("node", 120, 50)
    assert first.shuffle and first.force and not (first.share or first.strict or first.resume)
    assert json.loads(first.assignments) == list(WAIT[1:]) and json.loads(first.only) == only
    assert json.loads(first.plugins) == [f"{BUILD}/tests/plugins/faulty.so"]
    assert (first.expect, second.expect, second.sweep_file) == ('["cpu=1"]', "[]", "")
    assert (second.retry_failed, second.duration_s, second.python) == (True, 0.001, "python3")


def test_workloads_survive_a_kill_a_recovery_and_a_resume(out):
    shapes = out.with_suffix(".csv")
    shapes.write_text(WORKLOAD)
    words = (f"shapes={shapes}", "impl=sleep", "backend=cpu", *QUICK)
    ksweep("run", *words, "--only=name=short", "-o", out)
    with Job(*words, "--only=name=long", "--resume", out=out) as job:
        wait_until(lambda: journal_of(out).exists() and b"rest" in journal_of(out).read_bytes())
        job.process.kill()
    journal = journal_of(out).read_bytes()
    ksweep("recover", out)
    journal_of(out).write_bytes(journal)  # as if killed between publishing and emptying it
    ksweep("run", *words, "--only=name=short", "--resume", "-o", out)
    rows = read(out, "workloads")
    assert list(rows.run) == [0] * 3 + [1] * 3 + [2] * 3 and list(rows.calls) == [3, 1, 7] * 3
    digest = hashlib.sha256(WORKLOAD.encode()).hexdigest()
    assert set(rows.hash) == {digest} and read(out, "runs").hashes[0] == f"{digest}  {shapes}"
    assert list(rows.problem_id[::3]) == [read(out).problem_id.item()] * 3


def test_only_known_variables_have_their_values_stored(run, out):
    kept = {
        "CUDA_DEVICE_MAX_CONNECTIONS": "1",
        "MKL_DEBUG_CPU_TYPE": "5",
        "NCCL_IB_HCA": "=mlx5_0:1,mlx5_1",
        "OMP_WAIT_POLICY": "a b",
    }
    draw = random.Random(1)
    hidden = {"NCCL_NET_PASSWD": SECRET, "MKL_APIKEY": SECRET, "NCCL_ALGO_X": SECRET}
    for prefix in ("CUDA", "NCCL", "TORCH", "MKL", "OMP", "TRITON", "HIP", "OPENBLAS"):
        hidden[f"{prefix}_{''.join(draw.choices('ABCDEFGHIJKLMNOP', k=6))}"] = SECRET
    hidden |= dict.fromkeys(["TORCH_INDEX_URL", "NCCL_NET_PLUGIN"], f"https://me:{SECRET}@host/x")
    hidden["NCCL_TUNER_PLUGIN"] = f"https://host/x?sig={SECRET}"
    for ranks in (None, 2):
        run(*WAIT, env=kept | hidden | {"MY_TOKEN": SECRET}, ranks=ranks)
        (launch,) = read(out, "runs").itertuples()
        values = dict(word.split("=", 1) for word in shlex.split(launch.environment))
        assert kept.items() <= values.items() and list(values) == sorted(values)
        assert set(hidden) <= set(launch.environment_names.split()) - set(values)
        stored = stored_bytes(out)
        assert b"mlx5_0" in stored and SECRET.encode() not in stored and b"MY_TOKEN" not in stored


@pytest.mark.parametrize(
    "sweep",
    [
        f"env: {{HF_TOKEN: {SECRET}}}",
        f"env.mkl_apikey: {SECRET}",
        f"env.INDEX: [plain, 'https://me:{SECRET}@host']",
    ],
)
def test_a_sweep_may_not_set_a_secret(plan, sweep):
    line = plan.refusal("op=wait", "us=1", sweep=sweep)
    assert "export it in the shell" in line and SECRET not in line


def test_a_variable_that_only_sounds_like_a_secret_may_be_set(plan):
    words = ("env.TOKENIZERS_PARALLELISM=0", "env.MAX_TOKENS=5", "env.BYPASS=1", "env.KEY_LEN=4")
    assert len(plan.cases("op=wait", "us=1", *words)) == 1


def test_a_url_loses_its_password_wherever_it_is_stored(run, out):
    url = f"https://me:{SECRET}@host/x"
    sweep, kernel = out.with_suffix(".yaml"), out.with_suffix(".py")
    sweep.write_text(f"# from {url}\nop: copy\nbytes: 64")
    kernel.write_text(KERNEL.format(head="", body=f"raise OSError('cannot get {url}')"))
    words = (sweep, *python_words(kernel)[2:], f"--label={url}", f"--only=name!={url}")
    assert "https://***@host/x" in run(*words, code=1).message.item()
    assert SECRET.encode() not in stored_bytes(out)


KERNEL = """import ksweep
{head}
@ksweep.implementation("copy", arrays="numpy")
def mine(source, target):
    {body}
    target[...] = source
"""


def python_words(kernel):
    python = f"--python={sys.executable}"
    return ("op=copy", "bytes=64", "impl=mine", "backend=cpu", python, f"--plugin={kernel}", *QUICK)


def test_a_python_plugins_hash_covers_whatever_it_loads_of_the_users(tmp_path):
    files = {
        "own/top.py": "import deep",
        "own/deep.py": "",
        "own/late.py": "from package.inner import thing",
        "own/package/__init__.py": "",
        "own/package/inner.py": "def thing():\n    from . import sibling",
        "own/package/sibling.py": "",
        "own/by_name.py": "",
        "on_path/far.py": "",
        "by_path.py": "",
    }
    head = "import importlib, runpy, numpy, top, far\nrunpy.run_path('by_path.py')"
    body = "import late; importlib.import_module('by_name')"
    kernel = KERNEL.format(head=head, body=body)
    folder = tmp_path / "a"
    for name, text in {**files, "own/k.py": kernel, "own/unrelated.py": ""}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text + "\n")

    def resume(folder, code):
        words = ("run", *python_words("own/k.py"), "--resume", "-o", tmp_path / "r.h5")
        return ksweep(*words, cwd=folder, env={"PYTHONPATH": "on_path"}, code=code).stderr

    resume(folder, 0)
    for name, text in files.items():
        (folder / name).write_text(text + "\nedited = True\n")
        assert "k.py has changed" in resume(folder, 2), name
        (folder / name).write_text(text + "\n")
    (folder / "own/unrelated.py").write_text("edited = True")
    resume(folder.rename(tmp_path / "moved"), 0)


def test_a_plugin_that_could_not_be_loaded_may_be_mended(out):
    kernel = out.with_suffix(".py")
    kernel.write_text(KERNEL.format(head="import helper", body=""))
    words = ("run", *python_words(kernel)[:2], "impl=mine,stream", *python_words(kernel)[3:])
    ksweep(*words, "-o", out)
    assert sorted(read(out).status) == ["ok", "unavailable"]
    (out.parent / "helper.py").touch()
    ksweep(*words, "--resume", "-o", out)
    assert list(read(out).status) == ["ok", "ok"]


def test_a_plugin_that_changes_during_a_run_measures_no_more(run, out):
    kernel = out.with_suffix(".py")
    kernel.write_text(KERNEL.format(head="", body="open(__file__, 'a').write('#')"))
    rows = run(*python_words(kernel), "env.FRESH=1,2", code=None)
    assert sorted(rows.status) == ["ok", "unavailable"]
    assert "not what it was at the launch" in "".join(rows.message)


def test_resuming_with_other_code_in_a_c_plugin_is_refused(out, tmp_path):
    def build(name, source, *flags):
        words = ["cc", "-shared", "-fPIC", f"-I{ROOT}/src/include", "-xc", "-", "-o", name]
        subprocess.run([*words, *flags], input=source, text=True, cwd=tmp_path, check=True)

    def resume(name, code):
        words = ("op=axpy", "length=9", *QUICK, f"--plugin={name}", "--resume", "-o", out)
        return ksweep("run", *words, cwd=tmp_path, code=code).stderr

    axpy = (ROOT / "examples/axpy.c").read_text()
    linked = ("-L.", "-Wl,--no-as-needed,-rpath,$ORIGIN", "-lmine", "-lm")
    build("libmine.so", "int tile = 1;")
    build("a.so", axpy, *linked)
    resume("a.so", 0)
    before = out.read_bytes()
    build("renamed.so", axpy, "-O2", *linked)
    assert "renamed.so has changed" in resume("renamed.so", 2)
    assert out.read_bytes() == before and not journal_of(out).exists()
    resume(shutil.copy(tmp_path / "a.so", tmp_path / "copy.so"), 0)
    build("libmine.so", "int tile = 2;")
    assert "a.so has changed" in resume("a.so", 2)


def test_a_plugin_of_one_file_has_that_files_hash(run, out):
    run(*WAIT, plugin("faulty"))
    path = BUILD / "tests/plugins/faulty.so"
    assert read(out, "runs").hashes[0] == f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path}"
