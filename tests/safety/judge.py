"""Judges a lab by what its API server, disks and writers show. It imports nothing of migrate."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from tests.lab import scenes, trees, writers
from tests.lab.disks import NFS_CLASS
from tests.standins.launch import LOCAL_CLASS

PV, CLAIM = "PersistentVolume", "PersistentVolumeClaim"
_MAY_BEAR_MARKS = (PV, CLAIM, "StorageClass", "Deployment", "Job", "Pod", "Secret")
_MAY_BEAR_MARKS += ("CronJob", "StatefulSet")


@dataclass
class Before:
    claim: dict
    pv: dict
    workload: dict
    folder: Path
    files: dict


def files_in(folder):
    """The writer's own file changes, and with it the folder's time."""
    state = trees.tree_state(folder, ignore=[writers.WRITES_FILE])
    del state["."]["mtime_ns"]
    return state


def about_the_source(claim, folder, files, may_go):
    """One that may go may also be half gone."""
    if not folder.exists():
        return [] if may_go else [f"the source of {claim} is gone"]
    now = files_in(folder)
    is_half_gone = all(
        name in files and entry.get("sha256") == files[name].get("sha256")
        for name, entry in now.items()
    )
    is_sound = now == files or (may_go and is_half_gone)
    return [] if is_sound else [f"the source of {claim} was changed"]


def _as_its_owner_sees_it(obj):
    notes = obj["metadata"].get("annotations", {})
    parts = (
        obj["metadata"].get("labels", {}),
        {key: value for key, value in notes.items() if "kubernetes.io/" not in key},
        {key: value for key, value in obj["spec"].items() if key != "volumeName"},
    )
    # The API server gives each pod's token volume a name of its own.
    return re.sub(r"kube-api-access-\w+", "token", json.dumps(parts, sort_keys=True))


def _name(obj):
    return obj["metadata"]["name"]


def _provisioner(pv):
    return pv["metadata"].get("annotations", {}).get("pv.kubernetes.io/provisioned-by")


def _policy(pv):
    return pv["spec"]["persistentVolumeReclaimPolicy"]


def _unreserved(pvs):
    return {_name(pv) for pv in pvs if "claimRef" not in pv["spec"]}


class Judge:
    """Each method returns its complaints."""

    def __init__(self, lab, namespace, keeps_data=True, new_class=None):
        self._lab, self._namespace, self._keeps_data = lab, namespace, keeps_data
        self._before, self._others, self._new_class = {}, [], new_class
        self._free_at_first = _unreserved(lab.api.list(PV))
        self._installed_at_first = None

    def remember(self, claim, workload, kind="Deployment"):
        """Takes the present state for the right one; of the PV, the first that it saw."""
        earlier = self._before.get(claim)
        folder = scenes.folder_of(self._lab, self._namespace, claim)
        self._before[claim] = Before(
            self._get(CLAIM, claim),
            earlier.pv if earlier else scenes.pv_of(self._lab, self._namespace, claim),
            self._get(kind, workload),
            folder,
            files_in(folder),
        )

    @property
    def old_folders(self):
        return [before.folder for before in self._before.values()]

    def has_its_source(self, claim):
        return self._before[claim].folder.exists()

    def remember_others(self, objects):
        for obj in objects:
            if obj["kind"] == "Pod":
                self._lab.wait("a node", lambda obj=obj: "nodeName" in self._now(obj)["spec"])
            self._others.append(self._now(obj))

    def remember_installs(self):
        self._installed_at_first = self._installed()

    def _installed(self):
        kinds = ("StorageClass", "ClusterRole", "ClusterRoleBinding", "CSIDriver", "Deployment")
        return {
            (obj["kind"], _name(obj), obj.get("provisioner"), json.dumps(obj.get("parameters")))
            for kind in (*kinds, "DaemonSet", "StatefulSet", "Service")
            for obj in self._lab.api.list(kind)
        }

    def called_off(self):
        """After `abort`, with nothing that has come to need the new provisioner."""
        moved = [f"{claim} has moved" for claim in self._before if not self.is_on_old_volume(claim)]
        changed = self._installed() ^ self._installed_at_first
        return self.at_the_end() + moved + [f"{thing} differs" for thing in changed]

    def is_on_old_volume(self, claim):
        """With the old provisioner too, as adoption changes nothing else."""
        now, was = scenes.pv_of(self._lab, self._namespace, claim), self._before[claim].pv
        return (_name(now), _provisioner(now)) == (_name(was), _provisioner(was))

    def at_any_instant(self, sources_may_go=False, copies_may_go=False):
        pvs = self._lab.api.list(PV)
        sources = {_name(before.pv) for before in self._before.values()}
        complaints = [f"{name} is unreserved" for name in _unreserved(pvs) - self._free_at_first]
        complaints += [
            f"{_name(pv)} has lost its claim and is not Retain"
            for pv in pvs
            if pv["spec"].get("claimRef", {}).get("namespace") == self._namespace
            and pv["status"]["phase"] != "Bound"
            and _policy(pv) != "Retain"
            and (_name(pv) in sources or not copies_may_go)
            # Only its driver can delete a disk.
            and not (sources_may_go and _name(pv) in sources and "local" in pv["spec"])
        ]
        for claim, before in self._before.items():
            complaints += about_the_source(claim, before.folder, before.files, sources_may_go)
        return complaints

    def at_rest(self, sources_may_go=False):
        """After a command that has ended in good order, whatever its exit code."""
        complaints = self.at_any_instant(sources_may_go)
        own = [was for before in self._before.values() for was in (before.claim, before.workload)]
        for was in (*own, *self._others):
            now = self._now(was)
            is_there = now and "deletionTimestamp" not in now["metadata"]
            if not is_there or _as_its_owner_sees_it(now) != self._as_it_should_be(was):
                complaints.append(f"{was['kind']} {_name(was)} is not as it was: {now}")
        if complaints:
            return complaints
        writers.wait_writing(self._lab, self._namespace, *self._before)
        for claim, before in self._before.items() if self._keeps_data else ():
            if lost := writers.lost_writes(self._lab, self._namespace, claim):
                complaints.append(f"{claim} lacks {len(lost)} acknowledged writes")
            if files_in(scenes.folder_of(self._lab, self._namespace, claim)) != before.files:
                complaints.append(f"the files of {claim} differ")
        return complaints

    def at_the_end(self, sources_may_go=False):
        """After `finalize`. The records, the provisioner and the old folders are meant to stay."""
        lab, complaints = self._lab, self.at_rest(sources_may_go)
        for claim, before in self._before.items():
            if _policy(scenes.pv_of(lab, self._namespace, claim)) != _policy(before.pv):
                complaints.append(f"the PV of {claim} has not got its policy back")
        classes = {_name(found) for found in lab.api.list("StorageClass")}
        wanted = {before.claim["spec"]["storageClassName"] for before in self._before.values()}
        complaints += [f"the class {name} is missing" for name in wanted - classes - {""}]
        left = [
            f"{kind} {_name(obj)}"
            for kind in _MAY_BEAR_MARKS
            for obj in lab.api.list(kind)
            if "deletionTimestamp" not in obj["metadata"]
            and any(
                key.startswith("nfs-migrator/")
                for marks in ("labels", "annotations")
                for key in obj["metadata"].get(marks, {})
            )
        ]
        # An unused PV of a class stays, as nothing else would lead to its files.
        has_gone_back = any(map(self.is_on_old_volume, self._before))
        sources = {_name(before.pv) for before in self._before.values()}

        def may_stay(pv):
            if _name(pv) in sources:
                return "local" in pv["spec"] and not sources_may_go
            return has_gone_back and self._new_class in (LOCAL_CLASS, NFS_CLASS)

        left += [
            _name(pv)
            for pv in lab.api.list(PV)
            if _name(pv) not in self._free_at_first & _unreserved([pv])
            if pv["status"]["phase"] != "Bound" and not may_stay(pv)
        ]
        left += [f"Lease {_name(lease)}" for lease in lab.api.list("Lease", "nfs-migrator")]
        left += (lab.dir / "hosts").glob("*/tmp/nfs-migrator-*/*")
        return complaints + [f"{thing} is left over" for thing in left]

    def _as_it_should_be(self, was):
        """As it was; but with a renamed class, what has moved names the new one."""
        text = _as_its_owner_sees_it(was)
        claim = {CLAIM: _name(was), "StatefulSet": f"data-{_name(was)}-0"}.get(was["kind"])
        if (
            self._new_class
            and claim
            and self._get(CLAIM, claim)
            and not self.is_on_old_volume(claim)
        ):
            if self._new_class == LOCAL_CLASS:
                text = text.replace("ReadWriteMany", "ReadWriteOnce")
            old_class = self._before[claim].pv["spec"]["storageClassName"]
            return text.replace(f'"{old_class}"', f'"{self._new_class}"')
        return text

    def _now(self, obj):
        return self._get(obj["kind"], _name(obj))

    def _get(self, kind, name):
        return self._lab.api.get(kind, name, self._namespace)
