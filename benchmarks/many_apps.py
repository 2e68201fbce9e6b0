"""Many small apps: what parallelism gains, and where the control plane sets the limit."""

from concurrent.futures import ThreadPoolExecutor

from benchmarks.audit import CONTROLLER_RATE, least_seconds_for
from benchmarks.downtime import restart
from benchmarks.measuring import MIGRATE, busy_share, seconds_of, usage_of
from tests.lab import scenes

APPS, PARALLEL = 50, 8
HALVED_RATE = CONTROLLER_RATE // 2
BINDER = "persistent-volume-binder"


def _idle_apps(lab, number):
    """Their pods only sleep: fifty writers would take both processors for themselves."""
    scenes.legacy_install(lab, running=False)
    names = [f"app{index}" for index in range(number)]
    for name in names:
        scenes.legacy_volume(lab, "shop", name, files={"data": name})
        pod = scenes.idle_pod(name)
        spec = {
            "selector": {"matchLabels": {"app": name}},
            "template": {"metadata": {"labels": {"app": name}}, "spec": pod},
        }
        lab.api.create(scenes.manifest("apps/v1", "Deployment", name, "shop", spec=spec))
    for name in names:
        scenes.wait_ready(lab, "Deployment", "shop", name)
    return names


def _apply(lab, audit, parallel, rate=CONTROLLER_RATE):
    """Its figures, each named for `parallel`."""
    lab.reset()
    _idle_apps(lab, APPS)
    lab.migrate("plan")
    flag, figures = f"--parallel {parallel}", {}

    def apply():
        figures[flag] = usage_of(lab.run, MIGRATE, "apply", "--yes", *flag.split()).seconds

    with audit.counting() as requests:
        figures[f"processors busy at {flag}"] = busy_share(apply)
    figures[f"requests of the volume binder at {flag}"] = requests[BINDER]
    return figures | {"the binder's rate limit": least_seconds_for(requests[BINDER], rate)}


def measure_parallelism(lab, audit):
    figures = _apply(lab, audit, 1) | _apply(lab, audit, PARALLEL)
    names = [found["metadata"]["name"] for found in lab.api.list("Deployment", "shop")]
    with ThreadPoolExecutor(PARALLEL) as pool:
        floor = seconds_of(lambda: list(pool.map(lambda name: restart(lab, name), names)))
    return figures | {f"plain restarts, {PARALLEL} at a time": floor}


def measure_throttled(lab, audit):
    """With slower controllers the processors have room, as they have where the cluster, the file
    server and migrate are three machines."""
    return _apply(lab, audit, PARALLEL, HALVED_RATE)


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
