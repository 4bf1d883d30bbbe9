"""A file that several launches wrote owns up to what happened between them."""

import shutil

from harness import BUILD, QUICK, ksweep, plugin, read


def test_a_rebuilt_plugin_is_not_measured_into_the_same_file(out, tmp_path):
    module = shutil.copy(BUILD / "tests/plugins/fleet.so", tmp_path / "mine.so")
    words = ("run", "op=wait", "us=1", "backend=fake", f"--plugin={module}", *QUICK, "-o", out)
    for repeats in 1, 2:
        assert "mine.so" not in ksweep(*words, f"repeats={repeats}", "--resume").stderr
    module.write_bytes(module.read_bytes() + b"\0")
    assert "mine.so has changed" in ksweep(*words, "repeats=3", "--resume", code=2).stderr
    assert len(read(out)) == 2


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
