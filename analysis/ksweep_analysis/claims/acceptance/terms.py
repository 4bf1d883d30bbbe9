"""The claims that a contract's own terms make of a delivery: devices, rates, network, burn-in."""

import shlex
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from ...results.caveats import software_of
from ...results.errors import listing
from ...results.members import as_members, members_of
from ...results.reader import Results
from ...results.rerun import rerun_command
from ...results.wording import count, duration_text
from ..contract.reader import Clause, Contract, Part
from ..subjects import of_device
from ..verdict import Claim, State, Subject
from .burn_in import burn_in_claims
from .inventory import count_claim, in_scope, is_for_cpus, required, setup_claims
from .limits import Limits, hold

LOOSE = 3  # a limit that is beaten so many times over gets a warning


class Terms:
    """If `partial`, only the hosts and cases that `results` have are held to the contract."""

    def __init__(self, contract: Contract, results: Results, partial: bool = False) -> None:
        self._contract, self._results, self._partial = contract, results, partial
        self.claims: list[Claim] = []
        self.limits: list[dict[str, str]] = []  # for the record: each one, and how the fleet did
        self.limited = results.rows.index[:0]  # the rows that some limit holds
        self.warnings: list[str] = []
        self.uncovered: list[str] = []
        self._again: list[int] = []
        self._absent: list[tuple[Clause, str]] = []  # each with its backend
        scopes = [self._hold(part, number == 0) for number, part in enumerate(contract.parts)]
        self.devices = pd.concat(scopes)  # the lines of /devices in scope, with `agreed`
        if self.devices.empty:
            models = listing(part.model for part in contract.parts)
            self.claims.append(Claim("unmeasured", Subject(), models, State.NOT_SHOWN, "no device"))
        self._compare_software()

    @property
    def description(self) -> list[str]:
        """What the contract holds the devices to, in sentences."""
        sentences = []
        for part in self._contract.parts:
            stated = [
                f"{name.replace('_', ' ').replace('ecc', 'ECC')} {required(name, wanted)}"
                for name, wanted in part.setup.items()
            ]
            stated.append(f"speed in {count(len(part.clauses), 'case')}")
            stated += ["its mean speed"] * bool(part.means)
            stated += [f"a burn-in of {duration_text(3600 * part.burn_in_h)}"] * bool(
                part.burn_in_h
            )
            sentences.append(f"Each {part.model} is held to: {', '.join(stated)}.")
        if network := self._contract.network:
            sentences.append(f"The network is held to {count(len(network), 'limit')}.")
        return sentences

    def _hold(self, part: Part, is_first: bool) -> pd.DataFrame:
        results = self._results
        for_cpus = not is_first or is_for_cpus(part, results.devices)
        devices = in_scope(part, results.devices, for_cpus)
        if self._partial:
            self.uncovered.append(f"the number of {part.model}, and means over cases not all run")
            if not devices["measured"].any():
                self.uncovered[-1] = f"any {part.model}"
                return devices[:0]
        else:
            self.claims.append(count_claim(part, devices))
        self.claims += setup_claims(part, devices)
        if idle := {mean.cases for mean in part.means if not any(map(mean.has, part.clauses))}:
            self.uncovered.append(f"the means {listing(sorted(idle))}, which no line is in")
        agreed = devices[devices["agreed"]]
        clauses = [*part.clauses, *(self._network(agreed) if is_first else [])]
        rows = results.rows
        deviceless = (rows["device"] < 0) & ((rows["backend"] == "cpu") == for_cpus)
        if (own := rows["uuid"].isin(agreed["uuid"].unique())).any():
            limits = hold(
                self._contract, part, clauses, agreed, results, own | deviceless, self._partial
            )
            self._take(limits, part, agreed)
        if self._partial:
            self.claims += self._unheld(agreed)
        if part.burn_in_h and not self._partial:
            self.claims += burn_in_claims(part, agreed.drop_duplicates("uuid"), results.rows)
        elif is_first:
            self.uncovered.append("the length of a burn-in")
        return devices

    def _network(self, devices: pd.DataFrame) -> list[Clause]:
        """The limits between hosts that apply."""
        network, hosts = self._contract.network, devices["host"].nunique()
        if hosts > 1 and network is None and not self._partial:
            how = f"{hosts:,} hosts, and no section `network`; add one, or write `network: none`"
            statement = "a least bandwidth between hosts"
            self.claims.append(Claim("network", Subject(), statement, State.NOT_SHOWN, how))
        elif hosts < 2 or not network:
            self.uncovered.append("the network between hosts")
        return network if network and hosts > 1 else []

    def _take(self, limits: Limits, part: Part, devices: pd.DataFrame) -> None:
        self.claims += limits.claims
        self.limits += limits.table
        self.limited = self.limited.append(limits.held).unique()
        self._again += limits.again
        named = {claim.cases for claim in limits.claims}
        backend = devices["backend"].iloc[0]
        self._absent += [(one, backend) for one in limits.absent if (one.text,) in named]
        if left := [one.text for one in limits.absent if (one.text,) not in named]:
            self.uncovered.append(f"{count(len(left), 'limit')} on {part.model}")
        if len(lags := 1 - np.exp(-limits.by_clock)):
            self.warnings.append(
                f"the mean speed of {count(len(lags), 'device')} is up to {lags.max():.1%} under "
                "the bid's, mostly by a lower clock at the same power: a chip that draws more, "
                "or runs warmer, is slower at its power cap"
            )
        ratios = pd.Series({c.cases[0]: c.ratio for c in limits.claims if c.kind == "slow"})
        if len(loose := ratios.index[ratios > LOOSE]):
            self.warnings.append(
                f"the delivery beats {count(len(loose), 'limit')} over {LOOSE} times; "
                f"look for a slip in {listing(loose, 3)}"
            )

    def _unheld(self, devices: pd.DataFrame) -> Iterator[Claim]:
        """A device with no case of the contract has shown nothing."""
        rows = self._results.rows.loc[self.limited, ["members"]]
        held = {claim.subject.uuid for claim in self.claims if claim.cases}
        members = {member for text in rows["members"].unique() for member in members_of(text)}
        devices = devices[~devices["uuid"].isin(held) & ~as_members(devices).isin(members)]
        for device in devices.drop_duplicates("uuid").to_dict("records"):
            how = "no row with the contract's cases and settings"
            yield Claim("unmeasured", of_device(device), "any limit", State.NOT_SHOWN, how)

    def _compare_software(self) -> None:
        bid = self._contract.bid.get("software", "").split()
        local = self._results.rows.loc[self.limited, ["member_count", "status", "backend", "impl"]]
        used = software_of(local[local["member_count"] < 0])
        if bid and (other := sorted(set(used) - set(bid))):
            self.warnings.append(f"the delivery used other software than the bid: {listing(other)}")

    def commands(self) -> Iterator[str]:
        """That measure just what is inconclusive again."""
        results = self._results
        rows = results.rows.loc[self._again, ["source", "backend", "problem_id"]]
        rows = rows.drop_duplicates(["backend", "problem_id"])
        outputs = (Path(f"again{number}.h5") for number in range(len(results.paths), 10**6))
        for (source, backend), own in rows.groupby(["source", "backend"])["problem_id"]:
            added = ["--mode=replicate", "repeats=9", f"--only=backend={backend}"]
            yield rerun_command(results, int(str(source)), list(own), added, next(outputs))
        settings = {name: text for name, (text, _) in self._contract.settings.items()}
        for clause, backend in self._absent:
            words = ({} if clause.between_hosts else settings) | clause.words
            words |= {"op": clause.op, "dtype": clause.dtype, "backend": backend}
            keys = [f"{n}={v}" for n, v in words.items() if n not in ("members", "hosts")]
            yield shlex.join(
                ["ksweep", "run", *keys, "repeats=3", "--mode=replicate", "-o", str(next(outputs))]
            )
