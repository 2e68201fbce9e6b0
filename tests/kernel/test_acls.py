"""An NFSv4 client hides POSIX ACLs, and shows the mask as the group's bits."""

from pathlib import Path

import pytest

import migrator
from tests.kernel import judge
from tests.kernel.scene import SCENE_TIMEOUT, Scene
from tests.lab import guests
from tests.lab.servers import OLD_EXPORT

pytestmark = [pytest.mark.exhaustive, pytest.mark.timeout(SCENE_TIMEOUT)]

TREE = (
    "mkdir d; touch a d/b d/twin 'd/n\n644 \\n'; chmod 640 a d/b d/twin; ln -s a link; mkfifo fifo"
)
VERDICTS = {
    "chmod 604 a; chmod 060 d/b": "",
    "setfacl -m u:1234:rw d/b": "wider d/b",
    "setfacl -m g::r,m::rw d/twin": "wider d/twin",
    "chmod 644 a; setfacl -m u:1234:- a": "wider a",
    "setfacl -m u:1234:rwx .": "wider ./",
    "setfacl -m u:1234:rw d/n*": "wider d/n\\#012644 \\n",
    "setfacl -m $(seq -s, -f u:%g:r 100 130) d/twin": "found d/twin",
    "setfacl -dm u:1234:r d": "found d/",
}


def test_busybox_and_rsync_tell_what_dropping_an_acl_would_do(lab):
    server, [node], _ = guests.boot(lab)
    for number, edit in enumerate(VERDICTS):
        server.run(f"set -e; mkdir {OLD_EXPORT}/{number}; cd {OLD_EXPORT}/{number}; {TREE}; {edit}")
    node.run(
        f"set -e; mkdir -p /mnt/old /tmp/tools; mount -t nfs -o ro {server.address}:{OLD_EXPORT} "
        "/mnt/old; busybox --install -s /tmp/tools; ln -s /usr/bin/rsync /tmp/tools"
    )
    scripts = Path(migrator.__file__).parent / "transfer/scripts"
    probe = "".join((scripts / name).read_text() for name in ("snapshots.sh", "acls.sh"))

    def verdict(number):
        script = f"PATH=/tmp/tools; set -euf\n{probe}\ncd /mnt/old/{number}; find_acls"
        return node.run(["/tmp/tools/sh", "-c", script]).stdout.strip()

    assert {edit: verdict(number) for number, edit in enumerate(VERDICTS)} == VERDICTS


def test_jobs_keep_acls_and_times_on_one_server(lab):
    scene = Scene(lab)
    app = scene.add_app("web", pace="quiet")
    scene.server.run(["setfacl", "-m", "u:1234:rw", f"{app.old_folder}/ledger"])

    scene.plan("--mover", "job")
    scene.migrate("apply")

    assert app.has_moved
    rights = scene.server.run(["getfacl", "-n", f"{app.folder}/ledger"]).stdout.split()
    assert {"user:1234:rw-", "group::r--"} <= set(rights)
    # Reading on the server recalls the Jobs' delegations, with which a time can be lost.
    for _ in range(2):
        old, new = (judge.state_on(scene.server, each) for each in (app.old_folder, app.folder))
    assert [name for name in old if old[name]["mtime_ns"] != new[name]["mtime_ns"]] == []


def test_jobs_that_drop_acls_widen_nothing_there_or_back(lab):
    scene = Scene(lab)
    app = scene.add_app("web", pace="quiet")

    def refusal(*command, expect):
        return " ".join(scene.migrate(*command, expect=expect).output.split())

    scene.server.run(["setfacl", "-m", "u:1234:rw", f"{app.old_folder}/ledger"])
    scene.plan("--mover", "job", "--accept", "nfs4-acls")
    assert "as on ledger. A copy would drop them, and so grant more" in refusal("apply", expect=3)

    scene.server.run(["setfacl", "-m", "u:1234:r", f"{app.old_folder}/ledger"])
    scene.migrate("apply")
    assert app.has_moved

    scene.server.run(["setfacl", "-m", "u:1234:rw", f"{app.folder}/checkpoint"])
    assert "as on checkpoint" in refusal("rollback", "--all", "--sync-back", expect=1)
    assert app.has_moved
    assert scene.server.run(["stat", "-c", "%a", f"{app.old_folder}/checkpoint"]).stdout == "644\n"
