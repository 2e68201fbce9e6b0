"""Another real cluster in a lab, as the context `new`, with a kubelet and the same servers."""

import copy
import secrets
import shutil
from pathlib import Path

import yaml

from tests.lab import install
from tests.lab.api import Api
from tests.lab.host import LAB_HOME
from tests.lab.images import CTR_IMAGES, image_names

NEW_CONTEXT, NEW_NODE, ADDRESS = "new", "new", "198.18.0.1"
_STAYS = "second-cluster.version"


def add_second_cluster(lab, version=install.DEFAULT_VERSION, *, stays=False):
    """Returns the lab with that cluster's API in place of its own. A reset ends it, or for one
    that `stays` replaces it by an empty one."""
    install.install(version)
    new = copy.copy(lab)
    new.cluster_dir, new.version = lab.dir / "second-cluster", version
    new.minor, new.kubeconfig = int(version.split(".")[1]), new.cluster_dir / "kubeconfig"
    _make_credentials(lab, new)
    new.api = Api(lab.pid, new.cluster_dir / "pki", ADDRESS)
    lab.run([*CTR_IMAGES, "export", new.cluster_dir / "images.tar", *image_names(lab)])
    script = Path(__file__).parent / "node/second-cluster.sh"
    private = ["unshare", "--mount", "--propagation", "slave"]
    cluster = lab.spawn(
        [*private, "bash", script, version, new.cluster_dir], env={"LAB_HOME": LAB_HOME}
    )

    def takes_pods():
        assert cluster.running, cluster.wait()
        node = new.api.is_ready() and new.api.get("Node", NEW_NODE)
        is_ready = node and not node["spec"].get("taints") and node["status"].get("conditions")
        return is_ready and new.api.get("ServiceAccount", "default", "default")

    lab.wait("the second cluster", takes_pods, 300)
    if stays:
        (lab.dir / _STAYS).write_text(version)
    return new


def reset_second_cluster(lab):
    """Its processes have ended with all others."""
    if (lab.dir / "second-cluster").exists():
        shutil.rmtree(lab.dir / "second-cluster")
        _set_context(lab, {})
    if (lab.dir / _STAYS).exists():
        add_second_cluster(lab, (lab.dir / _STAYS).read_text(), stays=True)


def _make_credentials(lab, new):
    pki, token = new.cluster_dir / "pki", secrets.token_hex(16)
    pki.mkdir(parents=True, mode=0o700)
    lab.run(["openssl", "genrsa", "-out", pki / "sa.key", "2048"])
    lab.run(
        [
            *("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"),
            *("-nodes", "-keyout", pki / "tls.key", "-out", pki / "tls.crt", "-days", "30"),
            *("-subj", "/CN=new", "-addext", f"subjectAltName=IP:{ADDRESS}"),
        ]
    )
    (pki / "token").write_text(token)
    (pki / "tokens.csv").write_text(f"{token},admin,admin,system:masters")
    parts = {
        "cluster": {"server": f"https://{ADDRESS}:443", "certificate-authority": f"{pki}/tls.crt"},
        "user": {"token": token},
        "context": {"cluster": NEW_CONTEXT, "user": NEW_CONTEXT},
    }
    entries = {f"{part}s": [{"name": NEW_CONTEXT, part: entry}] for part, entry in parts.items()}
    own = {"apiVersion": "v1", "kind": "Config", "current-context": NEW_CONTEXT}
    new.kubeconfig.touch(0o600)
    new.kubeconfig.write_text(yaml.safe_dump(own | entries))
    _set_context(lab, entries)


def _set_context(lab, entries):
    config = yaml.safe_load(lab.kubeconfig.read_text())
    for part in ("clusters", "users", "contexts"):
        others = [entry for entry in config[part] if entry["name"] != NEW_CONTEXT]
        config[part] = others + entries.get(part, [])
    # The first cluster's daemons read this file too.
    (fresh := lab.kubeconfig.with_suffix(".new")).touch(0o600)
    fresh.write_text(yaml.safe_dump(config))
    fresh.replace(lab.kubeconfig)
