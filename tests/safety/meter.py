"""A relay between the CLI and the API server that counts bytes, and can hold up watches."""

import selectors
import socket
import ssl
import threading
from contextlib import suppress

import yaml

_CHUNK = 1 << 16


class Meter:
    """Its client speaks plain HTTP on the lab's loopback, with the login of `kubeconfig`."""

    def __init__(self, lab, kubeconfig=None):
        self.bytes_read = 0
        self.stalls_watches = False
        """Their connections stay open, and carry nothing more."""
        self.on_request = lambda data: None
        self._lab, self._turn = lab, threading.Lock()
        self._tls = ssl.create_default_context(cafile=lab.dir / "pki/tls.crt")
        self._listener = lab.socket()
        self._listener.bind(("127.0.0.1", 0))
        self._listener.listen(64)
        config = yaml.safe_load((kubeconfig or lab.kubeconfig).read_text())
        address = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        config["clusters"][0]["cluster"] = {"server": address}
        self.kubeconfig = lab.workdir / "meter.kubeconfig"
        self.kubeconfig.write_text(yaml.safe_dump(config))
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client):
        upstream = self._lab.socket()
        upstream.connect(("127.0.0.1", 443))
        for end in (client, upstream):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        is_watch = False
        with (
            suppress(OSError),
            client,
            self._tls.wrap_socket(upstream, server_hostname="127.0.0.1") as server,
            selectors.DefaultSelector() as selector,
        ):
            selector.register(client, selectors.EVENT_READ)
            selector.register(server, selectors.EVENT_READ)
            while True:
                for ready, _ in selector.select():
                    if ready.fileobj is client:
                        if not (data := client.recv(_CHUNK)):
                            return
                        is_watch = b"watch=true" in data
                        self.on_request(data)
                        server.sendall(data)
                    elif (data := _arrived(server)) == b"":
                        return
                    elif data and not (is_watch and self.stalls_watches):
                        with self._turn:
                            self.bytes_read += len(data)
                        client.sendall(data)


def _arrived(server):
    """None where TLS only had something of its own to say."""
    server.setblocking(False)
    try:
        return server.recv(_CHUNK)
    except ssl.SSLWantReadError:
        return None
    finally:
        server.setblocking(True)
