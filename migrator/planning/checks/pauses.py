"""Would a controller obey its pause?"""

import re
from collections.abc import Iterator

from migrator.model.findings import Code, Finding
from migrator.model.objects import dig
from migrator.planning.assessment import Assessment
from migrator.workloads import argo
from migrator.workloads.autoscalers import SCALED_OBJECT
from migrator.workloads.managers import APPLICATION, APPLICATION_SET
from migrator.workloads.recipes import SCALED_JOB

SYNC_GOES_ON = Code(
    "argo-sync-goes-on", "error", "Argo CD would sync with automation off.", waivable=True
)
KEDA_TOO_OLD = Code("keda-too-old", "error", "This KEDA cannot be paused.", waivable=True)

_FIRST_KEDA_TO_PAUSE = {SCALED_OBJECT: (2, 7), SCALED_JOB: (2, 12)}


def check(app: Assessment) -> Iterator[Finding]:
    if app.hooked:
        return
    accept = f"Or pass --accept {SYNC_GOES_ON.name}."
    for ref in (*app.holds.pauses, *app.holds.stops):
        live = app.view.snapshot.get(ref)
        if ref.kind == APPLICATION and argo.is_retrying(live):
            yield SYNC_GOES_ON.at(
                ref,
                "A sync has failed and is being retried, which goes on with automation off.",
                f"Fix its cause, or run `argocd app terminate-op {ref.name}`. {accept}",
            )
        elif ref.kind == APPLICATION_SET and dig(live, "spec", "strategy", "type") == "RollingSync":
            yield SYNC_GOES_ON.at(
                ref,
                "Its RollingSync syncs Applications that have automation off.",
                f"Set its spec.strategy.type to AllAtOnce for the window. {accept}",
            )
        elif ref.kind in _FIRST_KEDA_TO_PAUSE:
            first = _FIRST_KEDA_TO_PAUSE[ref.kind]
            for image in app.view.images:
                found = re.search(r"/keda:v?(\d+)\.(\d+)", image)
                if found and (int(found[1]), int(found[2])) < first:
                    yield KEDA_TOO_OLD.at(
                        ref,
                        f"KEDA runs {image}, and can pause a {ref.kind.name} only from "
                        f"{first[0]}.{first[1]} on.",
                        "Give the app hooks that scale KEDA's operator to 0 and back.",
                    )
