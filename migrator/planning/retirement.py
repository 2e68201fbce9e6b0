"""Which objects `finalize` may delete: only those that are surely a legacy provisioner."""

from migrator.model.findings import Code, Finding
from migrator.model.objects import Ref, uid_of
from migrator.model.plan import ClassMove, LegacyObject, Volume, on_nfs
from migrator.planning.view import View

PROVISIONER_UNSURE = Code(
    "provisioner-unsure", "warning", "A workload has a provisioner's settings, but may be an app."
)


def plan_retirement(
    view: View, volumes: list[Volume], classes: list[ClassMove]
) -> tuple[list[LegacyObject], list[Finding]]:
    names = {volume.provisioner for volume in on_nfs(volumes) if volume.retain}
    names |= {move.source_provisioner for move in classes}
    names -= {move.manifest["provisioner"] for move in classes}
    retired, findings = [], []
    for name in sorted(filter(None, names)):
        for instance in view.provisioners.surely_serving(name):
            ref = Ref.of(instance.obj)
            if instance.lineage == "successor":
                continue
            if instance.doubt:
                findings.append(
                    PROVISIONER_UNSURE.at(
                        ref,
                        f"It has the settings of the provisioner {name}, but {instance.doubt}. "
                        "It is not stopped for a copy, and `migrate finalize` leaves it running.",
                        "If it is an app that writes to the volumes, stop it for the window. If "
                        "it is only a provisioner, delete it once no PV needs it.",
                    )
                )
                continue
            managers = view.holds.managers.describe(instance.obj)
            retired.append(
                LegacyObject(
                    ref=ref, uid=uid_of(instance.obj), provisioner=name, managed_by=managers
                )
            )
    return retired, findings
