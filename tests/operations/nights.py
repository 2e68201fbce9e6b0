"""Apps that fail on their new volumes, and an operator who does as `Next:` says."""

import json
import re
import shlex

from tests.lab.servers import NEW_EXPORT
from tests.routes.scenarios import NAMESPACE
from tests.safety.scene import Scenario

CONFIGURED = Scenario("copy", ("--config", "config.yaml", "--nfs-path", NEW_EXPORT))
_ADVISED = re.compile(r"`migrate ([^`]+)`")


def configured(config=None, *, picky=()):
    """For `Scene(adjust=...)`. A picky app writes anywhere, and is Ready only on its old folder."""

    def adjust(scene):
        (scene.lab.workdir / "config.yaml").write_text(json.dumps(config or {}))
        for name in picky:
            inode = scene.volumes[name].folder.stat().st_ino
            test = f"[ $(stat -c %i /data) = {inode} ] || [ -e /acks/mended ]"
            probe = {"exec": {"command": ["sh", "-c", test]}, "periodSeconds": 1}
            pod = {"containers": [{"name": "writer", "readinessProbe": probe}]}
            patch = {"spec": {"template": {"spec": pod}}}
            scene.lab.api.patch("Deployment", name, patch, NAMESPACE, type="strategic")

    return {"scenario": CONFIGURED, "adjust": adjust}


def mend(scene):
    scene.lab.path(f"/var/log/acks/{NAMESPACE}/mended").touch()


def apps_in(result):
    return {app["name"].partition(".")[2]: app for app in result.json["apps"]}


def advice(scene):
    return scene.run("status", "-o", "json").json["next"]


def follow(scene, text=None, *, choice=0, expect=0):
    """Runs a command of the `Next:` line, and returns its words."""
    command = _ADVISED.findall(text or advice(scene))[choice]
    words = shlex.split(command)
    scene.run(*words, *["--yes"] * (words[0] == "verify"), expect=expect)
    return command
