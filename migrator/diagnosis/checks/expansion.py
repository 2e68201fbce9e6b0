"""Claims that wait for a resize which no one will carry out."""

from collections.abc import Iterator
from contextlib import suppress

from migrator.diagnosis.observed import Observed
from migrator.model.findings import Code, Finding
from migrator.model.objects import Ref, dig
from migrator.model.units import parse_quantity

EXPANSION_IGNORED = Code(
    "expansion-ignored", "info", "A claim on NFS was enlarged, which changes nothing."
)


def check(observed: Observed) -> Iterator[Finding]:
    for pv in observed.view.user_pvs:
        claim = observed.view.claim_bound_to(pv)
        if claim is None or "nfs" not in pv["spec"]:
            continue
        asked = dig(claim, "spec", "resources", "requests", "storage")
        offered = dig(pv, "spec", "capacity", "storage")
        evidence = observed.last_event(claim, "ExternalExpanding")
        with suppress(ValueError):
            if parse_quantity(asked) > parse_quantity(offered):
                evidence = evidence or f"it asks for {asked}; its PV says {offered}"
        if evidence:
            yield EXPANSION_IGNORED.at(
                Ref.of(claim),
                "The event ExternalExpanding waits for a resizer, and this kind of NFS volume has "
                "none. It is harmless: sizes are not enforced, and the volume can already use all "
                "of the export's free space.",
                "Nothing. If the app is out of space, make room on the NFS server.",
                evidence,
            )
