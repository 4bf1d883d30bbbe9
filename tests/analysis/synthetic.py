"""Seeded results files in the real format, from a model whose truth the tests know."""

import hashlib
from dataclasses import dataclass, field

import h5py
import numpy as np
import pandas as pd

from ksweep_analysis.results import counters, sensors
from ksweep_analysis.results.schema import LATER, RELEASED_SETTINGS, kinds

START = 1.8e9
SENSOR_KINDS = sensors.KINDS | counters.KINDS
# Columns of the rows that go to /devices.
SETUP = ["memory_bytes", "power_limit_w", "link", "driver", "firmware", "ecc", "cores"]
NONE = {"S": "", "i": -1, "f": np.nan, "b": False}
DEFAULTS = {
    **{"tier": "L1", "dtype": "f32", "timer": "sync", "residency": "resident", "cache": "hot"},
    **{"load": "burst", "verify": "sample", "precision": 0.01, "run": 0, "status": "ok"},
    **{"converged": True, "calls_per_sample": 1},
}


def case(op, flop_count, byte_count, dtype="f32", settings=None, **parameters):
    problem = " ".join(f"{name}={value}" for name, value in parameters.items())
    return {
        "op": op,
        "dtype": dtype,
        "problem": problem,
        "problem_id": hashlib.sha256(f"{op} {dtype} {problem}".encode()).hexdigest()[:16],
        "flop_count": flop_count,
        "byte_count": byte_count,
        **parameters,
        **(settings or {}),
    }


def matmul(size, dtype="f32", **settings):
    return case("matmul", 2 * size**3, 12 * size**2, dtype, settings, m=size, n=size, k=size)


def fft(n, batch, **settings):
    flop_count = int(5 * n * np.log2(n) * batch)
    return case("fft", flop_count, 16 * n * batch, settings=settings, n=n, batch=batch)


def copy(size_bytes, **settings):
    return case("copy", 0, 2 * size_bytes, settings=settings, bytes=size_bytes, direction="d2d")


def wait(us, **settings):
    return case("wait", 0, 0, settings=settings, us=us)


def mixed(count):
    """So many cases, of two ops."""
    return [fft(64, 8 * (i + 1)) if i % 3 == 2 else matmul(64 * (i + 1)) for i in range(count)]


@dataclass
class Noise:
    """Standard deviations of log time."""

    sample: float = 0.0
    row: float = 0.0  # from run to run, for each case on its own
    launch: float = 0.0  # from run to run, for all cases together
    repeat: float = 0.0  # from pass to pass within a run, for all cases together
    device: float = 0.0
    quirk: float = 0.0  # each device is off by up to this much in each case, every time
    unevenness: float = 0.0  # of the log of `row`, from case to case


@dataclass
class Machine:
    model: str = "Acme G1"
    backend: str = "cuda"
    flops: float = 50e12
    bytes_s: float = 2e12
    launch_s: float = 5e-6
    devices: int = 1
    per_host: int = 4
    noise: Noise = field(default_factory=Noise)

    def measure(self, cases, repeats=1, seed=0):
        """Rows with `true_s`, which a test may change before it calls `write`."""
        random, noise, on_cpu = np.random.default_rng(seed), self.noise, self.backend == "cpu"
        defaults = {"impl": "blas" if on_cpu else "vendor", "threads": 16 if on_cpu else -1}
        repeat, device, which = np.indices((repeats, self.devices, len(cases))).reshape(3, -1)
        rows = pd.DataFrame([defaults | case for case in cases]).take(which).reset_index(drop=True)
        busy_s = np.maximum(rows["flop_count"] / self.flops, rows["byte_count"] / self.bytes_s)
        # How noisy a case is belongs to the machine, so it is the same in every run.
        unevenness = np.random.default_rng(0).lognormal(0, noise.unevenness, len(cases))
        error = (
            random.normal(0, noise.row * unevenness[which])
            + random.normal(0, noise.launch)
            + random.normal(0, noise.repeat, repeats)[repeat]
            + random.normal(0, noise.device, self.devices)[device]
            + random.uniform(-noise.quirk, noise.quirk, (self.devices, len(cases)))[device, which]
        )
        where = {
            "repeat": repeat,
            "backend": self.backend,
            "model": self.model,
            "mode": "replicate" if self.devices > 1 else "spread",
            "host": [f"n{number // self.per_host}" for number in device],
            "uuid": [f"{self.model}-{number}" for number in device],
            "ordinal": device % self.per_host,
            "true_s": (self.launch_s + busy_s) * np.exp(error),
            "sample_noise": noise.sample,
        }
        return rows.join(pd.DataFrame(where))


def write(path, *parts, sample_count=15, seed=0, released=False, spoil=None, **more):
    """`more` holds columns of /runs (a list for several launches), and any of these:

    `attempts` and `sensors`, tables that name their devices by `uuid`; and `described`, the role
    and the default of further columns. `spoil` changes the samples before they are summarised.
    """
    attempts, sensors = more.pop("attempts", None), more.pop("sensors", None)
    described = more.pop("described", {})
    rows = pd.concat([*parts, attempts], ignore_index=True)
    absent = {name: value for name, value in DEFAULTS.items() if name not in rows}
    rows = rows.fillna(DEFAULTS).join(pd.DataFrame(absent, index=rows.index))
    setup = [name for name in SETUP if name in rows]
    rows["device"] = rows.groupby(["uuid", *setup], sort=False, dropna=False).ngroup()
    devices = rows.drop_duplicates("device")[
        ["host", "backend", "ordinal", "model", "uuid", *setup]
    ]
    rows, samples = sampled(rows, seed, sample_count, spoil, released)
    rows = rows.drop(columns=["true_s", "sample_noise", "ordinal", *setup, *["time_s"] * released])
    run = {"libraries": "VendorBLAS 1.0", "version": "0.1.0", "mode": rows["mode"][0]}
    run |= {
        "command": "ksweep run",
        "ranks": len(devices),
        "started": START,
        "finished": START + 60,
    }
    runs = pd.DataFrame(run | more, index=range(int(rows["run"].max()) + 1))
    later = {name: {} if released else _kinds_of(values) for name, values in LATER.items()}
    if "method" in runs:
        runs = pd.DataFrame(LATER["runs"], runs.index).assign(**runs)
    else:  # the launch's options are in its command alone
        later["runs"] = {} if released else dict.fromkeys(["environment", "warnings"], "S")
    tables = {"results": rows, "devices": devices, "runs": runs}
    tables = {name: _records(own, kinds(name) | later[name]) for name, own in tables.items()}
    if not released:
        kept = sum(map(len, parts))
        tables |= {"results": tables["results"][:kept], "attempts": tables["results"][kept:]}
        tables["columns"] = _columns(tables["results"].dtype, described)
    if sensors is not None:
        numbers = dict(zip(devices["uuid"], range(len(devices)), strict=True))
        sensors = sensors.assign(run=0, device=sensors["uuid"].map(numbers)).drop(columns="uuid")
        tables["sensors"] = _records(sensors, SENSOR_KINDS)
    with h5py.File(path, "w", libver="v110") as file:
        file.attrs["format_version"] = 1
        file.create_dataset("samples", data=samples.ravel(), fletcher32=True)
        for name, records in tables.items():
            file.create_dataset(name, data=records, compression="gzip", fletcher32=True)
    return path


def in_turn(rows, wall_s=3.0):
    """With the times of a replicated run, in which all devices go through their cases at once."""
    return rows.assign(started=START + wall_s * rows.groupby("uuid").cumcount(), wall_s=wall_s)


def readings(rows, seconds, seed=0):
    """What the sensors of sound devices say, once a second."""
    uuids, random = rows["uuid"].unique(), np.random.default_rng(seed)
    second, device = np.indices((seconds, len(uuids))).reshape(2, -1)
    warmth = 70 + random.normal(0, 1.5, len(uuids))[device] - 30 * np.exp(-20 * second / seconds)
    return pd.DataFrame(
        {"uuid": uuids[device], "time": START + second, "throttle": "power_cap"}
        | {"power_w": random.normal(690, 5, len(device)), "temperature_c": warmth}
        | {"ecc_corrected": 7 * device, "pcie_replays": 0}
    )


def doctor(path, change, table="results"):
    """Edits a table in place, as a vendor might. `change` gets its records."""
    with h5py.File(path, "r+") as file:
        records = file[table][:]
        change(records)
        file[table][:] = records
    return path


def sampled(rows, seed, count=15, spoil=None, released=False):
    """The rows with their statistics, and the samples of those that are ok."""
    ok, random = (rows["status"] == "ok").to_numpy(), np.random.default_rng([seed, 1])
    spread = random.standard_normal((len(rows), count)) * rows["sample_noise"].to_numpy()[:, None]
    samples = np.where(ok, rows["true_s"], np.nan)[:, None] * np.exp(spread)
    if spoil:
        spoil(samples, random)
    ordered, median_s, mean_s = np.sort(samples), np.median(samples, axis=1), samples.mean(axis=1)
    time_s = np.where(not released and rows.get("load", "") == "sustained", mean_s, median_s)
    outside = max(int((count - 1.96 * count**0.5) / 2 + 0.5) - 1, 0)
    statistics = {
        "sample_count": ok * count,
        "sample_offset": (np.cumsum(ok) - ok) * count,
        **{"time_s": time_s, "median_s": median_s, "mean_s": mean_s},
        **{"min_s": ordered[:, 0], "max_s": ordered[:, -1]},
        "stddev_s": samples.std(axis=1, ddof=1) if count > 1 else np.nan,
        "ci_low_s": np.minimum(ordered[:, outside], time_s) if count > 5 else np.nan,
        "ci_high_s": np.maximum(ordered[:, -1 - outside], time_s) if count > 5 else np.nan,
        **{
            rate: np.where(rows[work] > 0, rows[work], np.nan) / time_s / 1e9
            for rate, work in (("gflops", "flop_count"), ("gbytes_s", "byte_count"))
        },
        **({"energy_j": rows["power_w"] * time_s} if "power_w" in rows else {}),
    }
    return rows.join(pd.DataFrame(statistics)), samples[ok]


def _kinds_of(values):
    return {
        name: {str: "S", int: "i", float: "f", bool: "b"}[type(value)]
        for name, value in values.items()
    }


def _columns(layout, described):
    known = {**kinds("results"), **LATER["results"]}
    none = {"S": "", "i": "-1", "f": "nan", "b": "false"}
    lines = {
        n: ("outcome" if n in known else "parameter", none[layout[n].kind]) for n in layout.names
    }
    for role, defaults in RELEASED_SETTINGS.items():
        lines |= {name: (role, str(default).lower()) for name, default in defaults.items()}
    table = pd.DataFrame([(n, *line) for n, line in (lines | described).items()])
    return _records(table.set_axis(["name", "role", "default"], axis=1), {})


def _records(table, known):
    columns = {}
    for name in dict.fromkeys([*known, *table.columns]):
        values = table[name] if name in table else pd.Series(np.nan, table.index)
        kind = known.get(name) or ("S" if values.dtype.kind == "O" else "i")
        if kind == "S":
            codes, texts = pd.factorize(values)
            columns[name] = np.array([*(text.encode() for text in texts), b""], dtype="S")[codes]
        else:
            values = np.where(values.isna(), NONE[kind], values.to_numpy())
            columns[name] = values.astype({"i": "i8", "f": "f8", "b": "?"}[kind])
    return np.rec.fromarrays(list(columns.values()), names=list(columns))
