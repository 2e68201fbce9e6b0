"""The plan by which `restore` puts other PVs under claims that are bound."""

from datetime import datetime

from migrator.model import kinds
from migrator.model.locations import PvRoot
from migrator.model.objects import Ref, dig
from migrator.model.options import Options
from migrator.model.plan import Plan
from migrator.model.snapshot import Snapshot
from migrator.planning.apps import plan_apps, put_in_order
from migrator.planning.inventory import volume_of
from migrator.planning.planner import conclude
from migrator.planning.view import View
from migrator.routes import ROUTES


def plan_restore(
    snapshot: Snapshot, options: Options, given: dict[Ref, str], plan_id: str, now: datetime
) -> Plan:
    """`given` has the name of each claim's new PV."""
    view, volumes = View(snapshot, plan_id), []
    for claim, name in given.items():
        held = dig(snapshot.get(claim), "spec", "volumeName")
        pv = snapshot.get(kinds.PV.ref(held)) or {}
        location = view.provisioners.locate(pv) or PvRoot(claim.namespace, held)
        volume = volume_of(view, pv, location, None, retain=True)
        volume.route, volume.reason = ROUTES["rebind"].name, f"restored from {name}"
        volume.given_pv, volume.dest_class = name, volume.storage_class
        volumes.append(volume)
    apps, findings = plan_apps(view, options, volumes, {}, set())
    return conclude(
        Plan(
            id=plan_id,
            created=now,
            cluster=snapshot.identity,
            options=options,
            installs=[],
            classes=[],
            apps=put_in_order(apps, options),
            volumes=volumes,
            legacy=[],
            findings=findings,
        )
    )
