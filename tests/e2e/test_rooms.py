"""A room of src/ compiles against those that it may use, and against no other."""

import json
import shlex
import subprocess

import pytest

from harness import BUILD


def compiles(room, header):
    commands = json.loads((BUILD / "compile_commands.json").read_text())
    entry = next(each for each in commands if f"/src/{room}/" in each["file"])
    compiler, *flags = shlex.split(entry["command"].partition(" -o ")[0])
    done = subprocess.run(
        [compiler, *flags, "-fsyntax-only", "-xc", "-"],
        input=f'#include "{header}"\n',
        cwd=entry["directory"],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 or header in done.stderr.splitlines()[0], done.stderr
    return done.returncode == 0


@pytest.mark.parametrize(
    ("room", "allowed", "barred"),
    [
        ("store", "model/records.h", "cli/options.h"),
        ("measure", "registry/problem.h", "check/check.h"),
        ("view", "filter/filter.h", "sweep/sweep.h"),
        ("shapes", "keys/key.h", "filter/filter.h"),
        ("schedule", "model/records.h", "cluster/messages.h"),
        ("placement", "model/records.h", "schedule/schedule.h"),
        ("run", "store/store.h", "cli/options.h"),
    ],
)
def test_a_room_sees_only_the_rooms_that_it_may_use(room, allowed, barred):
    assert compiles(room, allowed) and not compiles(room, barred)
