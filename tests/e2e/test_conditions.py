"""What could change a number unseen is removed or recorded, and the run says so."""

from harness import QUICK, ksweep, plugin, read

UNRULY = ("op=wait", "impl=unruly", plugin("unruly"), "--cpu-unit=node", *QUICK)
FAKE = ("op=wait", "backend=fake", "us=1", plugin("fleet"), *QUICK)


def test_a_variable_that_changes_arithmetic_counts_only_when_the_sweep_sets_it(run, out):
    env = {"NVIDIA_TF32_OVERRIDE": "0", "ONEDNN_DEFAULT_FPMATH_MODE": "BF16"}
    words = ("op=wait,broadcast", "us=1", "bytes=64", "--share", "-o", out)
    done = ksweep("run", *UNRULY[1:], *words, env=env, ranks=2)
    assert list(read(out).algorithm) == ["child=0 tf32="] * 2
    assert done.stderr.count("removed NVIDIA_TF32_OVERRIDE, ONEDNN_DEFAULT_FPMATH_MODE ") == 1
    rows = run(*UNRULY, "us=1", "env.NVIDIA_TF32_OVERRIDE=1", env=env)
    assert list(rows.algorithm) == ["child=0 tf32=1"]


def test_abnormal_throttling_is_a_warning(out):
    env = {"FLEET": "a:Fast,b:Fast", "FLEET_SICK": "b:hot"}
    done = ksweep("run", *FAKE, "repeats=3", "--mode=replicate", "-o", out, env=env, ranks=2)
    assert done.stderr.count("is throttled") == 1 and "(b) is throttled: thermal" in done.stderr


def test_each_remark_is_a_warning_once_and_the_file_keeps_the_warnings(out):
    words = ("run", "op=broadcast", "bytes=64,128", *UNRULY[1:], "-o", out)
    done = ksweep(*words, env={"NVIDIA_TF32_OVERRIDE": "0"})
    said = [
        line.removeprefix("ksweep: warning: ")
        for line in done.stderr.splitlines()
        if "warning" in line
    ]
    assert said[1:] == ["unruly: one member, so nothing was communicated"]
    assert read(out, "runs").warnings[0].splitlines() == said


def test_resuming_under_other_conditions_is_a_warning(out):
    def resume(repeats, **env):
        words = ("run", *FAKE, f"repeats={repeats}", "--resume", "-o", out)
        return ksweep(*words, env={"FLEET": "a:Fast", "FLEET_POWER_LIMIT": "700"} | env).stderr

    assert "warning" not in resume(1) + resume(2)
    assert "350" in resume(3, FLEET_POWER_LIMIT="350")
    assert "OMP_WAIT_POLICY" in resume(4, OMP_WAIT_POLICY="active")


def test_expect_counts_the_devices_that_measured(out):
    words = ("run", *FAKE, "--expect=fake=4", "--strict", "--force", "-o", out)
    assert "but only 1 got a rank" in ksweep(*words, code=1).stderr
    assert "but only 1 got" in ksweep("devices", plugin("fleet"), "--expect=fake=4", code=1).stderr
    ksweep(*words, ranks=4)
    done = ksweep(*words, "--mode=replicate", ranks=4, env={"FLEET_SICK": "c:error"}, code=1)
    assert "but only 3 measured" in done.stderr


def test_a_device_has_its_serial_number_firmware_and_ecc_mode(run, out):
    run(*FAKE)
    (device,) = read(out, "devices").query("backend == 'fake'").itertuples()
    assert (device.serial, device.firmware, device.ecc) == ("S-a", "1.0", "on")


def test_verbose_says_what_each_rank_and_executor_is_doing(out):
    done = ksweep("run", *FAKE, "--mode=replicate", "--verbose", "-o", out, ranks=2)
    lines = [line for line in done.stderr.splitlines() if line.startswith("ksweep: rank 1 on ")]
    assert any("measuring wait f32 us=1 with nap on b" in line for line in lines)
    assert any(", executor " in line and "opened fake device b" in line for line in lines)
    assert "executor" not in done.stdout
