"""Reads and writes Kubernetes objects as plain JSON."""

import json
import logging
import secrets
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import cached_property, partial
from typing import Any

from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_random_exponential

from migrator.cluster.connection import Connection
from migrator.cluster.discovery import Discovery, Resource
from migrator.cluster.errors import ApiError
from migrator.cluster.kubeconfig import Kubeconfig
from migrator.cluster.markers import MARKER_SPECS, marker
from migrator.cluster.shells import PROTOCOL, Shell
from migrator.cluster.watches import Listing, Mirror, Watches
from migrator.model.errors import ConflictError, MigrateError, UnreachableError
from migrator.model.kinds import ACCESS_REVIEW, BUDGET, EVENT, NAMESPACE, OTHERS_ACCESS_REVIEW, POD
from migrator.model.objects import Kind, Obj, Ref, name_of, namespace_of, uid_of
from migrator.model.plan import ClusterIdentity
from migrator.model.well_known import STATE_NAMESPACE

_PAGE = 2000
_MERGE_PATCH = "application/merge-patch+json"
_IN_THE_BACKGROUND = {"propagationPolicy": "Background"}
_PATIENCE_WITH_A_WATCH = 2.0
_BRIEF_PATIENCE = 2.0

log = logging.getLogger(__name__)


def _on_conflict() -> Retrying:
    """For a write that lost a race with another writer and can simply be made again."""
    return Retrying(
        retry=retry_if_exception(lambda e: isinstance(e, ApiError) and e.reason == "Conflict"),
        wait=wait_random_exponential(multiplier=0.02, max=1),
        stop=stop_after_attempt(12),
        reraise=True,
    )


class Cluster:
    """Safe to use from many threads."""

    def __init__(
        self, kubeconfig: str | None = None, context: str | None = None, patience: float = 120.0
    ) -> None:
        """Fails at once where there is no cluster; later faults are retried for `patience` s."""
        self.kubeconfig = Kubeconfig(kubeconfig, context)
        self._connection = Connection(self.kubeconfig)
        self._discovery = Discovery(self._connection)
        self._watches = Watches(self._connection)
        self._markable = set(MARKER_SPECS)
        self.before_write: Callable[[], None] = lambda: None
        """Raises to veto a write, as when the lock is lost."""
        self._connection.patience = min(patience, _BRIEF_PATIENCE)
        self._version = self._json("reach the cluster", "GET", "/version")["gitVersion"]
        self._connection.patience = patience

    @cached_property
    def identity(self) -> ClusterIdentity:
        return ClusterIdentity(
            uid=uid_of(self.require(NAMESPACE.ref("kube-system"))),
            server=self._connection.server,
            context=self.kubeconfig.context,
            version=self._version,
        )

    def user_name(self) -> str:
        """As the API server knows it, from Kubernetes 1.28 on."""
        version = "authentication.k8s.io/v1"
        review = {"apiVersion": version, "kind": "SelfSubjectReview"}
        with suppress(ApiError):
            path = f"/apis/{version}/selfsubjectreviews"
            answer = self._json("ask who the user is", "POST", path, body=review)
            return str(answer["status"]["userInfo"]["username"])
        return self._connection.credentials.claimed_name()

    def wait_for_new_logins(self, warn: Callable[[str], None]) -> None:
        self._connection.on_refused_login = warn

    @contextmanager
    def impatiently(self) -> Iterator[None]:
        """For last words, which are not worth waiting out an outage for."""
        patience = self._connection.patience
        self._connection.patience = min(patience, _BRIEF_PATIENCE)
        try:
            yield
        finally:
            self._connection.patience = patience

    def now(self) -> datetime:
        """By the API server's clock, the only one that two operators share."""
        return datetime.now(UTC) + self._connection.clock_offset

    def resource(self, kind: Kind) -> Resource:
        resource = self._discovery.find(kind)
        if resource is None:
            raise MigrateError(f"This cluster has no kind {kind}.", "Install its CRD.")
        return resource

    def serves(self, kind: Kind) -> bool:
        return self._discovery.find(kind) is not None

    def get(self, ref: Ref) -> Obj | None:
        try:
            return self._json(f"read {ref}", "GET", self._path(ref))
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    def require(self, ref: Ref, uid: str | None = None) -> Obj:
        """The object, which must exist and, given a uid, still be that one."""
        obj = self.get(ref)
        if obj is None or (uid and uid_of(obj) != uid):
            raise ConflictError(
                f"{ref} was {'deleted' if obj is None else 're-created'} by someone else.",
                "Find out why, then run `migrate plan --refresh`.",
            )
        return obj

    def items(
        self,
        kind: Kind,
        namespace: str = "",
        *,
        labels: str = "",
        fields: str = "",
        patience: float | None = None,
    ) -> Iterator[Obj]:
        """Pages through a kind. One that the cluster lacks has no objects."""
        for page in self._pages(kind, namespace, labels, fields, patience):
            yield from page.objects

    def _pages(
        self, kind: Kind, namespace: str, labels: str, fields: str, patience: float | None
    ) -> Iterator[Listing]:
        resource = self._discovery.find(kind, patience)
        if resource is None:
            return
        query = {"limit": str(_PAGE), "labelSelector": labels, "fieldSelector": fields}
        seen: set[tuple[str, str]] = set()
        while True:
            asked = {key: value for key, value in query.items() if value}
            path = resource.path(namespace)
            try:
                page = self._json(f"list {kind}", "GET", path, query=asked, patience=patience)
            except ApiError as error:
                if error.status != 410 or "continue" not in asked:
                    raise
                query["limit"] = query["continue"] = ""  # The token has expired: all in one reply.
                continue
            items = [
                o for o in page.get("items") or [] if (namespace_of(o), name_of(o)) not in seen
            ]
            seen.update((namespace_of(item), name_of(item)) for item in items)
            for item in items:
                item["apiVersion"], item["kind"] = resource.api_version, kind.name
            yield Listing(items, page["metadata"].get("resourceVersion", ""))
            query["continue"] = page["metadata"].get("continue", "")
            if not query["continue"]:
                return

    def _listing(self, kind: Kind, namespace: str) -> Listing:
        pages = list(self._pages(kind, namespace, "", "", None))
        return Listing([obj for page in pages for obj in page.objects], pages[0].version)

    def last_seen(self, kind: Kind, namespace: str) -> Mapping[str, Obj]:
        """By name, as a watch last saw them. It costs no request, but may be stale, partial or
        empty: good for choosing when to read, and for nothing else."""
        listing = partial(self._listing, kind, namespace)
        return self._watches.keep_up(self.resource(kind), namespace, listing).objects()

    def current(self, kind: Kind, namespace: str) -> list[Obj]:
        """What a listing would give, for a command that may write and asks again and again.

        Among many objects it reads only the changes, if a marker shows that it has them all.
        """
        resource = self._discovery.find(kind)
        if resource is None or kind not in self._markable:
            return list(self.items(kind, namespace))
        mirror = self._watches.find(resource, namespace)
        if mirror and mirror.sees_other_namespaces:
            if (objects := self._after_a_marker(kind, mirror)) is not None:
                return objects
            log.info("the watch of %s in %s is not shown to be current: listing", kind, namespace)
        listing = self._listing(kind, namespace)
        if listing.is_crowded:
            self._watches.keep_up(resource, namespace, listing)
        return listing.objects

    def _after_a_marker(self, kind: Kind, mirror: Mirror) -> list[Obj] | None:
        resource, name = self.resource(kind), f"marker-{secrets.token_hex(8)}"
        # An app may be down meanwhile, so nothing is tried twice.
        send = partial(self._json, "mark a watch", patience=0, before_each_try=self.before_write)
        body = marker(kind, resource.api_version, name)
        create = partial(send, "POST", resource.path(STATE_NAMESPACE), body=body)
        try:
            objects = mirror.objects_after(name, create, _PATIENCE_WITH_A_WATCH)
        except (ApiError, UnreachableError) as error:
            log.info("%s", error.message)
            if isinstance(error, ApiError) and error.status != 429:
                self._markable.discard(kind)
            return None
        with suppress(ApiError, UnreachableError):
            send("DELETE", resource.path(STATE_NAMESPACE, name), body=_IN_THE_BACKGROUND)
        if objects is None:
            mirror.end()
        return objects

    def create(self, obj: Obj, *, dry_run: bool = False) -> Obj:
        """Returns the object of that name: the new one, or the one that was there already."""
        ref = Ref.of(obj)
        path = self.resource(ref.kind)._replace(api_version=obj["apiVersion"]).path(ref.namespace)
        try:
            created: Obj = _on_conflict()(self._write, f"create {ref}", "POST", path, obj, dry_run)
        except ApiError as error:
            # The quota is asked first, so it refuses to repeat the write that filled it.
            if error.over_quota and not dry_run and (existing := self.get(ref)):
                return existing
            if error.reason != "AlreadyExists":
                raise
            return self.require(ref)
        return created

    def patch(self, ref: Ref, patch: Obj, *, uid: str | None = None, dry_run: bool = False) -> Obj:
        """A JSON merge patch. Given a uid, the server refuses it on any other object."""
        if uid:
            patch = patch | {"metadata": patch.get("metadata", {}) | {"uid": uid}}
        arguments = (f"change {ref}", "PATCH", self._path(ref), patch, dry_run, _MERGE_PATCH)
        if "resourceVersion" in patch.get("metadata", {}):
            return self._write(*arguments)
        return _on_conflict()(self._write, *arguments)

    def update(
        self,
        ref: Ref,
        uid: str | None,
        change: Callable[[Obj], Obj | None],
        *,
        just_read: Obj | None = None,
    ) -> Obj:
        """Patches what `change` asks for, provided that the object is still as it saw it."""

        def attempt() -> Obj:
            nonlocal just_read
            live, just_read = just_read or self.require(ref, uid), None
            patch = change(live)
            if not patch:
                return live
            seen = {"resourceVersion": live["metadata"]["resourceVersion"]}
            return self.patch(ref, patch | {"metadata": patch.get("metadata", {}) | seen})

        return _on_conflict()(attempt)

    def ensure(self, obj: Obj) -> Obj:
        """Creates the object, or patches the one that exists to match."""
        ref = Ref.of(obj)
        return self.patch(ref, obj) if self.get(ref) else self.create(obj)

    def delete(
        self,
        ref: Ref,
        uid: str | None = None,
        *,
        orphan: bool = False,
        at_once: bool = False,
        dry_run: bool = False,
    ) -> None:
        """Asks for deletion. An object that is gone, or has another uid, is left alone."""
        body: Obj = {"propagationPolicy": "Orphan" if orphan else "Background"}
        if uid:
            body["preconditions"] = {"uid": uid}
        if at_once:
            body["gracePeriodSeconds"] = 0
        if dry_run:
            body["dryRun"] = ["All"]

        def attempt() -> None:
            try:
                self._write(f"delete {ref}", "DELETE", self._path(ref), body, dry_run)
            except ApiError as error:
                if error.status != 404 and not (error.status == 409 and self.is_gone(ref, uid)):
                    raise

        _on_conflict()(attempt)

    def try_evicting(self, pod: Ref) -> None:
        """A dry run. It is not repeated: a budget refuses with the status of a busy server."""
        # Kruise looks for the dry run in the body alone, and would else spend its budget.
        body = {
            "apiVersion": self.resource(BUDGET).api_version,
            "kind": "Eviction",
            "metadata": {"name": pod.name, "namespace": pod.namespace},
            "deleteOptions": {"dryRun": ["All"]},
        }
        path, query = f"{self._path(pod)}/eviction", {"dryRun": "All"}
        self._json(f"evict {pod}", "POST", path, query=query, body=body, patience=0)

    def is_gone(self, ref: Ref, uid: str | None = None) -> bool:
        live = self.get(ref)
        return live is None or bool(uid and uid_of(live) != uid)

    def may(
        self,
        verb: str,
        kind: Kind,
        namespace: str = "",
        name: str = "",
        user_and_groups: tuple[str, list[str]] | None = None,
    ) -> bool:
        attributes = {
            "verb": verb,
            "group": kind.group,
            "resource": self.resource(kind).plural,
            "namespace": namespace,
            "name": name,
        }
        asking = OTHERS_ACCESS_REVIEW if user_and_groups else ACCESS_REVIEW
        who = dict(zip(("user", "groups"), user_and_groups or (), strict=False))
        reviews = self.resource(asking)
        review = {
            "apiVersion": reviews.api_version,
            "kind": asking.name,
            "spec": {"resourceAttributes": attributes, **who},
        }
        answer = self._json("check access rights", "POST", reviews.path(), body=review)
        return bool(answer["status"]["allowed"])

    def logs(self, pod: Ref, lines: int = 200, container: str = "", previous: bool = False) -> str:
        return self.log_bytes(pod, lines, container, previous).decode(errors="replace")

    def log_bytes(self, pod: Ref, lines: int, container: str, previous: bool = False) -> bytes:
        query = {"tailLines": str(lines), "previous": str(previous).lower()}
        query |= {"container": container} if container else {}
        path = self.resource(POD).path(pod.namespace, pod.name) + "/log"
        return self._connection.send(f"read the log of {pod}", "GET", path, query=query, patience=2)

    def shell_in(self, pod: Ref, container: str) -> Shell:
        self.before_write()
        query = {"container": container, "command": "sh"}
        query |= dict.fromkeys(("stdin", "stdout", "stderr"), "true")
        path = f"{self._path(pod)}/exec"
        return Shell(self._connection.open_socket(f"run a shell in {pod}", path, query, PROTOCOL))

    def last_warning(self, obj: Obj) -> str | None:
        """The newest warning event about an object."""
        about = f"involvedObject.uid={uid_of(obj)},type=Warning"
        events = self.items(EVENT, Ref.of(obj).namespace, fields=about)
        newest = max(events, key=lambda event: event.get("lastTimestamp") or "", default=None)
        return str(newest.get("message", "")).strip() if newest else None

    def _path(self, ref: Ref) -> str:
        return self.resource(ref.kind).path(ref.namespace, ref.name)

    def _write(
        self,
        action: str,
        method: str,
        path: str,
        body: Obj,
        dry_run: bool,
        content_type: str = "application/json",
    ) -> Obj:
        try:
            return self._json(
                action,
                method,
                path,
                query={"dryRun": "All"} if dry_run else {},
                body=body,
                content_type=content_type,
                # An outage can outlast the lock.
                before_each_try=self.before_write,
            )
        except ApiError as error:
            # A webhook that may have side effects refuses every dry run, whatever it would say.
            if dry_run and error.status == 400 and "does not support dry run" in error.detail:
                return body
            raise

    def _json(self, action: str, method: str, path: str, **request: Any) -> Obj:
        answer: Obj = json.loads(self._connection.send(action, method, path, **request))
        return answer
