"""Who uses a folder, told by what it is on its server, whatever the name that leads there."""

import posixpath
import threading
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from migrator.diagnosis.leftovers import FolderUsers, User, unplaced_pvs, users_in
from migrator.migration.disposal.concerns import Concern
from migrator.migration.disposal.places import Places, Surveyor
from migrator.model.doubts import CLIENT, CLIENTS_UNCHECKED, OBJECTS_UNCHECKED, VOLUME_UNPLACED
from migrator.model.errors import InterruptError, MigrateError
from migrator.model.folders import Folder, FolderIndex, is_within, server_key, tails
from migrator.model.kinds import PV
from migrator.model.objects import dig, name_of
from migrator.model.units import listed
from migrator.planning.view import View
from migrator.transfer.mover import FolderFacts, Mover
from migrator.transfer.server_names import with_aliases

_PLACE_IT = "If the server's disk has it under another path, give --path-map EXPORT=DISK."


@dataclass
class _Survey:
    """All users, as one server shows their paths."""

    local: set[User]
    """Those that name this server, or a node."""
    places: Places
    by_path: FolderUsers = field(default_factory=FolderUsers)


class Users:
    def __init__(
        self, view: View, mover: Mover, exports: Sequence[Folder], known_pvs: set[str]
    ) -> None:
        """`known_pvs` were made empty for a run, so they are on no folder that it asks about."""
        self._view = view
        self._mover = mover
        self._exports = exports
        self._surveyor = Surveyor(mover, exports)
        self.all = users_in(view)
        self._by_name: dict[str, list[User]] = {}
        for user in self.all:
            for name in user.folder.path.split("/") if user.folder.server else ():
                self._by_name.setdefault(name, []).append(user)
        self._addressless = [pv for pv in unplaced_pvs(view) if name_of(pv) not in known_pvs]
        self._surveys: dict[Folder, _Survey] = {}
        self._turn = threading.Lock()

    def concerns(
        self, folder: Folder, facts: FolderFacts, but_pvs: Collection[str]
    ) -> list[Concern]:
        paths = {folder.path, facts.real_path or folder.path}
        held = (e for e in self._exports for path in paths if is_within(e.path, path))
        if export := next(held, None):
            return [Concern("used", f"it is or holds the export {export}")]
        survey = self._survey(folder.root)
        sure, unsure = self._match(folder, facts, survey, but_pvs)
        if sure:
            return [_use(user, folder, is_around) for user, is_around in sure.items()]
        unsure += [
            u for u in survey.local if survey.places.get(u, []) is None and u.pv not in but_pvs
        ]
        return [*self._doubts(sorted(set(unsure))), *self._clients(folder)]

    def of_pv(self, name: str) -> list[Concern]:
        """Who else sees the files of a PV that only a pod can mount."""
        pv = self._view.snapshot.get(PV.ref(name))
        others = [f"the PV {name_of(other)}" for other in self._view.pvs_sharing(pv)]
        own = FolderIndex((user.folder, user) for user in self.all if user.pv == name)
        others += [u.name for u in self.all if not u.pv and any(own.at_or_around(u.folder))]
        return [Concern("used", f"{other} has the same files") for other in others]

    def real_paths(self, export: Folder) -> set[str]:
        """Of the folders on its server that are in use."""
        survey = self._survey(export)
        found = (facts for user in survey.local for facts in survey.places.get(user) or [])
        return {facts.real_path for facts in found if facts.real_path}

    def _survey(self, export: Folder) -> _Survey:
        with self._turn:
            if export not in self._surveys:
                self._surveys[export] = self._new_survey(export)
            return self._surveys[export]

    def _new_survey(self, export: Folder) -> _Survey:
        server, surveyor = export.server, self._surveyor
        named = {user.folder.server for user in self.all} - {""}
        names = {"", *map(server_key, with_aliases([server], named))}
        local = {user for user in self.all if server_key(user.folder.server) in names}
        # A mount of an export that is not there takes long to fail.
        tried = [
            user
            for user in self.all
            if user.folder.server
            and (user in local or surveyor.is_on_a_known_export(user.folder, server))
        ]
        survey = _Survey(local, surveyor.places(tried, server, [export.path]))
        for user in self.all:
            survey.by_path.add(user, user.folder.path)
            for facts in survey.places.get(user) or []:
                survey.by_path.add(user, facts.real_path or user.folder.path)
        return survey

    def _match(
        self, folder: Folder, facts: FolderFacts, survey: _Survey, but_pvs: Collection[str]
    ) -> tuple[dict[User, bool], list[User]]:
        """Those that use it, with whether from a folder above; and those that may."""
        paths, name = {folder.path, facts.real_path or folder.path}, posixpath.basename(folder.path)
        by_path = {user: True for path in paths for user in survey.by_path.around(path)}
        by_path |= {user: False for path in paths for user in survey.by_path.at_or_inside(path)}
        sure = {
            u: above for u, above in by_path.items() if u in survey.local and u.pv not in but_pvs
        }
        if sure:
            return sure, []
        strangers = [
            user
            for user in dict.fromkeys([*by_path, *self._by_name.get(name, [])])
            if user not in survey.local and user.pv not in but_pvs
        ]
        places, unsure = self._on_their_own_servers(strangers, by_path)
        places |= {
            user: found
            for user in survey.local
            if (found := survey.places.get(user)) and not is_within(user.folder.path, folder.export)
        }
        for user, is_around in self._by_identity(folder, facts, places).items():
            if user.pv in but_pvs:
                continue
            if self._surveyor.sees_disks or name in user.folder.path.split("/"):
                sure[user] = is_around
            else:
                unsure.append(user)
        if self._surveyor.sees_disks:  # Its own path is on the disk too, but may not be meant.
            shorter = (
                user for tail in tails(folder.path) for user in survey.by_path.at_or_inside(tail)
            )
            unsure += [
                u for u in shorter if u in survey.local and u.folder.server and u.pv not in but_pvs
            ]
        return sure, unsure

    def _on_their_own_servers(
        self, strangers: list[User], is_around: dict[User, bool]
    ) -> tuple[Places, list[User]]:
        """Another name may be this server's. Only a folder that differs shows that it is not."""
        places: Places = {}
        for server in {user.folder.server for user in strangers}:
            some = [user for user in strangers if user.folder.server == server]
            if not self._surveyor.sees_disks:  # A mount shows nothing above its export.
                some = [user for user in some if not is_around.get(user)]
            try:
                places |= self._surveyor.places(some, server)
            except InterruptError:
                raise
            except MigrateError:
                continue
        return places, [user for user in strangers if places.get(user) is None]

    def _by_identity(self, folder: Folder, facts: FolderFacts, places: Places) -> dict[User, bool]:
        owners: dict[str, list[User]] = {}
        for user, found in places.items():
            for one in found or []:
                owners.setdefault(one.identity or "", []).append(user)
        if not owners:
            return {}
        real = folder._replace(path=facts.real_path or folder.path)
        around = self._surveyor.identities_around(real) & owners.keys()
        inside = self._mover.seek(folder, owners.keys() - around) if not around else set()
        return {user: one in around for one in (*around, *inside) for user in owners[one]}

    def _doubts(self, unsure: list[User]) -> Iterator[Concern]:
        if unsure:
            names = listed([f"{user.name} ({user.folder})" for user in unsure])
            cause = f"it cannot be told apart from the folder of {names}"
            yield Concern("used", cause, VOLUME_UNPLACED, _PLACE_IT)
        if self._addressless:
            names = listed(
                [
                    f"the PV {name_of(pv)} ({dig(pv, 'spec', 'csi', 'driver') or 'flexVolume'})"
                    for pv in self._addressless
                ]
            )
            cause = f"{names} may be NFS, with no address to show that it is elsewhere"
            yield Concern("used", cause, VOLUME_UNPLACED, "Look up where that driver keeps it.")
        for why in self._view.snapshot.unreadable.values():
            if why.matters:
                cause = f"not all that may use it can be read. {why.reason.rstrip('.')}"
                fix = "Use a login with the role nfs-migrator-apply of `migrate manifests --rbac`."
                yield Concern("used", cause, OBJECTS_UNCHECKED, fix)

    def _clients(self, folder: Folder) -> list[Concern]:
        try:
            clients = self._mover.clients_using(folder)
        except InterruptError:
            raise
        except MigrateError as error:
            cause = f"its NFS clients cannot be listed. {error.message.rstrip('.')}"
            return [Concern("used", cause, CLIENTS_UNCHECKED, error.fix)]
        return [Concern("used", client, CLIENT, "Unmount it there.") for client in clients[:1]]


def _use(user: User, folder: Folder, is_around: bool) -> Concern:
    its = user.folder if user.folder.server else user.folder.path
    is_same = not is_around and user.folder.path == folder.path
    cause = f"{user.name} uses it" if is_same else f"it overlaps {its} of {user.name}"
    return Concern("used" if is_around else "mounted", cause)
