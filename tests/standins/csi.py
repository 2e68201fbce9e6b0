"""A STAND-IN for csi-driver-nfs v4.13.4 and v4.1.0 with their sidecars, hazards included."""

import os
import re
import shutil
import stat
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from tests.standins import grpc_server
from tests.standins.provisioning import api_of, run_forever
from tests.standins.serving import Container, Refusal, serve

DRIVER = "nfs.csi.k8s.io"
METADATA = {
    "csi.storage.k8s.io/pvc/namespace": "${pvc.metadata.namespace}",
    "csi.storage.k8s.io/pvc/name": "${pvc.metadata.name}",
    "csi.storage.k8s.io/pv/name": "${pv.metadata.name}",
}
registered = set()


def is_old(plugin):
    return plugin.spec["image"].endswith(":v4.1.0")


def flag_of(plugin):
    return int(plugin.flag("mount-permissions", "0777" if is_old(plugin) else "0"), 8)


def mode_for(plugin, settings):
    given = settings.get("mountpermissions")
    return int(given, 8) if given else flag_of(plugin)


def chmod_what_was_mounted(plugin, settings, target):
    """In v4.1.0 the parameter can change the mode, but only the flag turns the chmod on."""
    mode = mode_for(plugin, settings)
    is_on = mode and (flag_of(plugin) or not is_old(plugin))
    if is_on and stat.S_IMODE(target.stat().st_mode) != mode:
        target.chmod(mode)


def umask_of(plugin):
    # The node plugin sees the mounts of every pod, but has a termination log of its own.
    own_log = re.compile(rf"{plugin.pod['metadata']['uid']}/containers/\S+ /dev/termination-log")
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            is_a_plugin = b"--endpoint=" in (process / "cmdline").read_bytes()
            if is_a_plugin and own_log.search((process / "mountinfo").read_text()):
                return int(re.search(r"Umask:\s*(\d+)", (process / "status").read_text())[1], 8)
    raise Refusal("the driver is not running")


def lowered(settings):
    return {key.lower(): value for key, value in settings.items()}


def mount(source, target, options, error):
    flags = ["-o", ",".join(options)] if options else []
    done = subprocess.run(["mount", "-t", "nfs", *flags, source, target], capture_output=True)
    if done.returncode:
        raise error(done.stderr.decode())


@contextmanager
def mounted(plugin, server, share, settings):
    """The controller mounts the export's root with the code that mounts a volume on a node."""
    root = Path(tempfile.mkdtemp(dir="/run"))
    mount(f"{server}:/{share.strip('/')}", root, [], Refusal)
    try:
        chmod_what_was_mounted(plugin, settings, root)
        yield root
    finally:
        subprocess.run(["umount", root], check=True)
        root.rmdir()


def create_volume(plugin, sidecar, claim, parameters, pv_name):
    parameters = {k: v for k, v in parameters.items() if not k.startswith("csi.storage.k8s.io/")}
    settings = lowered(parameters)
    known = {"server", "share", "subdir", "mountpermissions"}
    if unknown := set(settings) - known - (set() if is_old(plugin) else {"ondelete"}):
        raise Refusal(f"invalid parameter {min(unknown)!r} in storage class")
    folder = settings.get("subdir") or pv_name
    if sidecar.flag("extra-create-metadata") == "true":
        names = (claim["metadata"]["namespace"], claim["metadata"]["name"], pv_name)
        for (key, token), name in zip(METADATA.items(), names, strict=True):
            parameters[key], folder = name, folder.replace(token, name)
    with mounted(plugin, settings["server"], settings["share"], settings) as root:
        os.umask(umask_of(plugin))
        (root / folder.strip("/")).mkdir(parents=not is_old(plugin), exist_ok=True)
        if (mode := mode_for(plugin, settings)) or is_old(plugin):
            (root / folder.strip("/")).chmod(mode)
    handle = [text.strip("/") for text in (settings["server"], settings["share"], folder)]
    handle.append(pv_name if settings.get("subdir") else "")
    if not is_old(plugin):
        on_delete = settings.get("ondelete", "")
        handle.append(on_delete if on_delete in ("retain", "archive") else "")
    parameters[next((key for key in parameters if key.lower() == "subdir"), "subdir")] = folder
    source = {"driver": DRIVER, "volumeHandle": "#".join(handle), "volumeAttributes": parameters}
    return {}, {"csi": source}


def delete_volume(plugin, pv):
    """Only the handle counts. With an empty third field, the whole share goes."""
    fields = pv["spec"]["csi"]["volumeHandle"].split("#")
    if len(fields) < 3:
        return
    server, share, folder, _, on_delete = [*fields, "", ""][:5]
    if is_old(plugin):
        on_delete = ""
    if on_delete == "retain":
        return
    with mounted(plugin, server, share, {}) as root:
        if on_delete == "archive":
            (root / f"archived-{folder}").parent.mkdir(parents=True, exist_ok=True)
            (root / folder).rename(root / f"archived-{folder}")
            return
        shutil.rmtree(root / folder, ignore_errors=True)
        with suppress(OSError):
            for parent in [] if is_old(plugin) else Path(folder).parents[:-1]:
                (root / parent).rmdir()


def publish(plugin, request):
    target = Path(request[4][0].decode())
    settings = lowered(grpc_server.decode_map(request[8]))
    access = grpc_server.decode(grpc_server.decode(request[5][0])[2][0])
    options = [flag.decode() for flag in access[2]] + (["ro"] if any(request[6]) else [])
    target.mkdir(exist_ok=True)
    if not is_mounted(target):
        source = f"{settings['server']}:{settings['share']}/{settings.get('subdir', '')}"
        mount(source, target, options, grpc_server.CallFailed)
        chmod_what_was_mounted(plugin, settings, target)


def unpublish(request):
    target = Path(request[2][0].decode())
    if is_mounted(target):
        subprocess.run(["umount", target], check=True)
    with suppress(FileNotFoundError):
        target.rmdir()


def is_mounted(path):
    return f" {path}" in Path("/proc/self/mounts").read_text(errors="replace")


def register(plugin, registrar):
    """The kubelet finds the driver only if the pod's host paths and the registrar's flag agree."""
    socket = plugin.flag("endpoint").removeprefix("unix:///csi/")
    node = {
        "NodeGetInfo": lambda _: grpc_server.encode(plugin.pod["spec"]["nodeName"]),
        "NodeGetCapabilities": lambda _: None,
        "NodePublishVolume": partial(publish, plugin),
        "NodeUnpublishVolume": unpublish,
    }
    grpc_server.listen(Path(plugin.volume_at("/csi")["hostPath"]["path"], socket), node)
    endpoint = registrar.flag("kubelet-registration-path")
    registration = {
        "GetInfo": lambda _: grpc_server.encode("CSIPlugin", DRIVER, endpoint, "1.0.0"),
        "NotifyRegistrationStatus": lambda _: None,
    }
    folder = registrar.volume_at("/registration")["hostPath"]["path"]
    grpc_server.listen(Path(folder, f"{DRIVER}-reg.sock"), registration)


def step(pods):
    for plugin in Container.all(pods, "nfsplugin"):
        for registrar in Container.all([plugin.pod], "csi-node-driver-registrar"):
            if plugin.pod["metadata"]["uid"] not in registered:
                register(plugin, registrar)
                registered.add(plugin.pod["metadata"]["uid"])
        for sidecar in Container.all([plugin.pod], "csi-provisioner"):
            create = partial(create_volume, plugin, sidecar)
            serve(api_of(plugin), DRIVER, create, partial(delete_volume, plugin))


if __name__ == "__main__":
    run_forever(step)
