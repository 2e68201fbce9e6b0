"""Which provisioner instance takes each export."""

from migrator.model.errors import UsageError
from migrator.model.folders import Folder
from migrator.model.options import Options
from migrator.model.plan import Install
from migrator.model.storage import split_mount_options
from migrator.planning.view import View
from migrator.provisioners.catalog import DESTINATIONS


class Targets:
    def __init__(self, view: View, options: Options) -> None:
        self.destination = DESTINATIONS[options.to]
        self.installs: dict[str, Install] = {}
        self._view = view
        self._options = options
        self._by_source: dict[tuple[Folder, tuple[str, ...]], Install] = {}

    def mount_options(self, inherited: list[str]) -> list[str]:
        """A server of its own has nothing in common with the old one."""
        kept = [] if self.destination.is_server else inherited
        return split_mount_options(self._options.mount_option or kept)

    def install_for(self, export: Folder, mount_options: list[str]) -> Install:
        key = (export, tuple(mount_options))
        if key not in self._by_source:
            install = self.destination.install(
                self._new_export(export), self.mount_options(mount_options), self._options
            )
            self._by_source[key] = self.installs.setdefault(install.name, install)
        return self._by_source[key]

    def agree_on(self, exports: list[Folder]) -> bool:
        """Whether the destination is the same, whichever of these is the source."""
        return self.destination.is_server or len(set(map(self._new_export, exports))) <= 1

    def _new_export(self, export: Folder) -> Folder:
        options = self._options
        if options.install == "none" and options.dest_provisioner:
            export = self._view.provisioners.export_of(options.dest_provisioner) or export
        path = options.nfs_path or export.path
        return Folder.at(options.nfs_server or export.server, path, path)

    def check_names(self, installs: list[Install]) -> None:
        name = self._options.dest_provisioner
        if not name or self._options.to != "subdir":
            return
        if self._options.install == "none":
            serving = self._view.provisioners.surely_serving(name)
            if serving and serving[0].lineage == "legacy":
                raise UsageError(
                    f"{name} runs the legacy image {serving[0].image}, so it is no destination.",
                    "Drop --install none and --dest-provisioner to have a successor deployed.",
                )
            if len({install.root for install in installs}) > 1:
                raise UsageError(
                    f"The volumes lie on several exports, and nothing shows which one {name} "
                    "serves.",
                    "Name its export with --nfs-server and --nfs-path.",
                )
            return
        others = [
            instance
            for instance in self._view.provisioners.serving(name)
            if instance.obj["metadata"]["name"] not in self.installs
        ]
        if others:
            raise UsageError(
                f"A provisioner called {name} is there already, and two must not share a name.",
                "Use it with --install none, or choose another --dest-provisioner.",
            )
        if len(installs) > 1:
            raise UsageError(
                f"This plan needs {len(installs)} provisioners, and they cannot all be {name}.",
                "Drop --dest-provisioner, or plan one --source-class at a time.",
            )
