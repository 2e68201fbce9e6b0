"""What an API server does with a write. No stored object is ever edited, so copies are cheap."""

import hashlib
import uuid

from tests.lab.api import ApiError
from tests.memory import kinds
from tests.memory.kinds import CLAIM, RESOURCES, finalizers, is_terminating, name, namespace, uid

_LEFT_OUT_IF_EMPTY = {
    *("labels", "annotations", "finalizers", "ownerReferences", "managedFields"),
    *("mountOptions", "parameters", "nodeSelector", "tolerations", "imagePullSecrets"),
}
_SERVERS_OWN = ("uid", "creationTimestamp", "deletionTimestamp", "generation", "resourceVersion")
_DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class"


class Refused(ApiError):
    def __init__(self, status, reason, message):
        super().__init__(status, message)
        self.reason, self.message = reason, message


def merged(target, patch):
    """RFC 7386. What the patch leaves alone is shared with the target."""
    if isinstance(patch, (list, tuple)):
        return [merged(None, item) for item in patch]
    if not isinstance(patch, dict):
        return patch
    result = dict(target) if isinstance(target, dict) else {}
    for key, change in patch.items():
        value = merged(result.get(key), change)
        if value is None or (not value and key in _LEFT_OUT_IF_EMPTY):
            result.pop(key, None)
        else:
            result[key] = value
    return result


class Store:
    """Its reads and writes are named as those of `tests.lab.api.Api`."""

    def __init__(self, clock, context=""):
        self.clock, self.context = clock, context
        self.revision = 0
        self.on_change = lambda event, obj: None
        self._objects = {kind: {} for kind in RESOURCES}

    def save(self):
        return self.revision, {kind: dict(found) for kind, found in self._objects.items()}

    def restore(self, saved):
        self.revision = saved[0]
        self._objects = {kind: dict(found) for kind, found in saved[1].items()}

    def get(self, kind, name, namespace=None):
        return self._objects[kind].get((namespace if RESOURCES[kind].namespaced else None, name))

    def list(self, kind, namespace=None):
        found = self._objects[kind]
        if namespace is None:
            return list(found.values())
        return [obj for (home, _), obj in found.items() if home == namespace]

    def everything(self):
        return [obj for found in self._objects.values() for obj in found.values()]

    def require(self, kind, name, namespace=None):
        if obj := self.get(kind, name, namespace):
            return obj
        raise Refused(404, "NotFound", f'{RESOURCES[kind].plural} "{name}" not found')

    def create(self, manifest, dry_run=False):
        kind, token = (
            manifest["kind"],
            hashlib.sha256(f"{self.context}{self.revision}".encode()).digest(),
        )
        obj = merged(kinds.DEFAULTS.get(kind), merged(None, manifest))
        given = obj["metadata"]
        if "resourceVersion" in given:
            raise Refused(500, "", "resourceVersion should not be set on objects to be created")
        metadata = obj["metadata"] = {k: v for k, v in given.items() if k not in _SERVERS_OWN} | {
            "name": given.get("name") or given["generateName"] + token[16:].hex()[:5],
            "uid": str(uuid.UUID(bytes=token[:16], version=4)),
            "creationTimestamp": self.clock.stamp(),
        }
        if RESOURCES[kind].namespaced:
            self.require("Namespace", metadata.setdefault("namespace", "default"))
        if self.get(kind, name(obj), namespace(obj)):
            message = f'{RESOURCES[kind].plural} "{name(obj)}" already exists'
            raise Refused(409, "AlreadyExists", message)
        if kind in kinds.FIRST_STATUS:
            obj["status"] = kinds.FIRST_STATUS[kind]
        if obj.get("status") == {}:
            metadata["generation"] = 1
        if (protection := kinds.PROTECTION.get(kind)) and protection not in finalizers(obj):
            metadata["finalizers"] = [*finalizers(obj), protection]
        if kind == CLAIM:
            self._give_the_default_class(obj)
        return obj if dry_run else self._put("ADDED", obj)

    def patch(self, kind, name, patch, namespace=None, dry_run=False):
        """As a client makes it: with preconditions, and with no say in the status."""
        old = self.require(kind, name, namespace)
        given = patch.get("metadata", {})
        if given.get("resourceVersion") not in (None, old["metadata"]["resourceVersion"]):
            raise Refused(409, "Conflict", f'"{name}": the object has been modified')
        if given.get("uid") not in (None, uid(old)):
            raise Refused(422, "Invalid", f'{kind} "{name}": metadata.uid: field is immutable')
        if is_terminating(old) and set(given.get("finalizers") or ()) - set(finalizers(old)):
            raise Refused(422, "Invalid", f'{kind} "{name}": no new finalizers can be added')
        metadata = {key: value for key, value in given.items() if key not in _SERVERS_OWN}
        patch = {key: value for key, value in patch.items() if key != "status"}
        new = merged(old, patch | {"metadata": metadata})
        if kind in kinds.DEFAULTS:
            new = merged(kinds.DEFAULTS[kind], new)
        if field := kinds.fixed_field_changed(old, new):
            raise Refused(422, "Invalid", f'{kind} "{name}": {field}: field is immutable')
        return new if dry_run else self._replace(old, new)

    def change(self, obj, **parts):
        """A controller's merge patch of an object that it has just read."""
        old = self.get(obj["kind"], name(obj), namespace(obj))
        return old and self._replace(old, merged(old, parts))

    def drop_finalizer(self, obj, finalizer):
        self.change(obj, metadata={"finalizers": [f for f in finalizers(obj) if f != finalizer]})

    def delete(self, kind, name, namespace=None, dry_run=False, **options):
        obj = self.require(kind, name, namespace)
        if options.get("preconditions", {}).get("uid") not in (None, uid(obj)):
            raise Refused(409, "Conflict", f'"{name}": Precondition failed: UID in precondition')
        if dry_run:
            return obj
        marks = {"deletionTimestamp": obj["metadata"].get("deletionTimestamp", self.clock.stamp())}
        if options.get("propagationPolicy") == "Orphan" and "orphan" not in finalizers(obj):
            marks["finalizers"] = [*finalizers(obj), "orphan"]
        if kind == "Pod":
            may_run = "nodeName" in obj["spec"] and not kinds.is_finished(obj)
            grace = options.get("gracePeriodSeconds", obj["spec"]["terminationGracePeriodSeconds"])
            marks["deletionGracePeriodSeconds"] = grace if may_run else 0
        return self.change(obj, metadata=marks)

    def remove(self, obj, **options):
        """A controller's `delete`."""
        self.delete(obj["kind"], name(obj), namespace(obj), **options)

    def _give_the_default_class(self, claim):
        if "storageClassName" not in claim["spec"] and kinds.BETA_CLASS not in kinds.notes(claim):
            for found in self.list("StorageClass"):
                if kinds.notes(found).get(_DEFAULT_CLASS) == "true":
                    claim["spec"]["storageClassName"] = name(found)

    def _replace(self, old, new):
        if new == old:
            return old
        metadata = new["metadata"]
        if "generation" in metadata and new["spec"] != old["spec"]:
            new["metadata"] = metadata | {"generation": metadata["generation"] + 1}
        is_held = finalizers(new) or metadata.get("deletionGracePeriodSeconds")
        return self._put("DELETED" if is_terminating(new) and not is_held else "MODIFIED", new)

    def _put(self, event, obj):
        self.revision += 1
        obj["metadata"] = obj["metadata"] | {"resourceVersion": str(self.revision)}
        if event == "DELETED":
            del self._objects[obj["kind"]][namespace(obj), name(obj)]
        else:
            self._objects[obj["kind"]][namespace(obj), name(obj)] = obj
        self.on_change(event, obj)
        return obj
