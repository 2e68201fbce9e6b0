"""Operators that crash because a kind that they watch is not installed."""

import re
from collections.abc import Iterator

from migrator.diagnosis.observed import Observed
from migrator.model import kinds
from migrator.model.findings import Code, Finding
from migrator.model.objects import Obj, Ref, dig

CRD_MISSING = Code("crd-missing", "error", "A pod crashes because a CRD is not installed.")

# Structured logs put a backslash before each quote.
_NO_MATCH = re.compile(r'no matches for kind \\*"(\w+)\\*" in (?:version|group) \\*"([\w./-]+)\\*"')
_PROJECTS = {
    "apps.kruise.io": "OpenKruise",
    "cert-manager.io": "cert-manager",
    "monitoring.coreos.com": "prometheus-operator",
}


def check(observed: Observed) -> Iterator[Finding]:
    installed = {
        (dig(crd, "spec", "names", "kind"), f"{dig(crd, 'spec', 'group')}/{version.get('name')}")
        for crd in observed.all(kinds.CRD)
        for version in dig(crd, "spec", "versions", default=[])
    }
    for pod in observed.all(kinds.POD):
        crashing = observed.crashing_containers(pod)
        if not crashing or not (match := _NO_MATCH.search(_last_words(observed, pod))):
            continue
        kind, version = match.groups()
        group, host = version.partition("/")[0], Ref.of(observed.outermost(pod))
        if (kind, version) in installed:
            if all(dig(status, "state", "running") for status in crashing):
                continue  # Fixed, and restarted since.
            fix = "That CRD is there now: delete the pod to skip the back-off."
        elif "." not in group or group.endswith(".k8s.io"):
            fix = "If Kubernetes has retired that version, upgrade the operator; else add the CRD."
        else:
            fix = (
                f"Install {_PROJECTS.get(group, f'the CRDs of {group}')}, or switch off the "
                "operator's feature that needs it. Then delete the pod."
            )
        yield CRD_MISSING.at(
            host,
            f"It crashes for want of the kind {kind} in {version}. This is no storage fault: "
            "what it manages gets no pods or claims until it runs.",
            fix,
            "its log says: " + match[0].replace("\\", ""),
        )


def _last_words(observed: Observed, pod: Obj) -> str:
    messages = (
        str(dig(status, when, "terminated", "message", default=""))
        for status in observed.crashing_containers(pod)
        for when in ("state", "lastState")
    )
    return "\n".join([observed.logs.get(Ref.of(pod), ""), *messages])
