"""The simulated bids and delivery of the manual's pages on buying."""

from pathlib import Path

import numpy as np

from synthetic import Machine, Noise, case, copy, doctor, in_turn, matmul, write

# The model; its TFLOP/s and TB/s; its watts at the cap and where it waits for memory; its GiB.
BIDS = {
    "acme": ("Acme G1", 700, 3.0, 700, 500, 80),
    "bolt": ("Bolt B2", 690, 4.3, 700, 600, 140),
    "corvid": ("Corvid X", 900, 3.2, 1000, 650, 128),
}
SETTINGS = {"timer": "device", "cache": "cold", "load": "sustained", "max_time_s": 2}
TORCH = {"backend": "torch", "impl": "torch"}


def layer(name, m, n, k):
    work = 2 * m * n * k, 2 * (m * k + k * n + m * n)
    return case("matmul", *work, "bf16", {"name": name}, m=m, n=n, k=k)


CASES = [
    *(layer("decode_up", 16, 28672, 4096), layer("decode_down", 16, 4096, 14336)),
    *(layer("prefill_up", 4096, 28672, 4096), layer("prefill_down", 4096, 4096, 14336)),
    *(matmul(8192, "bf16"), copy(1 << 30)),
]


def measured(name, devices=8, seed=0, speed=1):
    model, tflops, tbytes_s, limit_w, memory_w, gib = BIDS[name]
    rates = tflops * 1e12 * speed, tbytes_s * 1e12 * speed
    machine = Machine(model, "cuda", *rates, 0, devices, 8, Noise(sample=0.003, row=0.003))
    rows = in_turn(machine.measure(CASES, 3, [seed, tflops]))
    capped = rows["flop_count"] > 32 * rows["byte_count"]
    setup = {"power_limit_w": limit_w, "memory_bytes": gib << 30, "link": "PCIe 5.0 x16"}
    rows["calls_per_sample"] = (2 / 15 / rows["true_s"]).astype(int)  # which fill max_time
    return rows.assign(**SETTINGS, **setup, power_w=np.where(capped, limit_w - 5, memory_w))


def write_bids():
    for name in BIDS:
        write(f"{name}.h5", measured(name), method=3)


def write_workloads():
    for name in "decode", "prefill":
        Path(f"{name}.csv").write_text(f"name,calls\n{name}_up,32\n{name}_down,32\n")


def write_unlike_bids():
    """PyTorch is a fifth slower than acme's native kernels, and all that corvid has."""
    write("acme.h5", measured("acme"), measured("acme", seed=1, speed=0.8).assign(**TORCH))
    write("corvid.h5", measured("corvid", speed=0.8).assign(**TORCH))


def write_doctored_bid():
    def flatter(rows):
        rows["time_s"][rows["name"] == b"prefill_up"] *= 0.9

    doctor(write("edited.h5", measured("bolt"), method=3), flatter)


def write_delivery():
    """One device takes 8% longer."""
    rows = measured("bolt", devices=32, seed=2)
    rows.loc[rows["uuid"] == "Bolt B2-21", "true_s"] *= 1.08
    write("delivery.h5", rows, method=3)
