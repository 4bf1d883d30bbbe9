"""Whether each unit ran its cases without a failure, and computed what its peers did."""

import pandas as pd

from ...results.errors import listing
from ...results.schema import FAILED, LAUNCH, LOST, group_numbers
from ...results.wording import cases_text, count
from ..verdict import State
from .checklist import Checklist
from .evidence import Evidence

FIRST_METHOD_WITH_NEW_INPUTS = 3  # in each repeat
KERNEL = ["case", "model", "member_count", "algorithm", "method"]


def check_failures(checklist: Checklist, evidence: Evidence) -> None:
    """A failure counts though it was measured again, and though every device had it."""
    rows = evidence.rows[evidence.rows["device"] >= 0]
    ok, corrupt = rows["status"] == "ok", rows["mismatches"] > 0
    for kind, asked in ("failed", rows), ("mismatch", rows[rows["verify"] == "every"]):
        checklist.show(kind, asked["unit"].unique())
    checklist.corrupt.append(rows[corrupt | (rows["status"] == "wrong")])
    for unit, own in rows[corrupt].groupby("unit"):
        what = f"{count(own['mismatches'].sum(), 'corrupt output')} in {_told(own)}"
        checklist.record("mismatch", str(unit), State.REFUTED, what, own["text"])
    failed = rows[~ok & ~corrupt & _is_its_own(rows) & ~rows["reason"].isin(LOST)]
    failed = _with_members_at_fault(failed, evidence.devices)
    # What a retired device never ran says no more than the failure that retired it.
    untried = failed["reason"] == "device_retired"
    retired = failed["unit"].isin([*failed.loc[~untried, "unit"], *rows.loc[corrupt, "unit"]])
    for unit, own in failed[~(untried & retired)].groupby("unit"):
        what = f"{listing(own['status'].unique())} in {_told(own)}"
        checklist.record("failed", str(unit), State.REFUTED, what, own["text"])
    for unit, own in rows[rows["reason"] == "rank_lost"].query("replaced").groupby("unit"):
        what = f"its rank stopped answering, and was started again, in {cases_text(own['title'])}"
        checklist.record("failed", str(unit), State.NOT_SHOWN, what, own["text"], advisory=True)


def _with_members_at_fault(rows: pd.DataFrame, devices: pd.DataFrame) -> pd.DataFrame:
    """A group's failure becomes that of the members that caused it, where those are known."""
    units = dict(zip(devices["uuid"], devices["unit"], strict=True))
    found = [
        [units[uuid] for uuid in uuids.split() if uuid in units] or [unit]
        for uuids, unit in zip(rows["at_fault"], rows["unit"], strict=True)
    ]
    return rows.assign(unit=pd.Series(found, rows.index, object)).explode("unit", ignore_index=True)


def _told(rows: pd.DataFrame) -> str:
    message = rows["message"].iloc[0]
    again = ", and was measured again" if rows["replaced"].all() else ""
    return cases_text(rows["title"]) + (f" ({message})" if message else "") + again


def _is_its_own(rows: pd.DataFrame) -> "pd.Series[bool]":
    """Of rows that are not ok. None is at fault if all lack the time, memory or kernel."""
    ok, peers = rows["status"] == "ok", group_numbers(rows, ["case", "model", "between_hosts"])
    in_time = rows["wall_s"].fillna(0).where(ok).groupby(peers).transform("min")
    spotless = ok.groupby([peers, rows["unit"]]).transform("all")
    late = rows["status"] == "timeout"
    return (
        (rows["status"].isin(FAILED) & (~late | (rows["at_fault"] != "")))
        | (late & in_time.notna() & ~(in_time > rows["timeout_s"]))
        | spotless.groupby(peers).transform("any")
    )


def check_digests(checklist: Checklist, evidence: Evidence) -> None:
    """Like devices that run one algorithm on the same inputs give the same bits.

    So do like nodes in a collective. An empty digest is that of an output which may vary from call
    to call.
    """
    rows, runs = evidence.rows, evidence.results.runs
    rows = rows[rows["group"].isin(["", "node"]) & (rows["status"] == "ok")]
    steady = (rows["digest"] != "").groupby(rows["case"]).transform("any")
    varying = [rows[~steady & (rows["verify"] == "every") & (rows["op"] != "wait")]]
    rows = rows[steady]
    rows = rows.merge(runs[[*LAUNCH, "method"]])
    rows["inputs"] = rows["repeat"] * (rows["method"] >= FIRST_METHOD_WITH_NEW_INPUTS)
    rows["poll"] = group_numbers(rows, [*KERNEL, "repeat"])
    polls, devices = rows.groupby("poll"), evidence.devices.drop_duplicates("unit")
    voted = polls["unit"].transform("nunique") > 1
    checklist.show("digest", rows.loc[voted, "unit"].unique())
    if alone := len(set(devices["unit"]) - set(rows.loc[voted, "unit"])):
        checklist.not_covered.append(f"the output of {count(alone, 'device')} against a peer's")
    split = (voted & (polls["digest"].transform("nunique") > 1)).groupby(
        group_numbers(rows, KERNEL)
    )
    kernels = [_dissent(own) for _, own in rows[split.transform("any")].groupby(KERNEL)]
    varying += [own for own in kernels if (own["state"] == "").all()]
    if any(map(len, varying)):
        what = (
            f"equal output where it varies by itself, in {cases_text(pd.concat(varying)['title'])}"
        )
        checklist.not_covered.append(what)
    dissent = pd.concat(kernels).query("state != ''") if kernels else rows[:0].assign(state="")
    checklist.corrupt.append(dissent[dissent["state"] == State.REFUTED.value])
    for (unit, state), own in dissent.groupby(["unit", "state"]):
        most = own["peers"].max()
        peers = f"that of {count(most, 'peer')}" if most else "a peer's, with no majority,"
        what = f"its output differs from {peers} in {cases_text(own['title'])}"
        checklist.record("digest", str(unit), State(state), what, own["text"])


def _dissent(rows: pd.DataFrame) -> pd.DataFrame:
    """One kernel's rows, with the `state` of those that differ from the most `peers` who agree."""
    known, every = rows["digest"] != "", bool((rows["verify"] == "every").any())
    agreeing = rows.groupby(["poll", "digest"])["unit"].transform("nunique") * known
    most = agreeing.groupby(rows["poll"]).transform("max")
    leading = rows["digest"].where(agreeing == most).groupby(rows["poll"]).transform("nunique")
    voters = rows.groupby("poll")["unit"].transform("nunique")
    # Of a few checked calls, an empty digest says little.
    differs = ((agreeing < most) | (leading > 1)) & (voters > 1) & (most > 0) & (known | every)
    share = differs.groupby(rows["unit"]).mean()
    wavering = share.between(0, 1, "neither").sum() > max(len(share) / 4, 1)
    unsteady = rows.loc[~known, "unit"].nunique()
    state = State.REFUTED.value
    if not rows.loc[known, "digest"].duplicated().any():
        repeated = unsteady or rows.duplicated(["unit", "inputs"]).any()
        state = "" if repeated else state if len(share) == 2 else State.NOT_SHOWN.value
    elif not every and (unsteady > 1 or (~known).mean() >= 0.25):
        state = ""
    elif wavering and differs.mean() > 0.1:
        state = State.NOT_SHOWN.value if every else ""
    return rows.assign(state=differs.map({True: state, False: ""}), peers=most * (leading == 1))
