"""Brings records that an earlier release stored to today's format, as they are read."""

import json
from typing import Any

from migrator.model.objects import Obj

_KEY_OF_FORMAT_2 = "source_fingerprints"
"""Every app's record had it until then."""


def upgraded(texts: dict[str, str]) -> dict[str, str]:
    """Those that change, by key. An app's come after its volumes', to be stored in that order."""
    changes: dict[str, Obj] = {}
    run = _parsed(texts.get("run"))
    if limit := run.get("overrides", {}).pop("bwlimit", None):  # It held for all later commands.
        unfinished = run.get("unfinished")
        changes["run"] = run | {"unfinished": unfinished and unfinished | {"bwlimit": limit}}
    apps = {
        key: app
        for key, text in texts.items()
        if key.startswith("app/") and _KEY_OF_FORMAT_2 in text
        if _KEY_OF_FORMAT_2 in (app := _parsed(text))
    }
    planned = _volumes_by_app(_parsed(texts.get("plan"))) if apps else {}
    # A refresh may have renamed an app. The record that was written last knows best.
    for key, app in sorted(apps.items(), key=lambda item: item[1].get("command", 0)):
        _list_outages(app)
        for pv, learnt in _take_from_app(app, planned.get(key.partition("/")[2], [])).items():
            if volume := changes.get(f"volume/{pv}") or _parsed(texts.get(f"volume/{pv}")):
                changes[f"volume/{pv}"] = volume | learnt
    return {key: json.dumps(record) for key, record in (changes | apps).items()}


def _parsed(text: str | None) -> Obj:
    """A damaged record is left for its reader to name."""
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
    """Format 1 kept the downtime of the last cutover and of the open one."""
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
    """Until format 3 an app kept what had happened to its volumes. Returns that, by volume."""
    prints = {"old": app.pop("source_fingerprints"), "new": app.pop("copy_fingerprints", {})}
    late, replaced = app.pop("late_writes", {}), app.pop("replaced_files", {})
    known = [*planned, *app.get("claim_uids", {}), *prints["old"], *prints["new"], *replaced]
    app["volumes"] = sorted(set(known))
    if cutover := app.get("cutover"):
        left, reached = _sides(cutover["towards"])
        taken = {left: cutover.pop("fingerprints", {})}
        taken[reached] = cutover.pop("copy_fingerprints", {})
        if cutover.get("committed"):
            cutover["evidence"] = {pv: _evidence(pv, left, cutover, taken, late) for pv in known}
            late = {}
    learnt: dict[str, Obj] = {pv: {} for pv in known}
    for pv, folder in replaced.items():
        learnt[pv]["replaced_files"] = {"old": folder}
    for pv in known if app.get("stopped_at") else []:
        learnt[pv]["evidence"] = _evidence(pv, _sides(app["side"])[0], app, prints, late)
    return learnt


def _sides(reached: str) -> tuple[str, str]:
    return ("old", "new") if reached == "new" else ("new", "old")


def _evidence(pv: str, left: str, move: Obj, prints: dict[str, Any], late: Obj) -> Obj:
    """The time of the commit was not kept. That of the stop is seconds before it."""
    return {
        "left": left,
        "at": move.get("stopped_at"),
        "fingerprints": {side: taken[pv] for side, taken in prints.items() if taken.get(pv)},
        "late_writes": late.get(pv),
    }
