"""A STAND-IN for a node-local provisioner, such as local-path or TopoLVM.

Each volume is a `local` PV on the node that the scheduler chose, with a fresh lost+found.
"""

import shutil
from pathlib import Path

from tests.standins.provisioning import ADMIN, Refusal, run_forever, serve

NAME = "example.com/node-local"


def provision(claim, _parameters, pv_name):
    if claim["spec"]["accessModes"] != ["ReadWriteOnce"]:
        raise Refusal("only ReadWriteOnce is supported")
    node = claim["metadata"]["annotations"]["volume.kubernetes.io/selected-node"]
    folder = Path("/srv/local", node, pv_name)
    (folder / "lost+found").mkdir(mode=0o700, parents=True, exist_ok=True)
    here = {"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}
    affinity = {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}}
    return {}, {"local": {"path": str(folder)}, "nodeAffinity": affinity}


def delete(pv):
    shutil.rmtree(pv["spec"]["local"]["path"], ignore_errors=True)


if __name__ == "__main__":
    run_forever(lambda _pods: serve(ADMIN, NAME, provision, delete))
