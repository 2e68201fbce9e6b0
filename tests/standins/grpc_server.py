"""Just enough gRPC and protobuf for a STAND-IN to answer the kubelet's unary calls."""

import socketserver
import threading
from collections import defaultdict

import h2.config
import h2.connection
import h2.events

_INTERNAL, _UNIMPLEMENTED = "13", "12"


class CallFailed(Exception):
    pass


def decode(message):
    """Maps each field's number to its values: integers, or bytes for all else that CSI uses."""
    fields, stream = defaultdict(list), iter(message)
    while (key := _varint(stream)) is not None:
        value = _varint(stream)
        fields[key >> 3].append(bytes(next(stream) for _ in range(value)) if key & 7 else value)
    return fields


def decode_map(entries):
    pairs = map(decode, entries)
    return {pair[1][0].decode(): b"".join(pair[2]).decode() for pair in pairs}


def encode(*texts):
    """A message whose fields 1, 2, ... are these strings, each under 128 bytes."""
    fields = enumerate(map(str.encode, texts), start=1)
    return b"".join(bytes([number << 3 | 2, len(text)]) + text for number, text in fields)


def _varint(stream):
    value = 0
    for position, byte in enumerate(stream):
        value |= (byte & 0x7F) << 7 * position
        if byte < 0x80:
            return value
    return None


def listen(path, methods):
    """Serves `methods`, a map from a call's name to a function of its fields, on a Unix socket."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            settings = h2.config.H2Configuration(client_side=False, header_encoding="utf-8")
            connection = h2.connection.H2Connection(settings)
            connection.initiate_connection()
            names, bodies = {}, defaultdict(bytes)
            while data := self.request.recv(65536):
                for event in connection.receive_data(data):
                    if isinstance(event, h2.events.RequestReceived):
                        names[event.stream_id] = dict(event.headers)[":path"].rpartition("/")[2]
                    elif isinstance(event, h2.events.DataReceived):
                        bodies[event.stream_id] += event.data
                    elif isinstance(event, h2.events.StreamEnded):
                        stream = event.stream_id
                        _reply(connection, stream, methods.get(names[stream]), bodies[stream][5:])
                self.request.sendall(connection.data_to_send())

    path.unlink(missing_ok=True)
    server = socketserver.ThreadingUnixStreamServer(str(path), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()


def _reply(connection, stream, method, request):
    connection.send_headers(stream, [(":status", "200"), ("content-type", "application/grpc")])
    trailers = [("grpc-status", "0" if method else _UNIMPLEMENTED)]
    try:
        if method:
            answer = method(decode(request)) or b""
            connection.send_data(stream, b"\0" + len(answer).to_bytes(4) + answer)
    except CallFailed as failure:
        trailers = [("grpc-status", _INTERNAL), ("grpc-message", " ".join(str(failure).split()))]
    connection.send_headers(stream, trailers, end_stream=True)
