"""The real Helm, with a stand-in chart."""

import gzip
import json
import os
from base64 import b64decode, b64encode

import pytest

from migrator.cluster.client import Cluster
from migrator.migration.prepare.helm import install_release, require_helm
from migrator.model.errors import BlockedError, MigrateError
from migrator.model.folders import Folder
from migrator.model.options import Options
from migrator.model.waiting import Waiter
from migrator.provisioners.catalog import DESTINATIONS
from tests.lab.namespaces import within
from tests.routes.scenarios import CHART

AWKWARD_EXPORT = "/srv/nfs/new: {a} #b"


@pytest.fixture(params=[3, 4])
def install(request, lab, monkeypatch):
    monkeypatch.setenv("PATH", f"{lab.helm(request.param).parent}:{os.environ['PATH']}")
    for name, value in {"HOME": str(lab.home), "no_proxy": "*", "NO_PROXY": "*"}.items():
        monkeypatch.setenv(name, value)
    subdir, options = DESTINATIONS["subdir"], Options(install="helm")
    instance = subdir.install(Folder.at("127.0.0.1", AWKWARD_EXPORT), [], options)
    release = subdir.helm_release(instance, options, None)

    def run(chart):
        cluster = Cluster(str(lab.kubeconfig))
        install_release(release, str(chart), cluster, Waiter(90))

    return lambda chart=CHART: within(lab.pid, "net", lambda: run(chart))


def test_an_install_that_died_half_way_can_be_repeated(lab, install):
    install()
    [record] = lab.api.list("Secret", labels="owner=helm")
    _mark_pending(lab, record)
    install()
    [record] = lab.api.list("Secret", labels="owner=helm")
    assert record["metadata"]["labels"]["status"] == "deployed"
    [deployment] = lab.api.list("Deployment")
    assert deployment["spec"]["template"]["spec"]["volumes"][0]["nfs"]["path"] == AWKWARD_EXPORT
    with pytest.raises(MigrateError, match="not found"):
        install("/absent/chart")


def test_a_missing_helm_blocks(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(BlockedError, match="not on the PATH"):
        require_helm()


def _mark_pending(lab, record):
    """Rewrites the release's record as a killed `helm` leaves it."""
    packed = b64decode(b64decode(record["data"]["release"]))
    release = json.loads(gzip.decompress(packed))
    release["info"]["status"] = "pending-install"
    data = b64encode(b64encode(gzip.compress(json.dumps(release).encode()))).decode()
    patch = {"metadata": {"labels": {"status": "pending-install"}}, "data": {"release": data}}
    lab.api.patch("Secret", record["metadata"]["name"], patch, record["metadata"]["namespace"])
