"""`status -o prometheus`."""

from typing import get_args

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from migrator.operations.status import Status
from migrator.state.records import AppState

_STATES = (*get_args(AppState), "half-moved")
_OF_AN_APP = {
    "down": "1 if it is stopped and not yet Ready again, or has no Ready pod.",
    "has_error": "1 if its last move failed, even if it was then rolled back.",
    "blocked": "1 if a finding keeps it from moving.",
    "old_app_runs": "1 if it runs on its old side again, beside its twin.",
    "downtime_seconds": "For how long migrate has had it down.",
    "estimated_downtime_seconds": "The estimate for its cutover.",
    "ready_pods": "Its pods that are Ready.",
    "wanted_pods": "The pods that it should have.",
}
_OF_A_COPY = {
    "bytes": "What a running copy has sent.",
    "total_bytes": "What a running first copy has to send.",
    "bytes_per_second": "Its rate so far.",
    "seconds_left": "The time that it still needs at that rate.",
}


def as_metrics(status: Status) -> str:
    registry = CollectorRegistry()

    def gauge(name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(f"nfs_migrator_{name}", meaning, ("plan", *labels), registry=registry)

    gauge("status_timestamp_seconds", "When this was read.").labels(
        status.plan
    ).set_to_current_time()
    gauge("pods_read", "1 if the pods could be read.").labels(status.plan).set(status.is_live)
    gauge("lock_held", "1 while a command runs.").labels(status.plan).set(bool(status.lock_holder))
    states = gauge("app_state", "1 for the state that it is in.", "app", "wave", "state")
    of_apps = {key: gauge(f"app_{key}", text, "app", "wave") for key, text in _OF_AN_APP.items()}
    of_copies = {key: gauge(f"copy_{key}", text, "app", "pvc") for key, text in _OF_A_COPY.items()}
    for app in status.apps:
        labels = (status.plan, app.name, app.wave or "")
        for state in _STATES:
            states.labels(*labels, state).set(state == app.state)
        _set(of_apps, app, labels)
        for copy in app.copies:
            _set(of_copies, copy, (status.plan, app.name, copy.claim))
    return generate_latest(registry).decode()


def _set(gauges: dict[str, Gauge], subject: object, labels: tuple[str, ...]) -> None:
    """What is not known has no sample."""
    for key, gauge in gauges.items():
        if (value := getattr(subject, key)) is not None:
            gauge.labels(*labels).set(value)
