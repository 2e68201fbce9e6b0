"""The one scene of `make test`: the newest kernel, NFS 4.2 and the SSH mover."""

import pytest

from tests.kernel.journey import assert_all_on, migrate_under_edits, sync_back_under_edits
from tests.kernel.scene import SCENE_TIMEOUT, Scene


@pytest.mark.timeout(SCENE_TIMEOUT)
def test_no_write_is_lost_there_and_back_and_there_again(lab):
    scene = Scene(lab)
    app = scene.add_app("web")

    migrate_under_edits(scene)
    scene.migrate("verify")
    sync_back_under_edits(scene)

    app.edit_at_stop("stop-again")
    scene.migrate("apply", "--only", app.name)
    scene.migrate("finalize", "--delete-source-data")
    assert_all_on(scene, "new")
    assert scene.server.run(["test", "-e", app.old_folder], check=False).code == 1
