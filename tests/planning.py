"""`ksweep plan` on sweeps given as text. The backend is named, so that a GPU changes nothing."""

import json

import harness


class Planner:
    def __init__(self, folder):
        self.folder = folder
        self.warnings = ""

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())

    def _plan(self, args, sweep, code):
        if sweep is not None:
            self.write("sweep.yaml", sweep)
            args = ("sweep.yaml", *args)
        words = ("plan", *args, "backend=cpu", "--format=json")
        return harness.ksweep(*words, cwd=self.folder, code=code)

    def cases(self, *args, sweep=None):
        done = self._plan(args, sweep, 0)
        self.warnings = done.stderr
        return json.loads(done.stdout)

    def column(self, name, *args, sweep=None):
        return [case[name] for case in self.cases(*args, sweep=sweep)]

    def refusal(self, *args, sweep=None):
        """The one line that bad input gets."""
        done = self._plan(args, sweep, 2)
        assert not done.stdout
        (line,) = done.stderr.splitlines()
        return line


def exported(results, *words):
    """The rows that `ksweep-analyze export` writes, or None where it refuses."""
    from ksweep_analysis.cli import main  # slow to load, and most tests do without

    target = results.with_suffix(".json")
    code = main(["export", str(results), "-o", str(target), *words])
    assert code in (0, 2)
    return json.loads(target.read_text()) if code == 0 else None
