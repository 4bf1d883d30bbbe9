"""ksweep away from its checkout: installed and moved, packaged, cloned, and with users' plugins."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import harness
import manual
from harness import BUILD, QUICK, ROOT, ksweep, read

MAIN_JOB = ("run", "resnet50", "batch=1", "backend=cpu", "--cpu-unit=core", "--share", *QUICK)


def call(*words, cwd=None, env=None, code=0):
    done = subprocess.run(
        list(map(str, words)), cwd=cwd, env=harness.environment(env), capture_output=True, text=True
    )
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout + done.stderr


def assert_runs_the_main_job(program, folder):
    call("mpirun", "--oversubscribe", "-n", 2, program, *MAIN_JOB, "-o", "main.h5", cwd=folder)
    assert list(read(folder / "main.h5").status) == ["ok"] * 23


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    call("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved here")


@pytest.fixture(scope="module")
def examples(prefix, tmp_path_factory):
    build = tmp_path_factory.mktemp("examples")
    source = prefix / "share/ksweep/examples"
    call(
        "cmake",
        "-S",
        source,
        "-B",
        build,
        f"-DCMAKE_PREFIX_PATH={prefix}",
        "-DCMAKE_BUILD_TYPE=Release",
    )
    call("cmake", "--build", build)
    return build


def compile_plugin(source, folder, include=ROOT / "src/include"):
    (folder / "plugin.c").write_text(source)
    call("cc", "-shared", "-fPIC", f"-I{include}", "plugin.c", "-lm", "-o", "plugin.so", cwd=folder)
    return f"--plugin={folder / 'plugin.so'}"


def test_a_moved_installation_runs_a_shipped_sweep_by_name(prefix, tmp_path):
    (tmp_path / "link").symlink_to(prefix / "bin/ksweep")
    assert_runs_the_main_job(tmp_path / "link", tmp_path)


@pytest.mark.parametrize(
    ("source", "place"),
    [
        ("slurm", "share/ksweep"),
        ("sweeps", "share/ksweep"),
        ("examples", "share/ksweep"),
        ("docs", "share/doc/ksweep"),
    ],
)
def test_the_installation_has_every_script_sweep_example_and_page(prefix, source, place):
    assert set(os.listdir(prefix / place / source)) == set(os.listdir(ROOT / source))


def test_the_links_of_the_installed_manual_lead_somewhere(prefix):
    pages = list((prefix / "share/doc/ksweep").rglob("*.md"))
    assert len(pages) > len(manual.PAGES)
    assert not [(page.name, link) for page in pages for link in manual.broken_links(page)]


def test_the_installation_has_every_module_of_the_build(prefix):
    assert set(os.listdir(prefix / "lib/ksweep")) == set(os.listdir(BUILD / "lib/ksweep"))


def test_the_example_kernel_gives_a_checked_ab_table(prefix, examples, tmp_path):
    words = ("op=matmul", "size=100", "impl=openblas,mine", "opt.tile=32,64", "--by=impl", *QUICK)
    table = call(
        prefix / "bin/ksweep", "run", *words, "--plugin", examples / "tiled_matmul.so", cwd=tmp_path
    )
    assert re.search(r"openblas +mine\n.* tile=(32|64) +[\d.]+x", table)
    rows = read(tmp_path / "results.h5")
    assert list(rows.status) == ["ok"] * 3 and (rows.rel_error > 0).all()


def test_the_example_ops_parameters_reach_the_file_and_the_report(examples, out):
    words = ("op=axpy", "length=1Ki,4Ki", "step=1,3", "alpha=0.5", *QUICK, "-o", out)
    ksweep("run", *words, "--plugin", examples / "axpy.so")
    ksweep("run", "op=wait", "us=0", "backend=cpu", *QUICK, "--resume", "-o", out)
    rows = read(out)
    assert set(rows.status) == {"ok"}
    assert list(rows.step) == [1, 3, 1, 3, -1] and list(rows.alpha) == [0.5] * 4 + [-1]
    assert len(harness.as_json("show", out, "--only=step=3")) == 2
    call(
        Path(sys.executable).with_name("ksweep-analyze"),
        "report",
        out,
        "-o",
        out.with_suffix(".html"),
    )
    assert "length=4096 step=3 alpha=0.5" in out.with_suffix(".html").read_text()


def test_pkg_config_builds_a_plugin_in_c_and_the_header_is_cxx_too(prefix, tmp_path):
    (tmp_path / "prefix").symlink_to(prefix)
    env = {"PKG_CONFIG_PATH": str(tmp_path / "prefix/lib/pkgconfig")}
    flags = call("pkg-config", "--cflags", "--libs", "ksweep", env=env).split()
    call(
        "cc",
        "-std=c11",
        "-shared",
        "-fPIC",
        ROOT / "examples/axpy.c",
        *flags,
        "-o",
        tmp_path / "a.so",
    )
    assert "axpy" in ksweep("ops", "axpy", "--plugin", tmp_path / "a.so").stdout
    (tmp_path / "b.cpp").write_text("#include <ksweep/plugin.h>\nKS_MODULE();\n")
    call("c++", "-shared", "-fPIC", tmp_path / "b.cpp", *flags, "-o", tmp_path / "b.so")
    ksweep("ops", "wait", "--plugin", tmp_path / "b.so")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("KS_MODULE(", "#undef KS_ABI_VERSION\n#define KS_ABI_VERSION 7\nKS_MODULE(", "version 7"),
        ("KS_MODULE(", "#undef KS_ABI_VERSION\n#define KS_ABI_VERSION 2\nKS_MODULE(", "rebuild it"),
        ("KS_MODULE(.ops = ops, .impls = impls);", "", "no KS_MODULE"),
        ('{"step",', '{"status",', "name of a column"),
        ('{"alpha",', '{"batch",', "another type in matmul"),
        ('{"step",', '{"digest",', 'rename it, for example to "my_digest"'),
        ('{"step",', '{"column_major",', "a sweep key"),
        ('{"alpha",', '{"causal",', "another type in attention"),
        ('.name = "axpy"', '.name = "attention"', "defined already; rename it"),
        ('"loop",\n    .op = "axpy"', '"torch", .op = "copy"', "for copy on cpu; rename it"),
        ('.backend = "cpu"', '.backend = "tpu"', "unknown"),
        ('.name = "axpy",', "", "has no name"),
    ],
)
def test_a_plugin_that_cannot_be_used_gets_a_clear_message(old, new, message, tmp_path):
    source = (ROOT / "examples/axpy.c").read_text()
    assert old in source
    (line,) = ksweep(
        "ops", compile_plugin(source.replace(old, new), tmp_path), code=2
    ).stderr.splitlines()
    assert message in line and "plugin.so" in line


def test_a_plugin_from_a_header_with_longer_structs_is_refused(tmp_path):
    header = (ROOT / "src/include/ksweep/plugin.h").read_text()
    (tmp_path / "ksweep").mkdir()
    grown = re.sub(r"\} (ks_param|ks_op|ks_impl|ks_module);", r"double later[3]; } \1;", header)
    (tmp_path / "ksweep/plugin.h").write_text(grown)
    flag = compile_plugin((ROOT / "examples/axpy.c").read_text(), tmp_path, include=tmp_path)
    assert "rebuild it" in ksweep("ops", flag, code=2).stderr


def test_the_man_page_and_the_completion_know_every_option(prefix):
    page = (prefix / "share/man/man1/ksweep.1").read_text().replace("\\-", "-")
    script = prefix / "share/bash-completion/completions/ksweep"

    def complete(*words):
        line = f"""source "$0"; COMP_WORDS=("$@"); COMP_CWORD={len(words)}
            _ksweep "$1" "${{@: -1}}" "${{@: -2:1}}"; echo "${{COMPREPLY[@]}}" """
        return call("bash", "-c", line, script, prefix / "bin/ksweep", *words).split()

    for command in ("run", "plan", "show", "devices", "ops", "recover"):
        options = complete(command, "--")
        assert "--plugin" in options and all(option in page for option in options)
    assert complete("rec") == ["recover"]
    assert "resnet50" in complete("run", "res")
    assert complete("run", "--cpu-unit", "=", "nu") == ["numa"]
    assert complete("plan", "op", "=", "ff") == ["fft"]


@pytest.mark.full
def test_the_deb_and_the_tarball_run_the_main_job(tmp_path):
    call("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path)
    (deb,), (tarball,) = tmp_path.glob("ksweep_*.deb"), tmp_path.glob("ksweep-*.tar.gz")
    depends = call("dpkg-deb", "--field", deb, "Depends")
    assert all(name in depends for name in ("openmpi-bin", "libhdf5", "libfftw3", "libopenblas"))
    call("apt-get", "install", "--simulate", deb)
    call("dpkg-deb", "--extract", deb, tmp_path / "deb")
    assert_runs_the_main_job(tmp_path / "deb/usr/bin/ksweep", tmp_path / "deb")
    assert "--cpu-unit" in call(
        "man", "--warnings", "-l", tmp_path / "deb/usr/share/man/man1/ksweep.1"
    )
    shutil.unpack_archive(tarball, tmp_path / "tar")
    assert_runs_the_main_job(next(tmp_path.glob("tar/*/bin/ksweep")), tmp_path / "tar")


@pytest.mark.full
def test_a_clone_by_git_url_builds_without_cuda_and_runs_the_main_job(tmp_path):
    call("git", "clone", "--quiet", ROOT.as_uri(), tmp_path / "clone")
    call(
        tmp_path / "clone/scripts/setup", "--no-python", "-DKSWEEP_CUDA=OFF", "-DBUILD_TESTING=OFF"
    )
    assert_runs_the_main_job(tmp_path / "clone/build/ksweep", tmp_path)
    assert "not built: KSWEEP_CUDA is OFF" in call(tmp_path / "clone/build/ksweep", "ops", "fft")


@pytest.mark.full
def test_the_python_package_installs_from_its_wheel_and_from_a_git_url(run, out, tmp_path):
    run("op=wait", "us=0", *QUICK)
    call(sys.executable, "-m", "venv", tmp_path / "venv")
    pip, analyze = tmp_path / "venv/bin/pip", tmp_path / "venv/bin/ksweep-analyze"
    shutil.copytree(ROOT / "analysis", tmp_path / "source")
    call(pip, "wheel", "--no-deps", tmp_path / "source", "--wheel-dir", tmp_path)
    source = ROOT / "analysis"
    tracked = call("git", "ls-files", "ksweep_analysis", cwd=source).split()
    (wheel,) = tmp_path.glob("ksweep_analysis-*.whl")
    assert tracked and set(tracked) <= set(zipfile.ZipFile(wheel).namelist())
    for origin in (
        wheel,
        f"git+{ROOT.as_uri()}#subdirectory=analysis",
    ):
        call(pip, "install", "--no-compile", origin)
        call(analyze, "report", out, "-o", "report.html", cwd=tmp_path)
        assert os.path.getsize(tmp_path / "report.html") > 100_000
        os.remove(tmp_path / "report.html")
        call(pip, "uninstall", "--yes", "ksweep-analysis")


@pytest.mark.full
def test_the_unit_tests_and_a_small_mpi_sweep_pass_under_the_sanitizers(tmp_path):
    build = tmp_path / "build"
    flags = ("-DKSWEEP_SANITIZE=address,undefined", "-DKSWEEP_CUDA=OFF", "-DCMAKE_BUILD_TYPE=Debug")
    call("cmake", "-S", ROOT, "-B", build, *flags)
    call("cmake", "--build", build, "-j", os.cpu_count())
    call("ctest", "--test-dir", build, "--output-on-failure")
    env = {"ASAN_OPTIONS": "detect_leaks=0"}  # Open MPI leaks by design
    sweep = (
        "op=matmul,fft,conv2d,layer_norm,copy,wait,all_reduce",
        "impl=all",
        "cache=hot,cold",
        "size=9",
        "n=12",
        "in_channels=2",
        "out_channels=3",
        "kernel=3",
        "rows=3",
        "hidden=35",
        "bytes=1Ki",
        "us=1",
        *QUICK,
    )
    launch = (
        "mpirun",
        "--oversubscribe",
        "-n",
        2,
        build / "ksweep",
        "run",
        *sweep,
        "--share",
        "--resume",
    )
    for more in ("repeats=1", "repeats=2"):
        call(*launch, more, cwd=tmp_path, env=env)
    assert set(read(tmp_path / "results.h5").status) == {"ok"}
    for words in ((), ("--by=cache",), ("--format=json",)):
        call(build / "ksweep", "show", "results.h5", *words, cwd=tmp_path)
