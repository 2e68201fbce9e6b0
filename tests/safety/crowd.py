"""Company for a writer's Deployment, so that its cutover has every step that an app can have."""

from tests.lab import scenes, writers
from tests.lab.servers import NEW_EXPORT
from tests.routes.scenarios import FILES, NAMESPACE, Scenario
from tests.workloads.scenery import create, stateful

RENAMED_CLASS = "renamed"
CROWDED = Scenario(
    "copy", ("--nfs-path", NEW_EXPORT, "--dest-class", RENAMED_CLASS, "--accept", "bare-pod")
)


def add_crowd(lab, name):
    """A CronJob to pause, a bare pod to save, and a StatefulSet to make again, whose own claim is
    the app's second. Returns those objects and that claim's name."""
    pod = scenes.idle_pod(name)
    job = {"template": {"spec": pod | {"restartPolicy": "Never"}}}
    database, claim = f"{name}-db", f"data-{name}-db-0"
    scenes.legacy_volume(lab, NAMESPACE, claim, files=FILES)
    writing = stateful(database)
    writers.slow_down(writing["template"]["spec"])
    writing["template"]["spec"]["volumes"] += pod["volumes"]
    yearly = {"schedule": "0 0 1 1 *", "jobTemplate": {"spec": job}}
    return [
        create(lab, "batch/v1/CronJob", f"{name}-cron", yearly),
        create(lab, "v1/Pod", f"{name}-debug", pod),
        create(lab, "apps/v1/StatefulSet", database, writing),
    ], claim
