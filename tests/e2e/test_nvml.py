"""What NVML and amdsmi report reaches the verdict. Stand-ins take the place of both."""

import ctypes
import json
import platform

import pytest

from harness import BUILD, QUICK, ROOT, ksweep, plugin, read
from ksweep_analysis.claims.outliers import find_outliers
from ksweep_analysis.claims.verdict import State
from ksweep_analysis.results.reader import read_results
from stand_ins import CARD_FAULTS, NVML

WORDS = ("run", "op=wait", "us=100", "backend=fake", plugin("fleet"), *QUICK)
WORDS += ("timer=device", "--mode=replicate")


def verdict_on(out, model, cards):
    """Each card is NAME=VALUE, as the stand-in takes it, and its UUID is its number."""
    env = {"FLEET": ",".join(f"g{n:02}:Fast" for n in range(len(cards))), "NVML_MODEL": model}
    env["NVML_CARDS"] = ",".join(
        f"g{n:02}:{word}" for n, card in enumerate(cards) for word in card.split()
    )
    done = ksweep(*WORDS, "-o", out, ranks=len(cards), env=NVML | env)
    return find_outliers(read_results([out]), 0.05).verdict, done.stderr


def kinds(verdict, state):
    return {(int(claim.subject.uuid[1:]), claim.kind) for claim in verdict.having(state)}


@pytest.mark.parametrize(
    ("model", "sick", "sound"),
    [
        ("ampere", ["52+1", "59+1", "45+9000", "165=0"], ["38+3 52=8"]),
        ("hopper", ["161+1", "162+1", "163+9000"], ["163+3 161=8", "165=2"]),
        ("blackwell", ["206+1", "212+1", "215+1", "221+1", "fabric_health=0xa9"], ["219+3"]),
    ],
)
def test_each_generations_links_are_read(out, model, sick, sound):
    verdict, _ = verdict_on(out, model, sick + sound)
    assert {n for n, _ in kinds(verdict, State.REFUTED)} == set(range(len(sick)))
    unmet = [claim for claim in verdict.claims if claim.state is not State.SHOWN]
    assert len({claim.subject for claim in unmet}) == len(sick)


@pytest.mark.full
def test_each_state_is_a_claim_of_its_kind_and_a_silent_card_is_not_shown(out):
    sick = list(CARD_FAULTS)[-10:]
    verdict, log = verdict_on(out, "hopper", [*sick, "xid+31", "145=-1", "unknown=1", ""])
    assert kinds(verdict, State.REFUTED) == {(n, CARD_FAULTS[card]) for n, card in enumerate(sick)}
    assert kinds(verdict, State.NOT_SHOWN) >= {(11, "remap"), (12, "errors")}
    assert "g11: remap_failed never read" in " ".join(map(str, verdict.claims))
    assert "reports remap_pending = 1" in log and "(g13)" not in log


@pytest.mark.parametrize(
    ("model", "card", "outcome"),
    [("linkless", "", "pass"), ("ampere", "links=0", "pass"), ("linkless", "144=1", "fail")],
)
def test_a_single_card_without_links(out, model, card, outcome):
    verdict, log = verdict_on(out, model, [card])
    assert verdict.outcome == outcome and ("warning" in log) == (outcome == "fail")
    unread = "link_crc_errors, link_replays, link_recoveries, link_bad_packets, fabric_down"
    assert (unread in verdict.closing[0]) == (model == "linkless")


def test_an_idle_bus_is_not_judged(out):
    verdict, log = verdict_on(out, "hopper", ["state=8 generation=1"])
    assert verdict.outcome == "pass" and "pcie_generation" in verdict.closing[0]
    assert "warning" not in log


@pytest.mark.full
@pytest.mark.parametrize("maker", ["nvidia", "amd"])
def test_the_backend_torch_feeds_the_same_claims(out, torch_python, maker):
    env = {"KSWEEP_TORCH_DEVICE": "cpu", "PYTHONPATH": str(ROOT / "tests/stand_ins")}
    env["AMDSMI_CARD"] = json.dumps({"links": "UUUDUUUX", "rising": "hbm_thm", "pages": [1]})
    if maker == "nvidia":
        uuid = "TORCH-" + platform.node()
        env |= NVML | {"NVML_CARDS": f"{uuid}:165=0,{uuid}:reasons=0x20,{uuid}:144=1"}
    words = ("op=copy", "bytes=64", "backend=torch", f"--python={torch_python}", *QUICK)
    ksweep("run", *words, "-o", out, env=env)
    verdict = find_outliers(read_results([out]), 0.05, links_down=0).verdict
    assert {c.kind for c in verdict.having(State.REFUTED)} == {"link_down", "throttled", "remap"}
    assert set(read(out, "sensors").power_w) == {{"nvidia": 650, "amd": 740}[maker]}
    assert "PCIe 5.0 x16" in set(read(out, "devices").link)


@pytest.fixture
def amd(monkeypatch):
    """amd(busy=0) gives what ksweep reads of such a card: its device, sensors and errors."""
    monkeypatch.syspath_prepend(BUILD / "lib/ksweep/python")
    from ksweep import abi
    from ksweep.pytorch.sensors import Amd
    from stand_ins import amdsmi

    def read_card(**card):
        monkeypatch.setenv("AMDSMI_CARD", json.dumps(card))
        own, found = Amd(amdsmi, "0000:05:00.0"), (abi.Device(), abi.Sensors(), abi.Errors())
        device, sensors, errors = map(ctypes.addressof, found)
        ctypes.memset(errors, -1, ctypes.sizeof(abi.Errors))
        own.describe(device), own.sense(True, sensors), own.count_errors(errors)
        return {name: getattr(one, name) for one in found for name, _ in one._fields_}

    return read_card


@pytest.mark.parametrize(
    ("card", "wanted"),
    [
        ({}, {"power_limit_w": 750, "serial": b"", "ecc": b"on", "energy_j": 15.3, "throttle": 1}),
        ({}, {"links_up": 7, "links_down": 0, "pcie_generation": 5, "remapped_rows": 0, "xid": -1}),
        ({"ecc": [5, 1, 2]}, {"ecc_corrected": 5, "ecc_uncorrected": 3}),
        ({"xgmi": [4, 1, 0]}, {"link_crc_errors": 4, "link_bad_packets": 1}),
        ({"pages": [0, 2]}, {"remapped_rows": 2, "remap_pending": 0, "remap_failed": 1}),
        ({"speed": 8000}, {"pcie_generation": 3}),
        ({"speed": 2500, "busy": 0}, {"pcie_generation": -1, "pcie_replays": 2}),
        ({"speed": "N/A", "links": "XX"}, {"pcie_generation": -1, "links_down": -1}),
        ({"rising": "prochot"}, {"throttle": 8, "throttled": 1}),
        ({"partitions": 8}, {"power_w": 0, "clock_mhz": 1650}),
        ({"lacks": ["pages", "ecc", "busy"]}, {"remap_pending": -1, "ecc_corrected": -1}),
    ],
)
def test_amdsmis_answers(amd, card, wanted):
    found = amd(**card)
    assert {name: found[name] for name in wanted} == pytest.approx(wanted)
