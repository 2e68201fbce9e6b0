"""One crowded namespace: what a cutover costs as the number of its neighbours grows.

Each size cuts over a sample of its apps, in two runs of different length. Their difference is the
cost of an app, without what a run costs once. If that stays level, the whole grows in line.
"""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from benchmarks.measuring import MIGRATE, usage_of
from tests.lab import scenes
from tests.safety.meter import Meter

SIZES = (250, 1000)
FEW, MANY = 4, 20
FAST_CONTROLLERS = "--kube-api-qps=1000 --kube-api-burst=1000"
"""At the default rate, binding the claims would take longer than all the rest."""


def _crowd(lab, size, running):
    """One node cannot run them all, so the pods beyond the first few wait for no scheduler."""
    scenes.legacy_install(lab, running=False)
    scenes.ensure_namespace(lab, "shop")
    names = [f"app{index:04}" for index in range(size)]

    def add(name):
        scenes.legacy_volume(lab, "shop", name, files={"data": name})
        pod = scenes.idle_pod(name) | ({} if name in names[:running] else {"schedulerName": "none"})
        template = {"metadata": {"labels": {"app": name}}, "spec": pod}
        spec = {"selector": {"matchLabels": {"app": name}}, "template": template}
        lab.api.create(scenes.manifest("apps/v1", "Deployment", name, "shop", spec=spec))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(add, names))
    for name in names[:running]:
        scenes.wait_ready(lab, "Deployment", "shop", name)
    last = f"app={names[-1]}"
    lab.wait("the last pod", lambda: lab.api.list("Pod", "shop", labels=last), 300)
    return names[:running]


def _apply(lab, meter, names, *arguments):
    """Its seconds, and the megabytes that it read from the API server."""
    before = meter.bytes_read
    only = [f"--only=shop.{name}" for name in names]
    access = ("--kubeconfig", meter.kubeconfig)
    usage = usage_of(lab.run, MIGRATE, "apply", "--yes", *access, *only, *arguments)
    return usage.seconds, (meter.bytes_read - before) / 1e6


def _measure(lab, size, few, many):
    names = _crowd(lab, size, few + many)
    lab.migrate("plan", "--no-measure")
    with closing(Meter(lab)) as meter:
        _apply(lab, meter, names, "--until", "staged")
        short, long = _apply(lab, meter, names[:few]), _apply(lab, meter, names[few:])
    seconds, megabytes = ((b - a) / (many - few) for a, b in zip(short, long, strict=True))
    return {
        f"an app among {size}": seconds,
        f"MB read for an app among {size}": megabytes,
        f"a run of {few} apps among {size}": short[0],
        f"MB read by a run of {few} apps among {size}": short[1],
    }


def measure_namespace(in_lab, sizes=SIZES, few=FEW, many=MANY):
    """Each size has a lab of its own: that is quicker than clearing one."""
    figures = {}
    for size in sizes:
        figures |= in_lab(_measure, FAST_CONTROLLERS, size=size, few=few, many=many)
    return figures
