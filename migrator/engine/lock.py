"""One run at a time in a cluster: a Lease that its holder must keep renewing."""

import os
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple, Self

from migrator.cluster.client import Cluster
from migrator.model.errors import ConflictError, MigrateError
from migrator.model.identity import login_name
from migrator.model.kinds import LEASE
from migrator.model.objects import Obj, annotations_of, dig, uid_of
from migrator.model.well_known import STATE_NAMESPACE

_LEASE = LEASE.ref("nfs-migrator", STATE_NAMESPACE)
_JOURNAL, _NEWS = "nfs-migrator/journal", "nfs-migrator/progress"
_DURATION_SECONDS = 25
_RENEW_EVERY = 5.0
_TRUSTED_FOR = 15.0


class LockLostError(ConflictError):
    """Someone else may be acting now, so this process must not even clean up."""


class Holder(NamedTuple):
    identity: str
    journal: str
    expires: datetime
    news: str
    """What it said of its work when it last renewed the lock."""


def holder_of_lock(cluster: Cluster) -> Holder | None:
    return _holder(cluster.get(_LEASE), cluster.now())


def _holder(lease: Obj | None, now: datetime) -> Holder | None:
    identity, renewed = dig(lease, "spec", "holderIdentity"), dig(lease, "spec", "renewTime")
    if not (lease and identity and renewed):
        return None
    duration = timedelta(seconds=dig(lease, "spec", "leaseDurationSeconds", default=0))
    expires = datetime.fromisoformat(renewed) + duration
    journal, news = (annotations_of(lease).get(key, "") for key in (_JOURNAL, _NEWS))
    return Holder(identity, journal, expires, news) if expires > now else None


class Lock:
    def __init__(
        self,
        cluster: Cluster,
        journal_id: str,
        purpose: str,
        on_loss: Callable[[], None],
        news: Callable[[], str] = str,
    ) -> None:
        """The caller is the journal's only writer, so an earlier holder with its id is dead."""
        host = socket.gethostname()
        self._cluster = cluster
        self._journal = f"{journal_id}@{host}"
        self._identity = f"{login_name()}@{host} (pid {os.getpid()}, {purpose})"
        self._on_loss, self._news = on_loss, news
        self._renewing = threading.RLock()
        self._inside_renewal = False
        self._renewed = 0.0
        self._lost: LockLostError | None = None
        self._released = threading.Event()
        self._uid = ""

    def refuse_if_held(self, lease: Obj | None = None) -> None:
        holder = _holder(lease or self._cluster.get(_LEASE), self._cluster.now())
        if holder and holder.journal != self._journal:
            raise ConflictError(
                f"The lock is held by {holder.identity}.",
                "Let that run finish. If it has died, the lock expires within 30 s.",
            )

    def __enter__(self) -> Self:
        metadata = {"name": _LEASE.name, "namespace": _LEASE.namespace}
        self._uid = uid_of(
            self._cluster.create(
                {"apiVersion": "coordination.k8s.io/v1", "kind": LEASE.name, "metadata": metadata}
            )
        )

        def take(lease: Obj) -> Obj:
            self.refuse_if_held(lease)
            return self._claim()

        self._cluster.update(_LEASE, self._uid, take)
        self._renewed = time.time()
        self._cluster.before_write = self.check
        threading.Thread(target=self._keep_renewing, daemon=True).start()
        return self

    def __exit__(self, *_failure: object) -> None:
        self._released.set()
        # If this fails, the lease expires by itself.
        with suppress(MigrateError), self._renewing:
            self._cluster.delete(_LEASE, self._uid)

    @property
    def loss(self) -> LockLostError | None:
        return self._lost

    def check(self) -> None:
        """After a stall, such as a laptop's sleep, the lock is confirmed before the next write."""
        if self._lost:
            raise self._lost
        if time.time() - self._renewed > _TRUSTED_FOR:
            self._renew()

    def _claim(self) -> Obj:
        now = self._cluster.now().strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        return {
            "metadata": {"annotations": {_JOURNAL: self._journal, _NEWS: self._news()}},
            "spec": {
                "holderIdentity": self._identity,
                "leaseDurationSeconds": _DURATION_SECONDS,
                "renewTime": now,
            },
        }

    def _keep_renewing(self) -> None:
        while not self._released.wait(_RENEW_EVERY) and not self._lost:
            with suppress(MigrateError), self._renewing:
                if not self._released.is_set():
                    self._renew()

    def _renew(self) -> None:
        def renew(lease: Obj) -> Obj:
            if (holder := dig(lease, "spec", "holderIdentity")) != self._identity:
                raise ConflictError(f"it was taken by {holder}.")
            return self._claim()

        with self._renewing:
            if self._inside_renewal:  # The renewal is a write itself.
                return
            self._inside_renewal, asked = True, time.time()
            try:
                self._cluster.update(_LEASE, self._uid, renew)
                self._renewed = asked
            except ConflictError as error:
                self._lost = LockLostError(
                    f"The lock was lost: {error.message}",
                    "`migrate status` shows who has it now, and where the apps stand.",
                )
                self._on_loss()
                raise self._lost from None
            finally:
                self._inside_renewal = False
