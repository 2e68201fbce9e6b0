"""Picks from a namespace's workloads and pods those that bear on a few claims."""

from collections.abc import Collection
from typing import NamedTuple

from migrator.model.kinds import DEPLOYMENT, REPLICA_SET
from migrator.model.objects import Kind, Obj, Ref, is_custom, namespace_of, uid_of
from migrator.provisioners.legacy import runs_provisioner
from migrator.workloads.consumers import controlling_owner
from migrator.workloads.pods import claim_names_in, claim_prefixes_in, inline_folders_in


class Outline(NamedTuple):
    ref: Ref
    owners: tuple[Ref, ...]
    claims: frozenset[str]
    """As `namespace/name`; for a claim template, without the ordinal."""
    may_see_any_folder: bool


class Outlines:
    """Each app looks at the same neighbours, so each version of one is read through only once."""

    def __init__(self) -> None:
        self._known: dict[str, tuple[str, Outline]] = {}

    def of(self, obj: Obj) -> Outline:
        uid, version = uid_of(obj), obj["metadata"]["resourceVersion"]
        known = self._known.get(uid)
        if known is None or known[0] != version:
            known = self._known[uid] = version, _outline_of(obj)
        return known[1]

    def around(self, claims: Collection[str], objects: list[Obj]) -> list[Obj]:
        """Whatever may mount the claims or their folders, with its owners and all that they own."""
        wanted = {*claims, *(claim.rpartition("-")[0] for claim in claims)}
        outlines = [self.of(obj) for obj in objects]
        relatives: dict[Ref, list[Ref]] = {}
        for outline in outlines:
            for owner in outline.owners:
                relatives.setdefault(owner, []).append(outline.ref)
                relatives.setdefault(outline.ref, []).append(owner)
        due = [o.ref for o in outlines if o.may_see_any_folder or not o.claims.isdisjoint(wanted)]
        kept = set(due)
        while due:
            fresh = set(relatives.get(due.pop(), ())) - kept
            kept |= fresh
            due += fresh
        return [obj for obj, outline in zip(objects, outlines, strict=True) if outline.ref in kept]


def _outline_of(obj: Obj) -> Outline:
    owners = [owner] if (owner := controlling_owner(obj)) else []
    if owner and owner.kind == REPLICA_SET:  # It may be gone, and its Deployment then stands in.
        owners.append(DEPLOYMENT.ref(owner.name.rpartition("-")[0], owner.namespace))
    claims = (f"{namespace_of(obj)}/{name}" for name in claim_names_in(obj))
    is_built_in = not is_custom(Kind.of(obj))
    return Outline(
        ref=Ref.of(obj),
        owners=tuple(owners),
        claims=frozenset([*claims, *claim_prefixes_in(obj)]),
        may_see_any_folder=any(inline_folders_in(obj)) or (is_built_in and runs_provisioner(obj)),
    )
