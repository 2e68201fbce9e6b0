"""What a guest boots from: the initramfs, and a disk with its settings and credentials."""

import shlex
import shutil
import tempfile
from pathlib import Path

import yaml

from tests.lab import debian, images, kernels
from tests.lab.host import LAB_HOME

SCRIPTS = Path(__file__).parent
API_SERVER = "https://192.0.2.1:443"


def make_initramfs(lab, linux, target):
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        root = Path(folder)
        _add_program(lab.path("/usr/bin/busybox"), root / "bin/busybox")
        _add_program(SCRIPTS / "guest/init.sh", root / "init")
        shutil.copytree(linux / "boot-modules", root / "modules")
        lab.run(["sh", "-c", 'find . | busybox cpio -o -H newc >"$0"', target], cwd=root)


def make_disk(guest):
    """Returns the public host key."""
    lab, root = guest.lab, guest.dir / "root"
    own = root / "guest"
    debian.merge_usr(root)
    (root / "lib64").symlink_to("usr/lib64")
    (root / "dev").mkdir()
    _add_program(SCRIPTS / "guest/boot.sh", own / "boot.sh")
    (own / "settings").write_text(_settings(guest))
    lab.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", own / "host_key"])
    host_key = (own / "host_key.pub").read_text().strip()
    if guest.role == "node":
        _add_node_files(lab, own)
    mke2fs = [kernels.PROGRAMS / "sbin/mke2fs", "-q", "-t", "ext4", "-E", "lazy_journal_init"]
    env = kernels.programs_environment() | {"MKE2FS_CONFIG": kernels.PROGRAMS / "etc/mke2fs.conf"}
    lab.run([*mke2fs, "-d", root, guest.dir / "disk", "16G"], env=env)
    shutil.rmtree(root)
    return host_key


def _settings(guest):
    names = ("role", "name", "address", "gateway", "pod_range")
    settings = {name: getattr(guest, name) for name in names}
    settings["kubelet_flags"] = "--container-runtime=remote" if guest.lab.minor <= 23 else ""
    return "".join(f"{name}={shlex.quote(value)}\n" for name, value in settings.items())


def _add_node_files(lab, own):
    _add_program(LAB_HOME / f"kubernetes-{lab.version}/bin/kubelet", own / "kubelet")
    _add_program(SCRIPTS / "node/registry.cgi", own / "www/cgi-bin/v2")
    shutil.copy(lab.dir / "kubelet.yaml", own)
    shutil.copy(lab.dir / "pki/tls.crt", own)
    config = yaml.safe_load(lab.kubeconfig.read_text())
    cluster = {"server": API_SERVER, "certificate-authority": "/guest/tls.crt"}
    config["clusters"][0]["cluster"] = cluster
    (own / "kubeconfig").write_text(yaml.safe_dump(config))
    lab.run([*images.CTR_IMAGES, "export", own / "images.tar", *images.image_names(lab)])


def _add_program(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)
    target.chmod(0o755)
