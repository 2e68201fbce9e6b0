"""What could make a copy by Job fail, found before anything is changed."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace

from migrator.cluster.errors import ApiError
from migrator.model.errors import InterruptError, MigrateError
from migrator.model.findings import Code, Finding
from migrator.model.folders import Folder
from migrator.transfer import rsync
from migrator.transfer.acls import acl_findings, destination_acl_findings, keeps_acls
from migrator.transfer.job import answers
from migrator.transfer.job.runner import Runner
from migrator.transfer.job.startup import PodRefusedError
from migrator.transfer.job.task import Answer, Task, batches
from migrator.transfer.lacks import OWNERS_DROPPED
from migrator.transfer.mover import Intent
from migrator.transfer.preflight import (
    DESTINATION_UNUSABLE,
    RSYNC_UNABLE,
    room_findings,
    unknown_room,
)
from migrator.transfer.script import as_text

POD_REFUSED = Code("mover-pod-refused", "error", "Admission refuses the Job mover's pods.")
JOB_FAILED = Code("mover-job-failed", "error", "A Job cannot mount an export or run its tools.")
ROOT_SQUASH = Code("root-squash", "error", "An export does not treat a pod's root as root.")

_UNSQUASH = (
    "Export it with no_root_squash for the nodes while you migrate (Synology: Squash `No mapping`; "
    "EFS: ClientRootAccess), or use --mover ssh."
)

Ask = Callable[[Task], Answer]


def check(intents: Sequence[Intent], ask: Ask, accepted: Collection[str]) -> list[Finding]:
    findings: list[Finding] = []
    dropping = {one for one in intents if not keeps_acls(one.source, one.destination, accepted)}
    measured = {intent: intent for intent in intents}
    for batch in batches(intents, lambda intent: intent.source.root):
        variables = as_text({"look_for_acls": not dropping.isdisjoint(batch)})
        task = Task(
            "check-sources", f"Reading {batch[0].source.root}", environment=variables, walks=True
        )
        for intent in batch:
            task.add_folder(intent.source)
        if answer := _attempt(task, batch[0].source.server, ask, findings):
            for intent, line in zip(batch, answer.all("source"), strict=True):
                measured[intent] = _read_source(intent, line, findings)
            for intent, said in zip(batch, answer.all("acls"), strict=True):
                findings += acl_findings(intent.subject, intent.source, said * (intent in dropping))
    for destination in dict.fromkeys(intent.destination for intent in intents):
        # A server that migrate has yet to start has only a Service's name, which no node resolves.
        if destination.server.endswith(".svc") or not destination.is_on_nfs:
            continue
        variables = as_text({"look_for_acls": any(i.destination == destination for i in dropping)})
        task = Task("check-destination", f"Trying {destination}", environment=variables)
        task.add_folder(destination, writable=True)
        if answer := _attempt(task, destination.server, ask, findings):
            arriving = [measured[i] for i in intents if i.destination == destination]
            findings += _check_tools_and_owners(destination, answer, accepted)
            inherited = answer.last("acls") or ""
            findings += destination_acl_findings(destination.server, destination, inherited)
            findings += _check_room(destination, answer, arriving)
    return list(dict.fromkeys(findings))


def check_admission(intent: Intent, runner: Runner) -> Iterator[Finding]:
    """For a copy whose Job runs in its app's namespace."""
    task = Task("sync", "")
    task.add_folder(intent.source)
    try:
        runner.try_pod(task)
    except ApiError as error:
        namespace = intent.destination.namespace_and_pv[0]
        yield POD_REFUSED.at(
            intent.subject,
            f"Its copy runs as root in namespace {namespace}, which refuses that. {error.message}",
            f"Until `migrate finalize`, allow it: `kubectl label --overwrite ns {namespace} "
            "pod-security.kubernetes.io/enforce=baseline`.",
        )


def _attempt(task: Task, server: str, ask: Ask, findings: list[Finding]) -> Answer | None:
    if any(finding.code == POD_REFUSED.name for finding in findings):
        return None
    try:
        return ask(task)
    except InterruptError:
        raise
    except MigrateError as error:
        code = POD_REFUSED if isinstance(error, PodRefusedError) else JOB_FAILED
        findings.append(code.at(server, error.message, error.fix))
        return None


def _read_source(intent: Intent, line: str, findings: list[Finding]) -> Intent:
    state, _, detail = line.partition(" ")
    if state == "readable":
        size, files, largest = map(answers.number, detail.split())
        intent = replace(intent, largest_file=largest)
        return intent if intent.bytes is not None else replace(intent, bytes=size, files=files)
    if state in ("denied", "unreadable"):
        message = f"A pod's root cannot read all of {intent.source}."
        findings.append(ROOT_SQUASH.at(intent.subject, message, _UNSQUASH, detail or None))
    else:
        message = f"{intent.source} {answers.PROBLEMS[state]}."
        findings.append(JOB_FAILED.at(intent.subject, message, "Look at it on the server."))
    return intent


def _check_tools_and_owners(
    destination: Folder, answer: Answer, accepted: Collection[str]
) -> Iterator[Finding]:
    build = rsync.parse_version("\n".join(answer.all("rsync")))
    if lacks := build.lacks if build else ["the program itself"]:
        message = f"rsync in the mover's image lacks {', '.join(lacks)}."
        yield RSYNC_UNABLE.at(destination.server, message, "Give another --image mover=REF.")
    owners, _, detail = (answer.last("owners") or "").partition(" ")
    if owners == "lost" and OWNERS_DROPPED.name not in accepted:
        message = f"{destination} squashes root, so a copy would lose its files' owners."
        fix = f"{_UNSQUASH} If one owner for all will do, plan with --accept {OWNERS_DROPPED.name}."
        yield ROOT_SQUASH.at(destination.server, message, fix)
    elif owners not in ("kept", "lost"):
        message = f"A pod's root cannot write to {destination}: {detail}"
        if "Permission denied" in detail:
            yield ROOT_SQUASH.at(destination.server, message, _UNSQUASH)
        else:
            yield DESTINATION_UNUSABLE.at(
                destination.server, message, "Make it writable, with free space."
            )


def _check_room(destination: Folder, answer: Answer, intents: list[Intent]) -> Iterator[Finding]:
    size, blocks, block_size, free_inodes, inodes = map(int, (answer.last("room") or "").split())
    if not size:
        return iter([unknown_room("The free space", destination)])
    # File systems that make inodes on demand report none at all.
    return room_findings(destination, intents, blocks * block_size, free_inodes if inodes else None)
