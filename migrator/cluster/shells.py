"""A shell in a running container, as `kubectl exec -i POD -- sh` gives one."""

import queue
import selectors
import threading
from contextlib import suppress

from websocket import ABNF, WebSocket, WebSocketException

PROTOCOL = "v4.channel.k8s.io"
"""Each message begins with its stream's number."""

_STDIN, _STDOUT, _STDERR = b"\0", b"\1", b"\2"
_MESSAGE = 1 << 15


class Shell:
    def __init__(self, socket: WebSocket) -> None:
        self._socket = socket
        self._messages: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._has_ended = False
        # TLS does not let one thread read while another writes.
        self._turn = threading.Lock()
        threading.Thread(target=self._listen, daemon=True).start()

    def send(self, data: bytes) -> None:
        for start in range(0, len(data), _MESSAGE):
            try:
                with self._turn:
                    self._socket.send_binary(_STDIN + data[start : start + _MESSAGE])
            except WebSocketException as error:
                raise ConnectionError(str(error)) from None

    def receive(self, patience: float) -> tuple[bytes, bytes, bool]:
        """Its stdout and stderr since the last call, and whether they have ended."""
        messages: list[bytes] = []
        with suppress(queue.Empty):
            while not self._has_ended:
                message = self._messages.get(timeout=0 if messages else patience)
                self._has_ended = message is None
                messages.append(message or b"")
        stdout, stderr = (
            b"".join(message[1:] for message in messages if message[:1] == stream)
            for stream in (_STDOUT, _STDERR)
        )
        return stdout, stderr, self._has_ended

    def close(self) -> None:
        with suppress(OSError):
            self._socket.abort()  # type: ignore[no-untyped-call]

    def _listen(self) -> None:
        """Also while nobody asks, since the API server drops a client that answers no ping."""
        connection = self._socket.sock
        assert connection, "it is connected"
        with (
            suppress(OSError, ValueError, WebSocketException),
            selectors.DefaultSelector() as ready,
        ):
            ready.register(connection, selectors.EVENT_READ)
            while True:
                if not getattr(connection, "pending", int)():
                    ready.select()
                with self._turn:
                    kind, message = self._socket.recv_data(control_frame=True)
                if kind == ABNF.OPCODE_CLOSE:
                    break
                if kind == ABNF.OPCODE_BINARY:
                    self._messages.put(message)
        self._messages.put(None)
        with self._turn:
            self._socket.shutdown()  # type: ignore[no-untyped-call]
