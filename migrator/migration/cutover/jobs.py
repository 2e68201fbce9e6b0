"""Keeps a Job from counting the pods that a cutover stops."""

from contextlib import suppress

from migrator.cluster.errors import ApiError
from migrator.migration.context import AppMove
from migrator.model.kinds import JOB
from migrator.model.objects import Ref, dig, uid_of
from migrator.model.snapshot import minor_version
from migrator.planning.assessment import Assessment
from migrator.workloads.consumers import controlling_owner
from migrator.workloads.pods import is_finished
from migrator.workloads.recipes import FIRST_MINOR_THAT_TRACKS_JOB_PODS


def disown_pods(move: AppMove, assessment: Assessment, stopped: Ref) -> None:
    """An older Job controller takes a pod that exits 0 when told to stop for finished work, and
    completes the Job. It counts only pods that its selector matches."""
    minor = minor_version(move.cluster.identity.version) or FIRST_MINOR_THAT_TRACKS_JOB_PODS
    if stopped.kind != JOB or minor >= FIRST_MINOR_THAT_TRACKS_JOB_PODS:
        return
    selector = dig(assessment.view.snapshot.get(stopped), "spec", "selector", "matchLabels")
    unmatched = {"metadata": {"labels": dict.fromkeys(selector or {})}}
    for pod in assessment.pods:
        if controlling_owner(pod) == stopped and not is_finished(pod):
            # In this order, so that a crash leaves no running pod without an owner.
            move.cluster.delete(Ref.of(pod), uid_of(pod))
            with suppress(ApiError):  # It may be gone already.
                move.cluster.patch(Ref.of(pod), unmatched, uid=uid_of(pod))
