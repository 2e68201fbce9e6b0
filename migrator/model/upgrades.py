"""Brings what formats 1 and 2 stored to today's format, as it is read.

No other module knows of them. `tests/state/format-*` hold a run of each.
"""

import json
from collections.abc import Iterator
from typing import Any

from migrator.model import kinds
from migrator.model.objects import Obj
from migrator.model.plan import PLAN_FORMAT, App, ManifestEdit, Plan

_KEY_OF_OLD_APPS = "source_fingerprints"
"""Every app's record has this key in formats 1 and 2, and none has it in format 3."""


def predates_checksums(plan: Plan) -> bool:
    return plan.format == 1


def upgraded_plan(plan: Plan) -> Plan:
    """Later formats only added fields, and a field's default keeps an older plan's meaning."""
    apps = plan.apps
    if plan.format == 1:
        apps = [app.model_copy(update={"edits": list(_manifest_edits(plan, app))}) for app in apps]
    return plan.model_copy(update={"format": PLAN_FORMAT, "apps": apps})


def _manifest_edits(plan: Plan, app: App) -> Iterator[ManifestEdit]:
    """Format 1 has only a finding for each field that a manifest must change."""
    pvs = {volume.claim_ref: volume.pv for volume in plan.volumes_of(app)}
    for finding in plan.findings:
        if finding.app != app.name or finding.code not in ("volume-pinned", "edit-class-name"):
            continue
        kind, namespace, name = finding.object.split("/")
        ref = (kinds.PVC if kind == kinds.PVC.name else kinds.STATEFUL_SET).ref(name, namespace)
        field = finding.message.partition(" ")[0]
        if finding.code == "volume-pinned":
            yield ManifestEdit(ref=ref, field="spec.volumeName", replacement_of=pvs.get(ref))
        elif field.endswith(("storageClassName", "storage-class]")):
            yield ManifestEdit(ref=ref, field=field, value=plan.options.dest_class)


def upgraded_records(texts: dict[str, str]) -> dict[str, str]:
    """Returns the records that change, by key, in the order in which they must be stored.

    Volumes come before apps: until an app's record is replaced, its volumes can be upgraded again.
    """
    changes: dict[str, Obj] = {}
    run = _parsed(texts.get("run"))
    # --bwlimit used to hold for the whole run. Now it belongs to the `apply` that was given it.
    if limit := run.get("overrides", {}).pop("bwlimit", None):
        unfinished = run.get("unfinished")
        changes["run"] = run | {"unfinished": unfinished and unfinished | {"bwlimit": limit}}
    apps = {
        key: app
        for key, text in texts.items()
        if key.startswith("app/") and _KEY_OF_OLD_APPS in text
        if _KEY_OF_OLD_APPS in (app := _parsed(text))
    }
    planned = _volumes_by_app(_parsed(texts.get("plan"))) if apps else {}
    # After a refresh has renamed an app, two records name its volumes. The later one counts.
    for key, app in sorted(apps.items(), key=lambda item: item[1].get("command", 0)):
        _list_outages(app)
        for pv, taken_over in _take_from_app(app, planned.get(key.partition("/")[2], [])).items():
            if volume := changes.get(f"volume/{pv}") or _parsed(texts.get(f"volume/{pv}")):
                changes[f"volume/{pv}"] = volume | taken_over
    return {key: json.dumps(record) for key, record in (changes | apps).items()}


def _parsed(text: str | None) -> Obj:
    """A damaged record counts as empty here. The store reports it when it is asked for."""
    try:
        record = json.loads(text or "{}")
    except ValueError:
        return {}
    return record if isinstance(record, dict) else {}


def _volumes_by_app(plan: Obj) -> dict[str, list[str]]:
    pvs = {volume.get("claim"): volume["pv"] for volume in plan.get("volumes", [])}
    claims: dict[str, list[str]] = {}
    for app in plan.get("apps", []):
        pods = {f"{app['name']}/{pod}": own for pod, own in app.get("pods", {}).items()}
        claims |= pods or {app["name"]: app["claims"]}
    return {name: [pvs[claim] for claim in own] for name, own in claims.items()}


def _list_outages(app: Obj) -> None:
    """Format 1 has no list of outages, only the downtimes of the last cutover and the open one."""
    if "downtime_seconds" not in app:
        return
    cutover, home = app.get("cutover") or {}, app.get("side", "old")
    landing = cutover["towards"] if cutover.get("committed") else home
    app["outages"] = []
    for part, side in ((app, home), (cutover, landing)):
        since, seconds = part.get("stopped_at"), part.pop("downtime_seconds", None)
        if since and seconds is not None:
            app["outages"].append({"since": since, "seconds": seconds, "side": side})
        elif since and part is cutover:
            app["down_since"] = since


def _take_from_app(app: Obj, planned: list[str]) -> dict[str, Obj]:
    """Removes from an app's record what now belongs to its volumes, and returns it by volume."""
    fingerprints = {"old": app.pop("source_fingerprints"), "new": app.pop("copy_fingerprints", {})}
    late, replaced = app.pop("late_writes", {}), app.pop("replaced_files", {})
    known = [
        *planned,
        *app.get("claim_uids", {}),
        *fingerprints["old"],
        *fingerprints["new"],
        *replaced,
    ]
    app["volumes"] = sorted(set(known))
    if cutover := app.get("cutover"):
        left, reached = _sides(cutover["towards"])
        taken = {left: cutover.pop("fingerprints", {})}
        taken[reached] = cutover.pop("copy_fingerprints", {})
        if cutover.get("committed"):
            cutover["evidence"] = {pv: _evidence(pv, left, cutover, taken, late) for pv in known}
            late = {}
    taken_over: dict[str, Obj] = {pv: {} for pv in known}
    for pv, folder in replaced.items():
        taken_over[pv]["replaced_files"] = {"old": folder}
    for pv in known if app.get("stopped_at") else []:
        taken_over[pv]["evidence"] = _evidence(pv, _sides(app["side"])[0], app, fingerprints, late)
    return taken_over


def _sides(reached: str) -> tuple[str, str]:
    return ("old", "new") if reached == "new" else ("new", "old")


def _evidence(pv: str, left: str, move: Obj, fingerprints: dict[str, Any], late: Obj) -> Obj:
    """The time of the commit was not stored, so that of the stop, seconds before, stands in."""
    return {
        "left": left,
        "at": move.get("stopped_at"),
        "fingerprints": {side: taken[pv] for side, taken in fingerprints.items() if taken.get(pv)},
        "late_writes": late.get(pv),
    }
