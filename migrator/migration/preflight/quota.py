"""Checks that a namespace's quota has room for the claims that are to be made."""

from collections import Counter
from collections.abc import Iterable, Iterator

from migrator.cluster.client import Cluster
from migrator.model.findings import Code, Finding
from migrator.model.kinds import QUOTA
from migrator.model.objects import Obj, Ref, dig
from migrator.model.units import format_bytes, parse_quantity

QUOTA_FULL = Code("quota-full", "error", "A ResourceQuota has no room for a claim.")

_ANY_CLASS = ("persistentvolumeclaims", "count/persistentvolumeclaims", "requests.storage")


def charge(claim: Obj, storage_class: str | None = None) -> Counter[str]:
    """What one more such claim costs: in all, or against one class's own limits."""
    size = parse_quantity(dig(claim, "spec", "resources", "requests", "storage", default="0"))
    if storage_class is None:
        return Counter(dict(zip(_ANY_CLASS, (1, 1, size), strict=True)))
    prefix = f"{storage_class}.storageclass.storage.k8s.io/"
    return Counter({f"{prefix}persistentvolumeclaims": 1, f"{prefix}requests.storage": size})


def quota_findings(cluster: Cluster, namespace: str, extra: dict[str, int]) -> Iterator[Finding]:
    """`extra` is how each figure will change. Even 0 counts: a claim that is deleted while the
    quota is overdrawn cannot be made again."""
    for quota in cluster.items(QUOTA, namespace):
        for key, hard in dig(quota, "status", "hard", default={}).items():
            if key not in extra:
                continue
            needed = parse_quantity(dig(quota, "status", "used", key, default="0")) + extra[key]
            if needed > parse_quantity(hard):
                shown = format_bytes(needed) if key.endswith("requests.storage") else needed
                yield QUOTA_FULL.at(
                    Ref.of(quota),
                    f"It allows {hard} of {key}, and the migration needs {shown}.",
                    f"Raise it for the window (`kubectl edit {Ref.of(quota).kubectl}`), "
                    "or migrate fewer apps at a time with --only.",
                )


def total(charges: Iterable[tuple[int, Counter[str]]]) -> dict[str, int]:
    """Sums charges, each times its factor, and keeps the figures that come to nothing."""
    figures: dict[str, int] = {}
    for factor, one in charges:
        for key, amount in one.items():
            figures[key] = figures.get(key, 0) + factor * amount
    return figures
