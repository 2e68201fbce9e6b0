"""Emulated Linux machines in a lab: a kernel NFS server, and nodes with the kernel's client."""

import shlex
from typing import NamedTuple

from tests.lab import guest_disks, kernels
from tests.lab.host import LabError
from tests.lab.servers import GUEST_SERVER

NETWORK, _, SERVER_NUMBER = GUEST_SERVER.rpartition(".")
OUTSIDER_NUMBER = 77
GATEWAY = f"{NETWORK}.1"
BRIDGE = "guests"
SQUASHED_EXPORT = "/srv/nfs/squashed"
PATIENCE = 900  # seconds for any one thing, on an emulated processor that others compete for
KERNEL_ARGUMENTS = (
    "console=ttyS0 quiet panic=-1 net.ifnames=0 nowatchdog mitigations=off init_on_alloc=0"
    " tsc=reliable highres=off"  # clocks and timers are costly, and Go's programs set many
    " norandmaps"  # the emulator translates a program again for each address it is loaded at
)


class Guests(NamedTuple):
    server: "Guest"
    nodes: list["Guest"]
    outsider: "Guest | None"  # an NFS client that the cluster knows nothing of

    @property
    def all(self):
        return [*self.nodes, self.server, *filter(None, [self.outsider])]


def boot(lab, kernel=kernels.DEFAULT_KERNEL, nodes=1, outsider=False):
    """They last until the next reset."""
    linux = kernels.install(kernel)
    if (lab.dir / "guests").exists():
        raise LabError(f"{lab.name} has guests already; reset it first")
    shared_folder(lab).mkdir(parents=True)
    guest_disks.make_initramfs(lab, linux, lab.dir / "guests/initramfs")
    _make_bridge(lab)
    lab.kubectl("cordon", "lab")  # its `nfs:` volumes are bind mounts
    first = int(SERVER_NUMBER)
    guests = Guests(
        Guest(lab, linux, "server", "nfs", first),
        [Guest(lab, linux, "node", f"node{n}", first + n) for n in range(1, nodes + 1)],
        Guest(lab, linux, "client", "outsider", OUTSIDER_NUMBER) if outsider else None,
    )
    for guest in guests.all:
        guest.create()
        guest.start()
    for guest in guests.all:
        guest.wait_ready()
    return guests


def shared_folder(lab):
    """Every guest has it at /shared, uncached."""
    return lab.dir / "guests/shared"


def _make_bridge(lab):
    commands = f"link add {BRIDGE} type bridge\naddr add {GATEWAY}/24 dev {BRIDGE}\n"
    lab.run(["ip", "-batch", "-"], input=f"{commands}link set {BRIDGE} up\n")
    lab.run(["sysctl", "net.ipv4.ip_forward=1"])


class Guest:
    def __init__(self, lab, linux, role, name, number):
        self.lab, self._linux = lab, linux
        self.role, self.name, self.number = role, name, number
        self.address, self.gateway = f"{NETWORK}.{number}", GATEWAY
        self.pod_range = f"198.18.{number}.0/24"
        self.dir = lab.dir / "guests" / name
        self._emulator = None

    def create(self):
        host_key = guest_disks.make_disk(self)
        with (self.lab.home / ".ssh/known_hosts").open("a") as known_hosts:
            print(self.address, host_key, file=known_hosts)
        with (self.lab.home / ".ssh/config").open("a") as config:
            print(f"Host {self.address}\n  User root\n  BatchMode yes", file=config)
        if self.role == "node":
            self.lab.run(["ip", "route", "add", self.pod_range, "via", self.address])

    def spawn(self, command, **options):
        """Starts a shell command, or a list of words, as root."""
        command = command if isinstance(command, str) else shlex.join(map(str, command))
        # One login serves all commands, since each takes seconds.
        reuse = ["-oControlMaster=auto", "-oControlPersist=yes", f"-S{self._login_socket}"]
        return self.lab.spawn(["ssh", *reuse, self.address, command], **options)

    def run(self, command, *, check=True, **options):
        result = self.spawn(command, **options).wait(PATIENCE)
        return result.expect(0) if check else result

    def cut_power(self):
        """What the guest had not written to its disk is lost."""
        self.lab.run(["ssh", "-Oexit", f"-S{self._login_socket}", self.address], check=False)
        self.lab.run(["kill", "-KILL", self._emulator])
        self.lab.wait(f"{self.name} to lose power", lambda: not self._has_power(), PATIENCE)

    def restore_power(self):
        self.start()
        self.wait_ready()

    def start(self):
        qemu = kernels.PROGRAMS / "usr/bin/qemu-system-x86_64"
        # A scene is the longest test, and its guests cost time for as long as it lasts.
        self.lab.run(
            ["nice", "-n", "-10", qemu, *self._qemu_arguments()], env=kernels.programs_environment()
        )
        self._emulator = (self.dir / "pid").read_text().strip()
        self.lab.run(["ip", "link", "set", f"tap{self.number}", "master", BRIDGE, "up"])

    def wait_ready(self):
        def has_booted():
            console = (self.dir / "console.log").read_text(errors="replace")
            if not self._has_power():
                raise LabError(f"{self.name} did not boot:\n{console}")
            return "guest is ready" in console

        def takes_pods():
            node = self.lab.api.get("Node", self.name)
            return node and not node["spec"].get("taints")

        self.lab.wait(f"{self.name} to boot", has_booted, PATIENCE)
        if self.role == "node":
            self.lab.wait(f"{self.name} to take pods", takes_pods, PATIENCE)

    @property
    def _login_socket(self):
        return f"/run/ssh-{self.name}"

    def _has_power(self):
        return self.lab.path(f"/proc/{self._emulator}").exists()

    def _qemu_arguments(self):
        def share(tag, path, access="readonly=on"):
            options = f"security_model=none,multidevs=remap,{access}"
            return "-virtfs", f"local,path={path},mount_tag={tag},{options}"

        firmware = kernels.PROGRAMS / "usr/share"
        return [
            *("-accel", "tcg", "-cpu", "qemu64", "-m", "2G", "-nodefaults", "-no-user-config"),
            *("-L", firmware / "qemu", "-L", firmware / "seabios", "-display", "none"),
            *("-no-reboot", "-daemonize", "-pidfile", self.dir / "pid"),
            *("-serial", f"file:{self.dir}/console.log", "-append", KERNEL_ARGUMENTS),
            *("-kernel", self._linux / "vmlinuz", "-initrd", self.dir.parent / "initramfs"),
            # The machine's page cache outlives a guest's power cut, so it needs no flushing.
            *("-drive", f"file={self.dir}/disk,format=raw,if=virtio,cache=unsafe"),
            *("-netdev", f"tap,id=net,ifname=tap{self.number},script=no,downscript=no"),
            *("-device", f"virtio-net-pci,netdev=net,romfile=,mac=52:54:00:00:00:{self.number}"),
            *share("usr", "/usr"),
            *share("etc", "/etc"),
            *share("programs", kernels.PROGRAMS),
            *share("linux", self._linux),
            *share("shared", shared_folder(self.lab), "readonly=off"),
        ]
