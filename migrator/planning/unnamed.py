"""Provisioners whose name is in a Secret or ConfigMap, where their volumes do not give it away."""

from collections.abc import Iterator

from migrator.model.findings import Code, Finding
from migrator.model.objects import Ref
from migrator.model.options import Options
from migrator.model.plan import Volume
from migrator.model.units import listed
from migrator.planning.selection import Selection
from migrator.planning.view import View

HEALTH_UNKNOWN = Code(
    "provisioner-ambiguous", "error", "Nothing shows which volumes are the maintained image's."
)
NAME_UNKNOWN = Code(
    "provisioner-unnamed", "warning", "Nothing shows which class a legacy provisioner serves."
)
_HIDDEN = "Its PROVISIONER_NAME is in a Secret or ConfigMap"


def unnamed_findings(view: View, options: Options, volumes: list[Volume]) -> Iterator[Finding]:
    selection, family = Selection(options), view.provisioners
    selected = {volume.provisioner for volume in volumes}
    guessed = {
        volume.provisioner
        for volume in volumes
        if not selection.names_source(volume.storage_class, volume.provisioner)
        and not selection.names_claim(volume.claim)
    }
    for instance in family.unnamed:
        ref, names = Ref.of(instance.obj), family.possible_names(instance)
        doubt = f"{_HIDDEN}, and could be any of {listed(names)}"
        if instance.lineage == "successor":
            if names[1:] and guessed.intersection(names):
                yield HEALTH_UNKNOWN.at(
                    ref,
                    f"{doubt}. Only the volumes of its own name are healthy.",
                    "Look its name up, and pass each of the others with --source-provisioner.",
                )
        elif not names:
            yield NAME_UNKNOWN.at(
                ref,
                f"{_HIDDEN}, and no volume shows it. Its class may be missing from this plan.",
                "Name its class with --source-class. Remove it yourself after `migrate finalize`.",
            )
        elif names[1:] and selected.intersection(names):
            yield NAME_UNKNOWN.at(
                ref,
                f"{doubt}. So `migrate finalize` leaves it running.",
                f"Once no volume needs it, run `kubectl delete {ref.kubectl}`.",
            )
