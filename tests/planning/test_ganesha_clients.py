"""Linux 6.19 and later get I/O errors from Ganesha, unless they mount it with an older protocol."""

import pytest

TO_GANESHA = (
    "--to",
    "ganesha",
    "--mover",
    "job",
    "--backing-class",
    "disk",
    "--backing-size",
    "1Ti",
)


@pytest.mark.parametrize(
    ("kernel", "options", "errors"),
    [
        ("6.18.3-arch1", (), set()),
        ("6.19.0", (), {"ganesha-new-client"}),
        ("7.0.0-14-generic", ("--mount-option", "vers=4.1"), {"ganesha-new-client"}),
        ("7.0.0-14-generic", ("--mount-option", "nfsvers=4.0"), set()),
    ],
)
def test_a_new_kernel_blocks_until_the_protocol_is_pinned(cluster, kernel, options, errors):
    cluster.install(parameters={"archiveOnDelete": "false"})
    cluster.volume("data")
    cluster.storage_class("disk", "example.com/disk")
    cluster.add("v1/Node", "one", None, spec={}, status={"nodeInfo": {"kernelVersion": kernel}})

    assert cluster.plan(*TO_GANESHA, *options).errors == errors
