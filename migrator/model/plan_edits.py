"""Tells whether a plan was edited by hand. Layout, quoting and comments do not count."""

import hashlib
import json
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from migrator.model.folders import clean_path
from migrator.model.plan import Plan, Volume
from migrator.model.storage import NFS_CSI_DRIVER

_FORMAT_1_REASONS = {
    "copied to a new folder": "copy",
    "the new provisioner serves the same export": "adopt",
    "same files": "repoint",
    "disposable: ": "empty",
    "skipped in the config": "skip",
}


class Edit(NamedTuple):
    part: Literal["options", "result"]
    """The options can be planned with again. An edit of what came of them cannot be kept."""
    evidence: str


def checksums_of(plan: Plan) -> dict[str, str]:
    """Defaults are left out, so that a new optional field changes no earlier plan's checksum."""
    result = plan.model_dump(mode="json", exclude_defaults=True) | {"format": plan.format}
    return {"options": _checksum(result.pop("options")), "result": _checksum(result)}


def _checksum(value: Any) -> str:
    return "sha256:" + hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def find_edit(plan: Plan, checksums: Any) -> Edit | None:
    """`checksums` are the file's. An edit of the result comes before one of the options."""
    if checksums is None and plan.format == 1:
        return next(_contradictions(plan), None)
    if not isinstance(checksums, dict):
        return Edit("result", "its `checksums:` are missing")
    found = checksums_of(plan)
    if any(len(str(checksums.get(part))) != len(found[part]) for part in found):
        return Edit("result", "its `checksums:` are cut short")
    if checksums.get("result") != found["result"]:
        return Edit("result", "something outside `options:` no longer matches its checksum")
    if checksums.get("options") != found["options"]:
        return Edit("options", "`options:` changed, and the rest was planned with the earlier ones")
    return None


def _contradictions(plan: Plan) -> Iterator[Edit]:
    """Format 1 has no checksums. These are what its planner could not have written."""
    in_error = {finding.app for finding in plan.findings if finding.severity == "error"}
    for volume in plan.volumes:
        if not _route_fits(volume, volume.app in in_error):
            yield Edit("result", f"{volume.claim or volume.pv} was not planned as {volume.route}")
    # A refresh keeps the apps that have moved as they were, whatever the new options.
    for key in _options_at_odds(plan) if plan.revision == 1 else ():
        yield Edit("options", f"the rest was not planned with its option `{key}`")


def _route_fits(volume: Volume, app_has_errors: bool) -> bool:
    if volume.route == "skip" or volume.app is None:
        return volume.route == "skip" and volume.app is None
    if volume.route == "blocked" or app_has_errors:
        return volume.route == "blocked" and app_has_errors
    explained = (
        route for words, route in _FORMAT_1_REASONS.items() if volume.reason.startswith(words)
    )
    return volume.route == next(explained, "copy")


def _options_at_odds(plan: Plan) -> Iterator[str]:
    options = plan.options
    agreements = [
        ("accept", f.code not in options.accept) for f in plan.findings if f.severity == "error"
    ]
    for volume in plan.volumes:
        claim = volume.claim or ""
        asked = options.claim_routes.get(claim, options.route)
        skipped = volume.reason == "skipped in the config"
        agreements.append(("claim-routes", (asked == "skip") == skipped))
        if volume.route not in ("skip", "blocked"):
            key = "claim-routes" if claim in options.claim_routes else "route"
            agreements += [
                ("namespace", _selects(options.namespace, volume.claim_ref.namespace)),
                ("claim", _selects(options.claim, claim)),
                ("source-class", _selects(options.source_class, volume.storage_class)),
                (key, asked in ("auto", volume.route)),
                ("dest-class", volume.dest_class == (options.dest_class or volume.storage_class)),
            ]
    for install in plan.installs:
        is_csi = install.provisioner == NFS_CSI_DRIVER
        agreements += [
            ("to", is_csi == (options.to == "csi")),
            ("install-namespace", install.namespace == options.install_namespace),
            ("nfs-path", install.path == clean_path(options.nfs_path or install.path)),
            ("nfs-server", install.server == (options.nfs_server or install.server)),
        ]
    for app in plan.apps:
        given = (options.hooks[key] for key in (app.name, *app.claims) if key in options.hooks)
        agreements.append(("hooks", app.hooks == next(given, None)))
    return (key for key, agrees in agreements if not agrees)


def _selects(wanted: list[str], name: str) -> bool:
    return not wanted or name in wanted
