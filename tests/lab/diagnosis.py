"""What a failed test leaves to be read, since the lab is reset or gone by then."""

LAST_EVENTS = 5
LAST_LOG_LINES = 2


def describe(lab):
    """Each pod that is not Ready and each claim that is not Bound, with what was said of it."""
    stuck = [(pod, _pod_state(pod)) for pod in lab.api.list("Pod") if not _is_settled(pod)]
    stuck += [
        (claim, claim["status"]["phase"])
        for claim in lab.api.list("PersistentVolumeClaim")
        if claim["status"]["phase"] != "Bound"
    ]
    events = lab.api.list("Event")
    logs = {
        name: (lab.dir / f"log/{name}.log").read_text(errors="replace").splitlines()
        for name in ("controllers", "scheduler", "kubelet")
    }
    lines = []
    for found, state in stuck:
        meta = found["metadata"]
        name = f"{meta['namespace']}/{meta['name']}"
        lines.append(f"{name}: {state}")
        own = [event for event in events if event["involvedObject"].get("uid") == meta["uid"]]
        lines += [f"  {event['reason']}: {event.get('message')}" for event in own[-LAST_EVENTS:]]
        for daemon, log in logs.items():
            mentions = [line for line in log if line.startswith("E") and f'"{name}"' in line]
            lines += [f"  {daemon}: {line[:400]}" for line in mentions[-LAST_LOG_LINES:]]
    return "\n".join(lines)


def _is_settled(pod):
    conditions = {c["type"]: c["status"] for c in pod["status"].get("conditions", [])}
    return conditions.get("Ready") == "True" or pod["status"]["phase"] == "Succeeded"


def _pod_state(pod):
    states = [container["state"] for container in pod["status"].get("containerStatuses", [])]
    return f"pod {pod['status']['phase']} on {pod['spec'].get('nodeName', 'no node')} {states}"
