"""A STAND-IN for a node-local provisioner, such as local-path or TopoLVM.

Each volume is a `local` PV on the node that the scheduler chose, with a fresh lost+found.
"""

import shutil
from functools import partial
from pathlib import Path

from tests.standins.serving import Refusal, serve

NAME = "example.com/node-local"


def provision(on_disk, claim, _parameters, pv_name):
    if claim["spec"]["accessModes"] not in (["ReadWriteOnce"], ["ReadWriteOncePod"]):
        raise Refusal("only one node can mount a volume")
    node = claim["metadata"]["annotations"]["volume.kubernetes.io/selected-node"]
    folder = f"/srv/local/{node}/{pv_name}"
    (on_disk(folder) / "lost+found").mkdir(mode=0o700, parents=True, exist_ok=True)
    here = {"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}
    affinity = {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}}
    return {}, {"local": {"path": folder}, "nodeAffinity": affinity}


def delete(on_disk, pv):
    shutil.rmtree(on_disk(pv["spec"]["local"]["path"]), ignore_errors=True)


if __name__ == "__main__":
    from tests.standins.provisioning import ADMIN, run_forever

    run_forever(lambda _pods: serve(ADMIN, NAME, partial(provision, Path), partial(delete, Path)))
