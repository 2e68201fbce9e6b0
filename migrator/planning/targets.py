"""Which provisioner instance takes each export."""

from migrator.model import kinds
from migrator.model.destinations import ANY_CLASS
from migrator.model.errors import UsageError
from migrator.model.folders import Folder
from migrator.model.options import Options
from migrator.model.plan import Install
from migrator.model.storage import NFS_CSI_DRIVER, split_mount_options
from migrator.planning.view import View
from migrator.provisioners.any_class import existing_class
from migrator.provisioners.catalog import DESTINATIONS


class Targets:
    def __init__(self, view: View, options: Options, keeps_other_classes: bool = False) -> None:
        self._keeps_other_classes = keeps_other_classes
        self.destination = DESTINATIONS[options.to]
        self.installs: dict[str, Install] = {}
        self._view = view
        self._options = options
        for name in filter(None, (options.class_for(None), *options.claim_classes.values())):
            existing_class(view.snapshot, name)
        self._by_export: dict[tuple[Folder, tuple[str, ...]], Install] = {}

    def mount_options(self, inherited: list[str]) -> list[str]:
        """A server of its own has nothing in common with the old one."""
        kept = [] if self.destination.has_own_storage else inherited
        return split_mount_options(self._options.mount_option or kept)

    def leaves_alone(self, provisioner: str | None) -> bool:
        """Whether it is of another family, and keeps its classes and its volumes."""
        is_known = not provisioner or self._view.provisioners.lineage_of(provisioner)
        return self._keeps_other_classes and not is_known

    def install_of_class(self, name: str, export: Folder | None = None) -> Install:
        """For a class that is taken as it is. With its `export`, a login can reach its volumes."""
        provisioner = existing_class(self._view.snapshot, name)["provisioner"]
        options = self._options.model_copy(
            update={"dest_class": name, "dest_provisioner": provisioner}
        )
        install = DESTINATIONS[ANY_CLASS].install(Folder.at("", "/"), [], options)
        if export:
            mount_options = existing_class(self._view.snapshot, name).get("mountOptions") or []
            known = {"server": export.server, "path": export.path, "mount_options": mount_options}
            install = install.model_copy(update=known | {"is_there": True})
        return self.installs.setdefault(install.name, install)

    def install_for(self, export: Folder, mount_options: list[str]) -> Install:
        """For the volumes of an old export."""
        return self.install_on(self.new_export(export), mount_options)

    def install_on(self, export: Folder, mount_options: list[str]) -> Install:
        key = (export, tuple(mount_options))
        if key not in self._by_export:
            install = self.destination.install(
                export, self.mount_options(mount_options), self._options
            )
            self._by_export[key] = self.installs.setdefault(install.name, install)
        return self._by_export[key]

    def agree_on(self, exports: list[Folder]) -> bool:
        """Whether the destination is the same, whichever of these is the source."""
        return self.destination.has_own_storage or len(set(map(self.new_export, exports))) <= 1

    def new_export(self, export: Folder) -> Folder:
        options = self._options
        if options.install == "none" and options.dest_provisioner:
            export = self._view.provisioners.export_of(options.dest_provisioner) or export
        path = options.nfs_path or export.path
        return Folder.at(options.nfs_server or export.server, path, path)

    def is_other_storage(self, provisioner: str) -> bool:
        """Whether nothing speaks for it making folders on an NFS export, and something against."""
        family = self._view.provisioners
        if provisioner == NFS_CSI_DRIVER or family.lineage_of(provisioner):
            return False
        classes = self._view.snapshot.all(kinds.STORAGE_CLASS)
        return family.is_foreign(provisioner) or any(
            found["provisioner"] == provisioner
            and found.get("volumeBindingMode") == "WaitForFirstConsumer"
            for found in classes
        )

    def _refuse_other_storage(self, provisioner: str) -> None:
        if self.is_other_storage(provisioner):
            raise UsageError(
                f"{provisioner} makes no folders on an NFS export, as --to subdir needs.",
                f"Use --to class --dest-class {self._options.dest_class or 'NAME'}, and leave "
                "--install and --dest-provisioner out.",
            )

    def check_names(self, installs: list[Install]) -> None:
        name, installs = (
            self._options.dest_provisioner,
            [i for i in installs if not i.is_taken_as_it_is],
        )
        if not name or self._options.to != "subdir":
            return
        if self._options.install == "none":
            self._refuse_other_storage(name)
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
