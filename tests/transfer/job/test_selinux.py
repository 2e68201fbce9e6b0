"""A mover beside a running app must not take the disk's label from it."""

import pytest

from migrator.transfer.job.volumes import selinux_beside

POD_LEVEL, OWN_LEVEL = {"level": "s0:c1,c2"}, {"level": "s0:c3,c4"}


def pod(on_pod=None, on_user=None):
    sidecar = {"name": "proxy", "securityContext": {"seLinuxOptions": {"level": "s0:c9"}}}
    user = {"volumeMounts": [{"name": "disk"}], "securityContext": {"seLinuxOptions": on_user}}
    volumes = [{"name": "disk", "persistentVolumeClaim": {"claimName": "data"}}]
    context = {"seLinuxOptions": on_pod}
    return {"spec": {"volumes": volumes, "containers": [sidecar, user], "securityContext": context}}


@pytest.mark.parametrize(
    ("app", "options"),
    [
        (pod(POD_LEVEL), POD_LEVEL),
        (pod(POD_LEVEL, OWN_LEVEL), OWN_LEVEL),
        (pod(), {"level": "s0:c0.c1023"}),
    ],
)
def test_it_takes_the_label_of_the_container_that_mounts_the_claim(app, options):
    assert selinux_beside(app, "data")["seLinuxOptions"] == options
