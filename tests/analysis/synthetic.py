"""Seeded results files in the real format, from a model whose truth the tests know."""

import hashlib
from dataclasses import dataclass, field

import h5py
import numpy as np
import pandas as pd

from ksweep_analysis.schema import kinds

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


def write(path, *parts, label="", libraries="VendorBLAS 1.0", sample_count=15, seed=0):
    rows = pd.concat(parts, ignore_index=True)
    absent = {name: value for name, value in DEFAULTS.items() if name not in rows}
    rows = rows.fillna(DEFAULTS).join(pd.DataFrame(absent, index=rows.index))
    devices = rows.drop_duplicates("uuid")[["host", "backend", "ordinal", "model", "uuid"]]
    rows, samples = sampled(rows.assign(device=pd.factorize(rows["uuid"])[0]), seed, sample_count)
    run = {"label": label, "libraries": libraries, "version": "0.1.0", "mode": rows["mode"][0]}
    run |= {
        "command": "ksweep run",
        "ranks": len(devices),
        "started": 1.8e9,
        "finished": 1.8e9 + 60,
    }
    rows = rows.drop(columns=["true_s", "sample_noise", "ordinal"])
    with h5py.File(path, "w") as file:
        file.attrs["format_version"] = 1
        file["samples"] = samples.ravel()
        for name, table in ("results", rows), ("devices", devices), ("runs", pd.DataFrame([run])):
            records = _records(table, kinds(name))
            file.create_dataset(name, data=records, compression="gzip", fletcher32=True)
    return path


def sampled(rows, seed, count=15):
    """The rows with their statistics, and the samples of those that are ok."""
    ok, random = (rows["status"] == "ok").to_numpy(), np.random.default_rng([seed, 1])
    spread = random.standard_normal((len(rows), count)) * rows["sample_noise"].to_numpy()[:, None]
    samples = np.where(ok, rows["true_s"], np.nan)[:, None] * np.exp(spread)
    ordered, median_s = np.sort(samples), np.median(samples, axis=1)
    outside = max(int((count - 1.96 * count**0.5) / 2 + 0.5) - 1, 0)
    statistics = {
        "sample_count": ok * count,
        "sample_offset": (np.cumsum(ok) - ok) * count,
        "median_s": median_s,
        "stddev_s": samples.std(axis=1),
        "ci_low_s": ordered[:, outside] if count > 5 else np.nan,
        "ci_high_s": ordered[:, -1 - outside] if count > 5 else np.nan,
        **{
            rate: np.where(rows[work] > 0, rows[work], np.nan) / median_s / 1e9
            for rate, work in (("gflops", "flop_count"), ("gbytes_s", "byte_count"))
        },
    }
    return rows.join(pd.DataFrame(statistics)), samples[ok]


def _records(table, known):
    columns = {}
    for name in dict.fromkeys([*known, *table.columns]):
        values = table[name].to_numpy() if name in table else np.full(len(table), np.nan)
        kind = known.get(name) or ("S" if values.dtype.kind == "O" else "i")
        values = np.where(pd.isna(values), NONE[kind], values.astype(object))
        if kind == "S":
            columns[name] = np.array([text.encode() for text in values], dtype="S")
        else:
            columns[name] = values.astype({"i": "i8", "f": "f8", "b": "?"}[kind])
    return np.rec.fromarrays(list(columns.values()), names=list(columns))
