"""Runs the CLI's entry point in this process, against a lab in memory.

For the length of one command it takes the place of the client library's request, the movers, the
clocks and the threads. The package has no switch for this.
"""

import gc
import io
import json
import os
import pkgutil
import secrets
import sys
import threading
import time
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, chdir, redirect_stderr, redirect_stdout
from datetime import datetime
from email.utils import formatdate
from functools import cache, partial
from importlib import import_module
from types import SimpleNamespace

import pytest
import tenacity
from kubernetes.client import ApiClient
from urllib3.exceptions import NewConnectionError

import migrator
from migrator.cli.main import main
from migrator.model.errors import InterruptError
from migrator.model.locations import PvRoot
from migrator.model.storage import claims_of
from migrator.model.well_known import is_scratch
from migrator.transfer.mover import OutOfReachError
from migrator.transfer.movers import open_mover
from tests.lab.process import Result
from tests.memory import rest, threads
from tests.memory.kinds import PV, namespace
from tests.memory.mover import StandInMover
from tests.memory.store import Refused
from tests.safety.effects import Point, watch_journal

SERVER, SECOND_SERVER = "https://127.0.0.1:1", "https://127.0.0.1:2"
"""Nothing connects to them."""


@cache
def _uses_of_the_outside():
    """Each global of the package that is one of these, with the name that it has here."""
    outside = {"time": time, "datetime": datetime, "threading": threading, "secrets": secrets}
    known = {id(value): name for name, value in (outside | {"open_mover": open_mover}).items()}
    names = (found.name for found in pkgutil.walk_packages(migrator.__path__, "migrator."))
    modules = [import_module(name) for name in names if ".agent" not in name]
    return [
        (module, attribute, known[id(value)])
        for module in modules
        for attribute, value in vars(module).items()
        if id(value) in known
    ]


class _LikeDatetime(type):
    def __instancecheck__(cls, instance):
        return isinstance(instance, datetime)


class _Reply:
    """What migrate uses of the client library's reply, and of urllib3's inside it."""

    def __init__(self, status, content, headers):
        self.status, self.headers, self.response = status, headers, self
        self.read = json.dumps(content).encode


class _Watch(AbstractContextManager):
    """A reply whose reader, on a thread of its own, is woken for each batch of events."""

    def __init__(self, request, cluster):
        self.status, self.response, self.cluster = 200, self, cluster
        self.request, self.events, self.reader = request, deque(), threading.current_thread()

    def __exit__(self, *_failure):
        return None

    def __iter__(self):
        while True:
            while self.events:
                yield json.dumps(self.events.popleft()).encode()
            self.reader.sleep()


class Command:
    """`on_point` is called just after each effect: an API write, a change by a mover, or a commit
    of the journal."""

    def __init__(self, lab, on_point):
        self._lab, self._on_point = lab, on_point
        self._timers, self._watches, self._seen, self._step = [], [], Counter(), "opening"
        self._tokens = 0

    def run(self, args, env):
        lab, args = self._lab, [str(arg) for arg in args]
        out, err = io.StringIO(), io.StringIO()
        with ExitStack() as stack:
            patches = stack.enter_context(pytest.MonkeyPatch.context())
            # OpenSSL would take longer to load the machine's authorities than a command takes.
            for variable in ("SSL_CERT_FILE", "SSL_CERT_DIR"):
                patches.setenv(variable, os.devnull)
            patches.setattr(os, "environ", lab.environment | (env or {}))
            patches.setattr(sys, "argv", ["migrate", *args])
            self._take_over(patches.setattr)
            stack.callback(gc.set_threshold, *gc.get_threshold())
            stack.callback(self._end_watches)
            for context in (chdir(lab.workdir), redirect_stdout(out), redirect_stderr(err)):
                stack.enter_context(context)
            try:
                main(args, "migrate")
            except SystemExit as end:
                if end.code == InterruptError.exit_code:  # That Ctrl-C was meant for pytest.
                    raise KeyboardInterrupt from None
                return Result(["migrate", *args], end.code, out.getvalue(), err.getvalue())

    def _take_over(self, replace):
        clock, wait, own_thread = self._lab.clock, threading.Event.wait, threading.current_thread()
        timer = partial(threads.Timer, clock, self._timers)
        stand_ins = {
            "time": _like(time, time=clock.time, monotonic=clock.time),
            "datetime": _LikeDatetime("datetime", (datetime,), {"now": staticmethod(clock.now)}),
            "threading": _like(threading, Thread=_thread, Timer=timer),
            "secrets": _like(secrets, token_hex=self._token),
            "open_mover": self._open_mover,
        }
        for module, attribute, name in _uses_of_the_outside():
            replace(module, attribute, stand_ins[name])

        def pause(event, timeout=None):
            if timeout is None or threading.current_thread() is not own_thread:
                return wait(event, timeout)
            if not event.is_set():
                self._pause(timeout)
            return event.is_set()

        replace(threading.Event, "wait", pause)
        replace(tenacity, "time", stand_ins["time"])
        replace(tenacity.nap, "time", _like(time, sleep=self._pause))
        replace(ThreadPoolExecutor, "submit", threads.submit_inline)
        replace(ApiClient, "call_api", self._serve)
        for cluster in self._lab.clusters:
            replace(cluster.store, "on_change", partial(self._queue_for_watches, cluster))
        watch_journal(self._before_a_commit, replace)

    def _token(self, size=32):
        self._tokens += 1
        return self._lab.token(self._tokens)[: 2 * size]

    def _pause(self, seconds):
        self._lab.pass_time(seconds)
        self._wake_watches()
        for timer in [timer for timer in self._timers if timer.due <= self._lab.clock.seconds]:
            timer.fire()

    def _passing(self, effect):
        self._seen[self._step, effect] += 1
        self._on_point(Point("after", self._step, effect, self._seen[self._step, effect]))

    def _before_a_commit(self, effect, step):
        self._step = step or self._step
        return partial(self._passing, effect)

    def _open_mover(self, options, cluster, *_more, **_named):
        named = (
            one for one in self._lab.clusters if cluster and one.server == cluster.identity.server
        )
        lab = next(named, self._lab)

        def path_of(folder):
            if not isinstance(folder, PvRoot):
                return lab.servers.mount(folder.server, folder.path)
            if not (pv := lab.store.get(PV, folder.pv)):
                return lab.dir / "no such volume"
            if "ReadWriteOncePod" in pv["spec"]["accessModes"] and _is_mounted(lab, pv):
                raise OutOfReachError(f"{folder} is ReadWriteOncePod, and a pod has it.")
            return lab.servers.folder_of(pv["spec"])

        def passing(moment):
            self._passing(f"mover {moment}")
            for one in lab.clusters:
                one.kubelet.write()

        return StandInMover(
            options.mover, path_of, lab.dir / "hosts/nas/tmp/nfs-migrator-0", passing
        )

    def _serve(self, method, url, headers, body, **_options):
        [lab] = [one for one in self._lab.clusters if url.startswith(f"{one.server}/")]
        if not lab.is_reachable:
            raise NewConnectionError(None, "Connection refused")
        url = url.removeprefix(lab.server)
        if "/log?" in url:  # No pod here says anything.
            return _Reply(200, "", {})
        status, request = 200, rest.parse(method, url)
        user, revision = headers["authorization"].removeprefix("Bearer "), lab.store.revision
        sent = body and json.loads(json.dumps(body))
        try:
            reply = (
                rest.answer(lab.store, request, sent, user, headers["user-agent"])
                if request
                else rest.discover(url)
            )
        except Refused as refusal:
            status, reply = refusal.status, {"reason": refusal.reason, "message": refusal.message}
        if request and request.verb == "watch" and status == 200:
            self._watches.append(_Watch(request, lab))
            return self._watches[-1]
        if lab.store.revision != revision and request.resource.kind != "Event":
            self._passing(f"{method} {request.resource.plural}")
            lab.react_to(request.resource.kind)
            self._wake_watches()
        said = {} if request else {"Date": formatdate(lab.clock.seconds, usegmt=True)}
        return _Reply(status, reply, said)

    def _queue_for_watches(self, cluster, event, obj):
        for watch in (watch for watch in self._watches if watch.cluster is cluster):
            asked = watch.request
            if asked.resource.kind == obj["kind"] and asked.namespace in (None, namespace(obj)):
                watch.events.append({"type": event, "object": obj})

    def _wake_watches(self):
        for watch in self._watches:
            if watch.events:
                watch.reader.wake()

    def _end_watches(self):
        for watch in self._watches:
            watch.events.append({"type": "ERROR"})
        self._wake_watches()


def _is_mounted(lab, pv):
    holder = pv["spec"]["claimRef"]
    claim = lab.store.get("PersistentVolumeClaim", holder["name"], holder["namespace"])
    pods = (pod for pod in lab.store.list("Pod", holder["namespace"]) if not is_scratch(pod))
    return (claim and claim["spec"].get("volumeName") == pv["metadata"]["name"]) and any(
        holder["name"] in claims_of(pod) and pod["status"]["phase"] == "Running" for pod in pods
    )


def _like(module, **changes):
    return SimpleNamespace(**vars(module) | changes)


def _thread(target, **options):
    is_a_watch = target.__module__.startswith("migrator.cluster")
    return (threads.InTurn if is_a_watch else threads.PutOff)(target, **options)
