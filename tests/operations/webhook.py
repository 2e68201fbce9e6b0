"""A webhook on the lab's loopback."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SECRET = "T0KEN-0F-THE-H00K"


@contextmanager
def serving(lab, handler, tls=None):
    """Yields the port."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), handler, bind_and_activate=False)
    server.socket.close()
    server.socket = lab.socket()
    server.socket.bind(("127.0.0.1", 0))
    server.socket.listen()
    if tls:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        yield server.socket.getsockname()[1]
    finally:
        server.shutdown()
        server.server_close()


@contextmanager
def webhook(lab):
    """Yields its URL, and the list of what was posted."""
    posts = []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    with serving(lab, Receiver) as port:
        yield f"http://127.0.0.1:{port}/{SECRET}", posts


@contextmanager
def dead_webhook(lab):
    """It accepts connections, and never answers."""
    with lab.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        listener.listen()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/{SECRET}"
