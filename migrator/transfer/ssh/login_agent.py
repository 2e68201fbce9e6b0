"""An agent in memory, which lets one server log in to another without holding a key."""

import struct
import threading
from contextlib import suppress

import paramiko
from paramiko.message import Message

from migrator.transfer.ssh.connection import NETWORK_ERRORS, Connection

_FAILURE, _LIST, _LISTED, _SIGN, _SIGNED = (bytes([code]) for code in (5, 11, 12, 13, 14))
_LOGIN_REQUEST = bytes([50])
_RSA_ALGORITHMS = {2: "rsa-sha2-256", 4: "rsa-sha2-512"}
_LONGEST_REQUEST = 256 * 1024
_signing = threading.Lock()


class LoginAgent:
    """Offers only the key that made `connection`, and signs only logins as that user."""

    def __init__(self, connection: Connection) -> None:
        assert connection.identity, "a password is never lent"
        self._key = connection.identity
        self._user = connection.config.user

    def __call__(self, channel: paramiko.Channel) -> None:
        threading.Thread(target=self._serve, args=(channel,), daemon=True).start()

    def _serve(self, channel: paramiko.Channel) -> None:
        with suppress(*NETWORK_ERRORS), channel, channel.makefile("rb") as requests:
            while len(header := requests.read(4)) == 4:
                (size,) = struct.unpack(">I", header)
                if size > _LONGEST_REQUEST:
                    return
                answer = self.answer(requests.read(size))
                channel.sendall(struct.pack(">I", len(answer)) + answer)

    def answer(self, data: bytes) -> bytes:
        request, key = Message(data), self._key
        blob = key.public_blob.key_blob if key.public_blob else key.asbytes()
        kind = request.get_byte()
        if kind == _LIST:
            return _LISTED + Message().add_int(1).add_string(blob).add_string("migrate").asbytes()
        if kind != _SIGN or request.get_binary() != blob:
            return _FAILURE
        challenge = request.get_binary()
        login = Message(challenge)
        login.get_binary()
        if login.get_byte() != _LOGIN_REQUEST or login.get_binary() != self._user.encode():
            return _FAILURE
        with _signing:
            signature = key.sign_ssh_data(challenge, _RSA_ALGORITHMS.get(request.get_int()))
        return _SIGNED + Message().add_string(bytes(signature)).asbytes()
