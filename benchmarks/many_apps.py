"""Many small apps: what parallelism gains, and where the control plane sets the limit."""

from concurrent.futures import ThreadPoolExecutor

from benchmarks.audit import least_seconds_for
from benchmarks.downtime import restart
from benchmarks.measuring import MIGRATE, busy_share, seconds_of, usage_of
from tests.lab import scenes
from tests.lab.images import BUSYBOX_IMAGE

PARALLEL = 8
BINDER = "persistent-volume-binder"


def _idle_apps(lab, number):
    """Their pods only sleep: fifty writers would take both processors for themselves."""
    scenes.legacy_install(lab, running=False)
    names = [f"app{index}" for index in range(number)]
    for name in names:
        scenes.legacy_volume(lab, "shop", name, files={"data": name})
        pod = {
            "containers": [
                {
                    "name": "idle",
                    "image": BUSYBOX_IMAGE,
                    "volumeMounts": [{"name": "data", "mountPath": "/data"}],
                }
            ],
            "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": name}}],
        }
        spec = {
            "selector": {"matchLabels": {"app": name}},
            "template": {"metadata": {"labels": {"app": name}}, "spec": pod},
        }
        lab.api.create(scenes.manifest("apps/v1", "Deployment", name, "shop", spec=spec))
    for name in names:
        scenes.wait_ready(lab, "Deployment", "shop", name)
    return names


def measure_parallelism(lab, audit, apps=50):
    figures = {}
    for parallel in (1, PARALLEL):
        lab.reset()
        names = _idle_apps(lab, apps)
        lab.migrate("plan")

        def apply(parallel=parallel):
            usage = usage_of(lab.run, MIGRATE, "apply", "--yes", "--parallel", parallel)
            figures[f"--parallel {parallel}"] = usage.seconds

        with audit.counting() as requests:
            figures[f"processors busy at --parallel {parallel}"] = busy_share(apply)
        figures[f"requests of the volume binder at --parallel {parallel}"] = requests[BINDER]
    figures["the binder's rate limit"] = least_seconds_for(requests[BINDER])
    with ThreadPoolExecutor(PARALLEL) as pool:
        floor = seconds_of(lambda: list(pool.map(lambda name: restart(lab, name), names)))
    return figures | {f"plain restarts, {PARALLEL} at a time": floor}


def measure_adoption(lab, volumes=200, running=10):
    _idle_apps(lab, running)
    for index in range(volumes - running):
        scenes.legacy_volume(lab, "shop", f"spare{index}")

    def pods():
        return {pod["metadata"]["uid"] for pod in lab.api.list("Pod", "shop")}

    before = pods()
    lab.migrate("plan", "--route", "adopt")
    usage = usage_of(lab.run, MIGRATE, "apply", "--yes")
    return {f"adopt {volumes} volumes": usage.seconds, "pods restarted": len(before - pods())}
