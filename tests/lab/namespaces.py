"""Starts processes and opens sockets inside a lab, from a process that stays outside it."""

import ctypes
import os
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

_libc = ctypes.CDLL(None, use_errno=True)


def within(pid, namespace, action):
    """Calls `action` on a throw-away thread that has joined one namespace of process `pid`."""

    def join_and_act():
        with Path(f"/proc/{pid}/ns/{namespace}").open("rb") as handle:
            if _libc.setns(handle.fileno(), 0):
                raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        return action()

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(join_and_act).result()


def socket_within(pid):
    """A TCP socket that belongs to the network of process `pid`, to connect or to listen."""
    return within(pid, "net", socket.socket)
