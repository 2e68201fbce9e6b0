"""What `claim-sizes` and `claim-excludes` ask of a volume, and where that cannot be done."""

from collections.abc import Iterator, Sequence

from migrator.model.findings import Code, Finding, for_app
from migrator.model.options import Options
from migrator.model.plan import Volume
from migrator.model.storage import request_of
from migrator.model.units import format_bytes, listed, parse_quantity
from migrator.planning.layout import ROUTE_IMPOSSIBLE
from migrator.planning.view import View
from migrator.routes import Does
from migrator.workloads.pods import claim_prefixes_in

TOO_SMALL = Code("size-too-small", "error", "A volume's data would not fit its new size.")
PATHS_LEFT_OUT = Code("paths-left-out", "warning", "Some paths of a volume are not copied.")


def take_claim_settings(
    view: View, options: Options, volume: Volume, keys: Sequence[str | None]
) -> list[Finding]:
    """`keys` are the names that the config may know the volume by."""
    volume.excludes = next(filter(None, map(options.excludes_of, keys)), [])
    if volume.is_inline:
        named = {*options.claim_sizes, *options.claim_classes}.intersection(keys)
        cause = "An inline volume has no PVC, so it has neither a size nor a class."
        fix = "Take it out of claim-sizes and claim-classes."
        return [ROUTE_IMPOSSIBLE.at(volume.claim_ref, cause, fix)] if named else []
    old, new = request_of(view.snapshot.get(volume.claim_ref)), options.size_for(volume.claim)
    if new and parse_quantity(new) != parse_quantity(old):
        volume.sizes = {"old": old, "new": new}
    return []


def size_templates(view: View, volumes: list[Volume]) -> None:
    """A template follows its claims. Where they differ, it takes the largest."""
    by_prefix: dict[str, list[Volume]] = {}
    for volume in (volume for volume in volumes if volume.sizes):
        by_prefix.setdefault((volume.claim or "").rpartition("-")[0], []).append(volume)
    for prefix, alike in by_prefix.items():
        members = (m for w in view.consumers.of_claim(alike[0].claim or "") for m in w.members)
        template = next(filter(None, (claim_prefixes_in(m).get(prefix) for m in members)), None)
        new = max((volume.sizes["new"] for volume in alike), key=parse_quantity)
        if template and parse_quantity(request_of(template)) != parse_quantity(new):
            for volume in alike:
                volume.template_sizes = {"old": request_of(template), "new": new}


def exclusion_findings(volumes: list[Volume]) -> Iterator[Finding]:
    leaders = {volume.follows for volume in volumes}
    for volume in (volume for volume in volumes if volume.excludes):
        yield from for_app(volume.app, _about_excludes(volume, volume.pv in leaders))


def _about_excludes(volume: Volume, is_followed: bool) -> Iterator[Finding]:
    fix = f"Take {volume.claim} out of claim-excludes."
    if volume.follows or is_followed:
        cause = "It shares its files with another volume, so no path can be left out."
        yield ROUTE_IMPOSSIBLE.at(volume.claim_ref, cause, fix)
    elif volume.does(Does.KEEP_FILES):
        cause = f"Only a copy can leave paths out, and it takes the route {volume.route}."
        yield ROUTE_IMPOSSIBLE.at(volume.claim_ref, cause, fix)
    elif volume.does(Does.COPY_DATA):
        yield PATHS_LEFT_OUT.at(
            volume.claim_ref,
            f"The app will start without {listed(volume.excludes, len(volume.excludes))}. That "
            f"stays in {volume.source}, and is deleted with it.",
            f"To copy everything, take {volume.claim} out of claim-excludes.",
        )


def size_findings(volume: Volume, data_bytes: int | None) -> Iterator[Finding]:
    if volume.sizes and (data_bytes or 0) > parse_quantity(volume.sizes["new"]):
        yield TOO_SMALL.at(
            volume.claim_ref,
            f"It holds {format_bytes(data_bytes)}, and claim-sizes gives it {volume.sizes['new']}.",
            "Give it more under claim-sizes, or leave paths out under claim-excludes. Then run "
            "`migrate plan --refresh --config FILE`.",
        )
