"""A proxy on the lab's loopback, between the CLI and the API server, that fails on demand."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import yaml

from tests.lab.api import ApiError


class Request(NamedTuple):
    method: str
    path: str
    body: bytes
    content_type: str


def forward(lab, request):
    """The API server's status and reply."""
    body = json.loads(request.body) if request.body else None
    try:
        return 200, lab.api.text(request.method, request.path, body, request.content_type)
    except ApiError as error:
        return error.status, str(error).partition(f"{request.path}: ")[2]


def refusal(status, reason=""):
    return status, json.dumps({"reason": reason, "message": f"the proxy says {status}"})


@contextmanager
def api_proxy(lab, answer):
    """Yields a kubeconfig. `answer(request)` gives a status and a reply, or None to hang up."""

    class Handler(BaseHTTPRequestHandler):
        def serve(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            request = Request(self.command, self.path, body, self.headers["Content-Type"])
            # It passes on only whole replies, so the CLI must do without its watches.
            if reply := refusal(403) if "watch=" in self.path else answer(request):
                self.send_response_only(reply[0])
                self.send_header("Content-Length", str(len(reply[1].encode())))
                self.end_headers()
                self.wfile.write(reply[1].encode())

        do_GET = do_POST = do_PATCH = do_DELETE = serve

    with ThreadingHTTPServer(None, Handler, bind_and_activate=False) as server:
        server.socket.close()
        server.socket = lab.socket()
        server.socket.bind(("127.0.0.1", 0))
        server.socket.listen(64)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        config = yaml.safe_load(lab.kubeconfig.read_text())
        address = f"http://127.0.0.1:{server.socket.getsockname()[1]}"
        config["clusters"][0]["cluster"] = {"server": address}
        config["users"][0]["user"] = {}
        path = lab.workdir / "proxy.kubeconfig"
        path.write_text(yaml.safe_dump(config))
        try:
            yield path
        finally:
            server.shutdown()
