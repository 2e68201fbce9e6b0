"""Air-gap options and refused combinations, through the CLI."""

import pytest


@pytest.mark.parametrize(
    ("arguments", "repositories"),
    [
        (("--nfs-server", "nas", "--nfs-path", "/srv"), {"nfs-subdir-external-provisioner"}),
        (
            ("--to", "csi", "--nfs-server", "nas", "--nfs-path", "/srv"),
            {"nfsplugin", "csi-provisioner", "csi-resizer", "csi-node-driver-registrar"}
            | {"livenessprobe"},
        ),
        (
            ("--to", "ganesha", "--backing-class", "disk", "--backing-size", "1Gi"),
            {"nfs-provisioner"},
        ),
    ],
)
@pytest.mark.in_memory_too
def test_every_image_comes_from_the_mirror(lab, arguments, repositories):
    overrides = ("--registry", "mirror:5000/k8s", "--image", "mover=own/rsync:1", "--mover", "job")
    images = set(lab.migrate("manifests", "--images", *arguments, *overrides).stdout.split())
    expected = {f"mirror:5000/k8s/sig-storage/{name}" for name in repositories} | {"own/rsync"}
    assert {image.rpartition(":")[0] for image in images} == expected


@pytest.mark.in_memory_too
def test_plan_refuses_a_combination_with_the_nearest_that_works(lab):
    refusal = lab.migrate("plan", "--to", "csi", "--route", "adopt", expect=2)
    assert "--route repoint" in " ".join(refusal.stderr.split())
    assert not (lab.workdir / "plans").exists()
