"""What `doctor` checks. Each module has a `check(observed: Observed)` that yields findings."""

import pkgutil
from functools import cache
from importlib import import_module
from types import ModuleType

from migrator.diagnosis.observed import Observed
from migrator.model.findings import Code, Finding, by_severity, errors
from migrator.model.objects import Ref
from migrator.model.storage import class_of

CLAIM_PENDING = Code("claim-pending", "warning", "A claim is Pending, and no check found why.")


@cache
def check_modules() -> list[ModuleType]:
    return [import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__)]


def diagnose(observed: Observed) -> list[Finding]:
    found = [finding for module in check_modules() for finding in module.check(observed)]
    blamed = {finding.object for finding in errors(found)}
    # What keeps a provisioner from working comes first: it explains the most.
    hosts = {str(Ref.of(host)) for hosts in observed.hosts.values() for host in hosts}
    found.sort(key=lambda finding: finding.object not in hosts)
    return by_severity(
        found
        + [
            CLAIM_PENDING.at(
                Ref.of(claim),
                "It is Pending, and nothing that could be checked explains why.",
                "If it is new, wait a moment. Else read its events (`kubectl describe pvc`) and "
                "the log of its class's provisioner.",
                observed.last_event(claim) or f"class {class_of(claim) or 'none'}; no event seen",
            )
            for claim in observed.pending
            if not blamed & observed.suspects(claim) and not observed.awaits_a_pod(claim)
        ]
    )
