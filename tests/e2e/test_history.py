"""A file that several launches wrote owns up to what happened between them."""

import shutil

from harness import BUILD, QUICK, ksweep, plugin, read


def test_run_show_and_compare_all_name_a_rebuilt_plugin(out, tmp_path, capsys):
    from ksweep_analysis.cli import main

    module = shutil.copy(BUILD / "tests/plugins/fleet.so", tmp_path / "mine.so")
    words = ("run", "op=wait", "us=1", "backend=fake", f"--plugin={module}", *QUICK, "-o", out)

    def warnings(repeats):
        said = [ksweep(*words, f"repeats={repeats}", "--resume").stderr, ksweep("show", out).stderr]
        assert main(["compare", str(out), str(out)]) == 0
        return ["mine.so" in text for text in (*said, capsys.readouterr().err)]

    assert warnings(1) == warnings(2) == [False] * 3
    module.write_bytes(module.read_bytes() + b"\0")
    assert warnings(3) == [True] * 3


def test_a_wrong_row_that_a_retry_replaces_is_kept_in_attempts(out):
    words = ("run", "op=matmul", "size=9", "backend=fake", plugin("fleet"), "-o", out)
    words += ("verify=every", "warmup=1", "samples=50")
    sound = {"FLEET": "a:Fast", "FLEET_CHECKS": "1"}
    ksweep(*words, env=sound | {"FLEET_SICK": "a:flip"}, code=1, cwd=out.parent)
    (failed,) = read(out).itertuples()
    ksweep(*words, "--retry-failed", env=sound)
    ksweep(*words, "--resume", "repeats=2", env=sound)
    assert list(read(out).status) == ["ok", "ok"]
    (attempt,) = read(out, "attempts").itertuples()
    assert (attempt.status, attempt.message, attempt.run) == ("wrong", failed.message, 0)
