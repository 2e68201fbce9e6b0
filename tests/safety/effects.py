"""Sees each outside effect of the CLI by wrapping its libraries, and dies or waits at chosen ones.

An effect is an API write, a remote command or a journal commit. It belongs to an actor: an app, or
the run itself. Apps are independent, so one run can be cut off at another point in each: an app
that reaches its point has no effect from then on, and the process is killed with the last one.
"""

import json
import os
import re
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from typing import NamedTuple

RUN = "the run"
_actor = ContextVar("actor", default=None)  # None on the threads that renew the lock and announce
_RESOURCE = re.compile(r"/(?:api|apis/[^/]+)/[^/]+/(?:namespaces/[^/]+/)?([^/?]+)")


class Point(NamedTuple):
    when: str  # "before" or "after"
    step: str
    effect: str
    number: int = 1  # among the actor's equal effects in that step

    def __str__(self):
        return f"{self.when} {self.effect} #{self.number} in {self.step}"


def beginning_of(step):
    return Point("after", step, "journal begun")


def flag_of(actor):
    """The name of the file that exists while it is held."""
    return f"held {actor.replace('/', ' ')}"


class Death(BaseException):
    """Ends an app's thread while the other apps go on to their points."""


class Tripwire:
    """`kills` and `holds` map an actor to points. A hold lasts until its file is removed."""

    def __init__(self, folder, kills, holds):
        self._folder, self._kills, self._holds = folder, kills, holds
        self._log = os.open(folder / "effects", os.O_WRONLY | os.O_APPEND)
        self._steps, self._seen, self._dead, self._rounds = {}, Counter(), set(), []

    def install(self):
        _actor.set(RUN)
        self._follow_threads()
        self._wrap_api()
        self._wrap_ssh()
        watch_journal(self._before)

    def _before(self, effect, step=None):
        """Returns what to call once the effect has happened."""
        actor = _actor.get()
        if actor is None:
            return lambda: None
        step = self._steps[actor] = step or self._steps.get(actor, "opening")
        self._seen[actor, step, effect] += 1
        number = self._seen[actor, step, effect]
        self._reach(actor, Point("before", step, effect, number))
        return lambda: self._reach(actor, Point("after", step, effect, number))

    def _reach(self, actor, point):
        if self._dead and actor == RUN:
            os.killpg(0, signal.SIGKILL)
        if actor in self._dead:
            raise Death
        fatal = point in self._kills.get(actor, ())
        os.write(self._log, f"{json.dumps([actor, len(self._rounds), point, fatal])}\n".encode())
        if fatal:
            self._dead.add(actor)
            if self._dead >= set(self._kills):
                os.killpg(0, signal.SIGKILL)
            raise Death
        if point in self._holds.get(actor, ()):
            flag = self._folder / flag_of(actor)
            flag.touch()
            while flag.exists():
                time.sleep(0.02)

    def _follow_threads(self):
        submit = ThreadPoolExecutor.submit

        def submit_as_actor(pool, work, *args, **options):
            context = copy_context()
            if args and type(args[0]).__name__ == "App":
                context.run(_actor.set, args[0].name)
                if pool not in self._rounds:
                    self._rounds.append(pool)
            return submit(pool, context.run, work, *args, **options)

        ThreadPoolExecutor.submit = submit_as_actor

    def _wrap_api(self):
        from urllib3 import HTTPConnectionPool

        urlopen = HTTPConnectionPool.urlopen

        def watched(pool, method, url, *args, **options):
            if method == "GET" or "dryRun" in url or "reviews" in url or _actor.get() is None:
                return urlopen(pool, method, url, *args, **options)
            after = self._before(f"{method} {_RESOURCE.search(url)[1]}")
            response = urlopen(pool, method, url, *args, **options)
            after()
            return response

        HTTPConnectionPool.urlopen = watched

    def _wrap_ssh(self):
        from paramiko import Channel

        sendall, recv = Channel.sendall, Channel.recv

        def watched_send(channel, data):
            if call := re.search(rb'eval "\$program"; serve (?:supervise )?(\w+)', data):
                channel.after = self._before(f"ssh {call[1].decode()}")
            elif order := re.fullmatch(rb"(live|final|checksum|check|seal)\n", data):
                channel.after = self._before(f"ssh {order[1].decode()}")
            return sendall(channel, data)

        def watched_receive(channel, size):
            data = recv(channel, size)
            # An agent that stays says when it has carried out an order.
            if re.search(b"migrate:(exit|done)=", data) and (after := channel.after):
                channel.after = None
                after()
            return data

        Channel.sendall, Channel.recv = watched_send, watched_receive


def watch_journal(before, replace=setattr):
    """`before` gets the effect, and the step that it begins. It returns what to call afterwards."""
    from sqlalchemy.engine.default import DefaultDialect

    execute, commit = DefaultDialect.do_execute, DefaultDialect.do_commit
    last = threading.local()

    def watched_execute(dialect, cursor, statement, parameters, context=None):
        last.row = context.compiled_parameters[0] if context and context.isinsert else {}
        return execute(dialect, cursor, statement, parameters, context)

    def watched_commit(dialect, connection):
        outcome = last.row.get("outcome", "record")
        after = before(f"journal {outcome}", last.row["step"] if outcome == "begun" else None)
        commit(dialect, connection)
        after()

    replace(DefaultDialect, "do_execute", watched_execute)
    replace(DefaultDialect, "do_commit", watched_commit)
