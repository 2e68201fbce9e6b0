"""The newest kernel, NFS 4.2 and the SSH mover. The first scene is the one of `make test`."""

import pytest

from tests.kernel.journey import assert_all_on, migrate_under_edits, sync_back_under_edits
from tests.kernel.scene import SCENE_TIMEOUT, Scene

pytestmark = pytest.mark.timeout(SCENE_TIMEOUT)


def test_no_write_is_lost_there_and_back(lab):
    scene = Scene(lab)
    scene.add_app("web")

    migrate_under_edits(scene)
    scene.migrate("verify")
    sync_back_under_edits(scene)
    scene.migrate("finalize")

    assert_all_on(scene, "old")


@pytest.mark.exhaustive
def test_a_second_move_loses_no_write_and_its_source_can_be_deleted(lab):
    scene = Scene(lab)
    app = scene.add_app("web")
    migrate_under_edits(scene)
    sync_back_under_edits(scene)

    app.edit_at_stop("stop-again")
    scene.migrate("apply", "--only", app.name)
    scene.migrate("finalize", "--delete-source-data")

    assert_all_on(scene, "new")
    assert scene.server.run(["test", "-e", app.old_folder], check=False).code == 1
