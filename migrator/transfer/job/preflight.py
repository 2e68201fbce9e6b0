"""What could make a copy by Job fail, found before anything is changed."""

import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from migrator.cluster.errors import ApiError
from migrator.model.errors import InterruptError, MigrateError
from migrator.model.findings import Code, Finding
from migrator.model.folders import Folder
from migrator.model.locations import Location, PvRoot
from migrator.transfer import rsync
from migrator.transfer.acls import acl_findings, destination_acl_findings, keeps_acls
from migrator.transfer.job.runner import Runner
from migrator.transfer.job.startup import PodRefusedError
from migrator.transfer.job.task import Task
from migrator.transfer.lacks import OWNERS_DROPPED
from migrator.transfer.mover import Intent
from migrator.transfer.preflight import DESTINATION_UNUSABLE, RSYNC_UNABLE, room_findings
from migrator.transfer.probes import figures_in
from migrator.transfer.transport import Answers, Call, Transport, ask_about
from migrator.transfer.troubles import TROUBLES, UNSQUASH

POD_REFUSED = Code("mover-pod-refused", "error", "Admission refuses the Job mover's pods.")
JOB_FAILED = Code("mover-job-failed", "error", "A Job cannot mount an export or run its tools.")
ROOT_SQUASH = Code("root-squash", "error", "An export does not treat a pod's root as root.")


def check(pods: Transport, intents: Sequence[Intent], accepted: Collection[str]) -> list[Finding]:
    findings: list[Finding] = []
    dropping = {one for one in intents if not keeps_acls(one.source, one.destination, accepted)}
    seen: dict[Location, Answers] = {}
    sources = (intent.source for intent in intents if intent.is_within_reach)
    for batch in pods.batches(dict.fromkeys(sources)):
        variables = {"look_for_acls": any(intent.source in batch for intent in dropping)}
        call = Call(f"Reading {batch[0].root}", ["try_sources"], variables, threading.Event())
        if not _are_pods_refused(findings):
            with _failure_noted(batch[0].server or str(batch[0]), findings):
                seen |= ask_about(pods, call, batch)
    for intent in (intent for intent in intents if intent.source in seen):
        answers = seen[intent.source]
        findings += _source_findings(intent, answers)
        if intent in dropping:
            findings += acl_findings(intent.subject, intent.source, answers.get("acls", ""))
    for destination in dict.fromkeys(intent.destination for intent in intents):
        # A server that migrate has yet to start has only a Service's name, which no node resolves.
        if isinstance(destination, PvRoot) or destination.server.endswith(".svc"):
            continue
        if _are_pods_refused(findings):
            continue
        arriving = [intent for intent in intents if intent.destination == destination]
        variables = {"look_for_acls": not dropping.isdisjoint(arriving)}
        call = Call(f"Trying {destination}", ["try_export"], variables, writes=True)
        with _failure_noted(destination.server, findings):
            said = dict(pods.run(call, [destination]))
            measured = [_measured(intent, seen.get(intent.source, {})) for intent in arriving]
            findings += _check_tools_and_owners(destination, said, accepted)
            findings += destination_acl_findings(
                destination.server, destination, said.get("acls", "")
            )
            findings += room_findings(destination, measured, said["room"])
    return findings


def check_admission(intent: Intent, namespace: str, runner: Runner) -> Iterator[Finding]:
    """For a copy whose Job runs in its app's namespace."""
    task = Task(words=["pass"])
    if isinstance(intent.source, Folder):
        task.place(intent.source)
    try:
        runner.try_pod(task)
    except ApiError as error:
        yield POD_REFUSED.at(
            intent.subject,
            f"Its copy runs as root in namespace {namespace}, which refuses that. {error.message}",
            f"Until `migrate finalize`, allow it: `kubectl label --overwrite ns {namespace} "
            "pod-security.kubernetes.io/enforce=baseline`.",
        )


def _are_pods_refused(findings: list[Finding]) -> bool:
    return any(finding.code == POD_REFUSED.name for finding in findings)


@contextmanager
def _failure_noted(server: str, findings: list[Finding]) -> Iterator[None]:
    try:
        yield
    except InterruptError:
        raise
    except MigrateError as error:
        code = POD_REFUSED if isinstance(error, PodRefusedError) else JOB_FAILED
        findings.append(code.at(server, error.message, error.fix))


def _source_findings(intent: Intent, answers: Answers) -> Iterator[Finding]:
    trouble, denied = answers["folder"], answers.get("denied")
    if denied or trouble in ("hidden", "unreadable"):
        message = f"A pod's root cannot read all of {intent.source}."
        yield ROOT_SQUASH.at(intent.subject, message, UNSQUASH, denied)
    elif trouble:
        message = f"{intent.source} {TROUBLES[trouble][0]}."
        yield JOB_FAILED.at(intent.subject, message, "Look at it on the server.")


def _measured(intent: Intent, answers: Answers) -> Intent:
    size, files, largest, _ = figures_in(answers)
    intent = replace(intent, largest_file=largest)
    return intent if intent.bytes is not None else replace(intent, bytes=size, files=files)


def _check_tools_and_owners(
    destination: Folder, said: Answers, accepted: Collection[str]
) -> Iterator[Finding]:
    build = rsync.parse_version(said["rsync_version"])
    if lacks := build.lacks if build else ["the program itself"]:
        message = f"rsync in the mover's image lacks {', '.join(lacks)}."
        yield RSYNC_UNABLE.at(destination.server, message, "Give another --image mover=REF.")
    if "squashed" in said and OWNERS_DROPPED.name not in accepted:
        message = f"{destination} squashes root, so a copy would lose its files' owners."
        fix = f"{UNSQUASH} If one owner for all will do, plan with --accept {OWNERS_DROPPED.name}."
        yield ROOT_SQUASH.at(destination.server, message, fix)
    if "unwritable" in said:
        message = f"A pod's root cannot write to {destination}: {said['unwritable']}"
        if "Permission denied" in message:
            yield ROOT_SQUASH.at(destination.server, message, UNSQUASH)
        else:
            fix = "Make it writable, with free space."
            yield DESTINATION_UNUSABLE.at(destination.server, message, fix)
