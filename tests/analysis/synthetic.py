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
        random, noise = np.random.default_rng(seed), self.noise
        rows = pd.DataFrame(cases)
        rows["true_s"] = self.launch_s + np.maximum(
            rows["flop_count"] / self.flops, rows["byte_count"] / self.bytes_s
        )
        # How noisy a case is belongs to the machine, so it is the same in every run.
        rows["row_noise"] = noise.row * np.random.default_rng(0).lognormal(
            0, noise.unevenness, len(rows)
        )
        passes = pd.MultiIndex.from_product([range(repeats), range(self.devices)])
        rows = passes.to_frame(name=["repeat", "ordinal"]).merge(rows, how="cross")
        rows["true_s"] *= np.exp(
            random.normal(0, rows.pop("row_noise"))
            + random.normal(0, noise.launch)
            + random.normal(0, noise.repeat, repeats)[rows["repeat"]]
            + random.normal(0, noise.device, self.devices)[rows["ordinal"]]
        )
        on_cpu = self.backend == "cpu"
        return rows.assign(
            backend=self.backend,
            impl=rows.get("impl", pd.Series(index=rows.index)).fillna(
                "blas" if on_cpu else "vendor"
            ),
            threads=rows.get("threads", 16 if on_cpu else -1),
            model=self.model,
            mode="replicate" if self.devices > 1 else "spread",
            host="n" + (rows["ordinal"] // self.per_host).astype(str),
            uuid=f"{self.model}-" + rows["ordinal"].astype(str),
            ordinal=rows["ordinal"] % self.per_host,
            sample_noise=noise.sample,
        )


def write(path, *parts, label="", libraries="VendorBLAS 1.0", sample_count=15, seed=0):
    rows = pd.concat(parts, ignore_index=True)
    for name, value in DEFAULTS.items():
        rows[name] = rows[name].fillna(value) if name in rows else value
    devices = rows.drop_duplicates("uuid")[["host", "backend", "ordinal", "model", "uuid"]]
    rows["device"] = pd.factorize(rows["uuid"])[0]
    samples = sample(rows, seed, sample_count)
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


def sample(rows, seed, count=15):
    """Draws the samples of the ok rows, and fills in their statistics."""
    ok, random = rows["status"] == "ok", np.random.default_rng([seed, 1])
    spread = random.standard_normal((ok.sum(), count)) * rows.loc[ok, ["sample_noise"]].to_numpy()
    samples = rows.loc[ok, ["true_s"]].to_numpy() * np.exp(spread)
    ordered = np.sort(samples)
    outside = max(int((count - 1.96 * count**0.5) / 2 + 0.5) - 1, 0)
    rows["sample_count"] = ok * count
    rows["sample_offset"] = rows["sample_count"].cumsum() - rows["sample_count"]
    for name, values in {
        "median_s": np.median(samples, axis=1),
        "stddev_s": samples.std(axis=1),
        "ci_low_s": ordered[:, outside] if count > 5 else np.nan,
        "ci_high_s": ordered[:, -1 - outside] if count > 5 else np.nan,
    }.items():
        rows[name] = pd.Series(values, index=rows.index[ok])
    for rate, work in ("gflops", "flop_count"), ("gbytes_s", "byte_count"):
        rows[rate] = rows[work].where(rows[work] > 0) / rows["median_s"] / 1e9
    return samples


def _records(table, known):
    columns = {}
    for name in dict.fromkeys([*known, *table.columns]):
        values = table[name] if name in table else pd.Series(np.nan, index=table.index)
        kind = known.get(name) or ("S" if values.dtype.kind == "O" else "i")
        values = np.where(values.isna(), NONE[kind], values.astype(object))
        if kind == "S":
            columns[name] = np.array([text.encode() for text in values], dtype="S")
        else:
            columns[name] = values.astype({"i": "i8", "f": "f8", "b": "?"}[kind])
    return np.rec.fromarrays(list(columns.values()), names=list(columns))
