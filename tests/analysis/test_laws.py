"""The four laws of a verdict, over random fleets, faults and subsets of evidence.

KSWEEP_EXAMPLES sets how many of each are drawn.
"""

import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from fleets import FAULTS, QUIRKS, contract, launch, uuid
from ksweep_analysis.claims.acceptance.delivery import accept
from ksweep_analysis.claims.contract.reader import read_contract
from ksweep_analysis.claims.outliers import find_outliers
from ksweep_analysis.claims.verdict import Claim, State, Subject, Verdict
from ksweep_analysis.results.reader import read_results

law = settings(
    max_examples=int(os.environ.get("KSWEEP_EXAMPLES", 3)),
    derandomize=True,
    deadline=None,
    database=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
seeds, sizes = st.integers(0, 1 << 20), st.sampled_from([4, 8, 12])
faults = st.sampled_from(list(FAULTS))


def verdicts(devices, *launches):
    """Of `outliers` and of `accept`."""
    results = read_results([own.write(f"{n}.h5") for n, own in enumerate(launches)])
    Path("contract.yaml").write_text(contract(devices))
    accepted = accept(read_contract(Path("contract.yaml")), results)
    return find_outliers(results, 0.05).verdict, accepted.verdict


def named(verdict, state):
    return {claim.subject.uuid or claim.subject.device for claim in verdict.having(state)}


def _without_rows(query):
    def take(own, device):
        own.rows = own.rows[~own.where(device, query)]

    return take


def _without_readings(own, device):
    own.sensors = own.sensors[own.sensors["uuid"] != uuid(device)]


def _without_a_link(own, device):
    own.links = own.links.drop(own.links.index[own.links["uuid"] == uuid(device)][:1])


REMOVALS = {
    "a case": _without_rows("op == 'fft'"),
    "most passes": _without_rows("repeat > 0"),
    "some passes": _without_rows("repeat % 3 == 0"),
    "every row": _without_rows("repeat >= 0"),
    "lost rows": lambda own, d: own.set(d, "repeat > 5", status="error", reason="rank_lost"),
    "the readings": _without_readings,
    "one counter": lambda own, d: own.read(d, 0, ecc_uncorrected=-1),
    "a link": _without_a_link,
}


@pytest.mark.full
@law
@given(seeds, sizes, st.sampled_from(list(REMOVALS)), st.sets(st.integers(0, 2), min_size=1))
def test_a_claim_whose_evidence_is_taken_away_is_not_shown(seed, size, removal, devices):
    own = launch(size, seed=seed, links=True)
    for device in devices:
        REMOVALS[removal](own, device)
    for verdict in verdicts(size, own):
        assert verdict.outcome == "inconclusive"
        assert removal == "a link" or named(verdict, State.NOT_SHOWN) >= set(map(uuid, devices))


@pytest.mark.full
@law
@given(seeds, sizes, faults, st.lists(st.tuples(st.integers(1, 40), st.booleans()), max_size=1))
def test_more_good_evidence_never_undoes_a_refutation(seed, size, fault, later):
    first = launch(size, seed=seed)
    FAULTS[fault][1](first, seed % 4)
    again = [
        launch(4 if one_host else size, passes, seed + day, day)
        for day, (passes, one_host) in enumerate([(30, True), *later], 1)
    ]
    for before, after in zip(verdicts(size, first), verdicts(size, first, *again), strict=True):
        assert uuid(seed % 4) in named(before, State.REFUTED) & named(after, State.REFUTED)


@pytest.mark.full
@law
@given(seeds, sizes, faults, st.one_of(st.none(), faults), st.floats(0.4, 1))
def test_more_bad_devices_never_turn_fail_into_pass(seed, size, fault, other, share):
    own = launch(size, seed=seed)
    first, *rest = own.random.permutation(size)[: size - 1]
    FAULTS[fault][1](own, first)
    assert [verdict.outcome for verdict in verdicts(size, own)] == ["fail", "fail"]
    for device in rest[: round(share * size)]:
        FAULTS[other or fault][1](own, device)
    assert "pass" not in [verdict.outcome for verdict in verdicts(size, own)]


@pytest.mark.full
@law
@given(
    seeds,
    st.lists(st.sampled_from([f for _, f in FAULTS.values()] + [*QUIRKS.values()]), max_size=3),
    st.sampled_from(["n0:0,n1:0", "n1:2", "n0:1,n0:2", "n2", "none"]),
)
def test_accept_makes_every_claim_of_health_and_links_that_outliers_makes(seed, planted, slow):
    own = launch(12, seed=seed, links=True)
    for plant in planted:
        plant(own, own.random.integers(12))
    own.slow_links(lambda *pair: slow in ",".join(pair))
    # A contract has its own claims of a device's model, cases and speed.
    ours, theirs = (
        {(c.kind, c.subject, c.state) for c in verdict.claims} for verdict in verdicts(12, own)
    )
    own_terms = ("slow", "odd_model", "incomplete")
    assert {claim for claim in ours if claim[0] not in own_terms} <= theirs


@pytest.mark.parametrize(
    ("states", "advisory", "outcomes"),
    [
        ([], None, ("inconclusive", "inconclusive")),
        ([State.SHOWN, State.NOT_SHOWN], None, ("inconclusive", "inconclusive")),
        ([State.NOT_SHOWN, State.REFUTED], None, ("fail", "fail")),
        ([State.SHOWN], State.REFUTED, ("pass", "fail")),
        ([State.SHOWN], State.NOT_SHOWN, ("pass", "inconclusive")),
    ],
)
def test_the_worst_claim_decides_and_an_advisory_one_only_if_strict(states, advisory, outcomes):
    claims = [Claim("", Subject(), "", state) for state in states]
    claims += [Claim("", Subject(), "", advisory, advisory=True)] if advisory else []
    assert tuple(Verdict(claims, strict=strict).outcome for strict in (False, True)) == outcomes
