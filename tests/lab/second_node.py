"""A second kubelet and container runtime beside the lab's own. The next reset ends them."""

from pathlib import Path

from tests.lab.host import LAB_HOME
from tests.lab.images import BUSYBOX_IMAGE, CTR_IMAGES
from tests.lab.standins.toolbox import MOVER_IMAGE

SECOND_NODE = "second"


def add_second_node(lab):
    """It lacks the images of the NFS provisioners, so start their Deployments first."""
    images = lab.workdir / "second-node.tar"
    lab.run([*CTR_IMAGES, "export", images, BUSYBOX_IMAGE, MOVER_IMAGE])
    script = Path(__file__).parent / "node/second-node.sh"
    private = ["unshare", "--mount", "--propagation", "slave"]
    node = lab.spawn([*private, "bash", script, images], env={"LAB_HOME": LAB_HOME})

    def takes_pods():
        assert node.running, node.wait()
        found = lab.api.get("Node", SECOND_NODE)
        return found and not found["spec"].get("taints") and found["status"].get("conditions")

    lab.wait("the second node", takes_pods)
