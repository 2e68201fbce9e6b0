"""Ganesha's backing claim is checked against the data, which only preflight measures."""

import pytest

from tests.lab import scenes
from tests.lab.trees import MIB
from tests.routes.scenarios import BACKING_CLASS, backing_disk
from tests.standins.launch import start_ganesha

pytestmark = pytest.mark.exhaustive


def plan_with_room_for_one_of(lab, *claims):
    backing_disk(lab)
    scenes.legacy_install(lab, running=False)
    for claim in claims:
        scenes.legacy_volume(lab, "shop", claim, files={"big": b"x" * 3 * MIB})
    # Each claim asks for 1Gi, which must be free beside the data.
    backing = ("--backing-class", BACKING_CLASS, "--backing-size", "1028Mi")
    lab.migrate(
        "plan", "--to", "ganesha", "--mover", "job", "--accept", "ganesha-new-client", *backing
    )


def assert_refused(lab, *arguments):
    refusal = " ".join(lab.migrate("apply", "--yes", *arguments, expect=3).output.split())
    assert "ganesha-backing-small" in refusal
    assert "the data (6.0 MiB)" in refusal


def test_preflight_refuses_data_that_would_not_fit(lab):
    plan_with_room_for_one_of(lab, "one", "two")

    assert_refused(lab)

    assert lab.api.list("Deployment", "nfs-provisioner") == []


def test_what_an_earlier_apply_copied_counts_too(lab):
    start_ganesha(lab)
    plan_with_room_for_one_of(lab, "one", "two")
    lab.migrate("apply", "--yes", "--only", "shop/one", "--until", "staged")

    assert_refused(lab, "--only", "shop/two")
