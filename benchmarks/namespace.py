"""One crowded namespace: what a cutover costs as the number of its neighbours grows.

Each size cuts over a sample of its apps, one at a time. An app's cost is the median from one
re-created claim to the next. If that stays level, the whole grows in line with the claims.
"""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import pairwise
from statistics import median

from benchmarks.measuring import MIGRATE, usage_of
from tests.lab import scenes
from tests.safety.meter import Meter

SIZES = (250, 1000)
SAMPLE = 8
SWAP = b"POST /api/v1/namespaces/shop/persistentvolumeclaims HTTP"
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


def _measure(lab, size, sample):
    only = [f"--only=shop.{name}" for name in _crowd(lab, size, sample)]
    apply = (MIGRATE, "apply", "--yes", *only)
    lab.migrate("plan", "--no-measure")
    usage_of(lab.run, *apply, "--until", "staged")
    swaps = []
    with closing(Meter(lab)) as meter:

        def note_a_swap(request):
            if request.startswith(SWAP):
                swaps.append((time.monotonic(), meter.bytes_read))

        meter.on_request = note_a_swap
        usage = usage_of(lab.run, *apply, "--parallel=1", "--kubeconfig", meter.kubeconfig)
    seconds, read = (median(b - a for a, b in pairwise(row)) for row in zip(*swaps, strict=True))
    return {
        f"an app among {size}": seconds,
        f"MB read for an app among {size}": read / 1e6,
        f"the whole run of {sample} apps among {size}": usage.seconds,
        f"MB read by the whole run among {size}": meter.bytes_read / 1e6,
    }


def measure_namespace(in_lab, sizes=SIZES, sample=SAMPLE):
    """Each size has a lab of its own: that is quicker than clearing one."""
    figures = {}
    for size in sizes:
        figures |= in_lab(_measure, FAST_CONTROLLERS, size=size, sample=sample)
    return figures
