"""The class, size and access modes that a claim, or a claim template, has on either side."""

import copy
from collections.abc import Iterable
from typing import NamedTuple

from migrator.model.objects import Obj, annotations_of
from migrator.model.plan import Volume
from migrator.model.storage import BETA_CLASS, class_of, request_of
from migrator.model.units import parse_quantity
from migrator.workloads.pods import claim_prefixes_in


class TemplateChange(NamedTuple):
    position: int
    volume: Volume
    """One of those that were made from it."""
    fitted: Obj


def fit_claim(claim: Obj, volume: Volume, side: str) -> None:
    _set_class(claim, volume, side)
    _set_size(claim, volume.sizes.get(side))


def changed_templates(owner: Obj, volumes: Iterable[Volume], side: str) -> list[TemplateChange]:
    """Those of a StatefulSet's templates that are not yet as that side has them."""
    by_prefix: dict[str, list[Volume]] = {}
    for volume in volumes if (templates := claim_prefixes_in(owner)) else ():
        by_prefix.setdefault((volume.claim or "").rpartition("-")[0], []).append(volume)
    changes = []
    for position, (prefix, template) in enumerate(templates.items()):
        fitted, causes = copy.deepcopy(template), []
        for volume in by_prefix.get(prefix, []):
            left, size = volume.class_on("old" if side == "new" else "new"), request_of(fitted)
            # One that names no class goes on getting the default.
            if class_of(fitted) and class_of(fitted) == left != volume.class_on(side):
                _set_class(fitted, volume, side)
                causes.append(volume)
            wanted = volume.template_sizes.get(side, size)
            if parse_quantity(wanted) != parse_quantity(size):
                _set_size(fitted, wanted)
                causes.append(volume)
        changes += [TemplateChange(position, volume, fitted) for volume in causes[:1]]
    return changes


def _set_class(claim: Obj, volume: Volume, side: str) -> None:
    """In whichever way the claim names it. With no class at all, it would be given the default."""
    spec = claim.setdefault("spec", {})
    if modes := volume.access_modes.get(side):
        spec["accessModes"] = modes
    storage_class, by_annotation = volume.class_on(side), BETA_CLASS in annotations_of(claim)
    if by_annotation and class_of(claim) == storage_class:
        return
    if by_annotation:
        claim["metadata"]["annotations"][BETA_CLASS] = storage_class
    if not by_annotation or spec.get("storageClassName") is not None:
        spec["storageClassName"] = storage_class


def _set_size(claim: Obj, size: str | None) -> None:
    if size:
        claim["spec"].setdefault("resources", {}).setdefault("requests", {})["storage"] = size
