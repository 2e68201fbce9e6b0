"""What could not be looked at, and so is not known to be fine."""

from collections.abc import Iterator

from migrator.diagnosis.observed import RBAC_KINDS, Observed
from migrator.model import kinds
from migrator.model.findings import Code, Finding

NOT_CHECKED = Code("not-checked", "info", "Something could not be read, so its state is unknown.")

_TOPICS = {
    "volumes": ((kinds.PV,), "pv"),
    "claims": ((kinds.PVC,), "pvc"),
    "classes": ((kinds.STORAGE_CLASS,), "sc"),
    "pods": ((kinds.POD,), "pods"),
    "events": ((kinds.EVENT,), "events"),
    "provisioners' rights": (RBAC_KINDS, "clusterroles,clusterrolebindings,roles,rolebindings"),
}
_GRANT = "Use a login that may read them: `migrate manifests --rbac` prints such a role."


def check(observed: Observed) -> Iterator[Finding]:
    unseen = {
        topic: (kind, words)
        for topic, (needed, words) in _TOPICS.items()
        for kind in needed
        if not observed.knows(kind)
    }
    if unseen and observed.is_dump:
        words = ",".join(words for _, words in unseen.values())
        fix = f"Add `kubectl get {words} -A -o json` with another -f."
        yield NOT_CHECKED.at(", ".join(unseen), "Unknown.", fix, "the dump has none")
    elif unseen:
        for topic, (kind, _) in unseen.items():
            reason = observed.view.snapshot.unreadable[kind].reason
            yield NOT_CHECKED.at(topic, "Unknown.", _GRANT, reason)
    for gap in observed.gaps:
        yield NOT_CHECKED.at(gap.subject, "Unknown.", gap.fix, gap.reason)
