"""A loopback relay in front of an sshd, which can fail as a network does."""

import socket
import threading
from contextlib import suppress


class Relay:
    def __init__(self, port):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._links, self._lost = [], set()
        threading.Thread(target=self._accept, args=(port,), daemon=True).start()

    def fall_silent(self):
        """The present connections carry nothing more, and neither end is told."""
        self._lost.update(end for link in self._links for end in link)

    def cut(self):
        """The client sees its connections end; the server is not told."""
        self.fall_silent()
        for client, _ in list(self._links):
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    def close(self):
        for end in [self._listener, *(end for link in self._links for end in link)]:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
            end.close()

    def _accept(self, port):
        with suppress(OSError):
            while True:
                link = self._listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                self._links.append(link)
                for ends in (link, link[::-1]):
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, sink):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                if source not in self._lost:
                    sink.sendall(data)
