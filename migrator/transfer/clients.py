"""Reads what clients.sh answered."""

import ipaddress
import re

from migrator.model.folders import clean_path, is_within, server_key
from migrator.model.servers import Client, ServerFacts
from migrator.transfer.script import Record, printable

_OCTAL = re.compile(r"\\([0-7]{3})")
_RMTAB_LINE = re.compile(r"(.+?):(/.*):0x[0-9a-f]+")


def server_facts(records: list[Record]) -> ServerFacts:
    def said(wanted: str) -> list[str]:
        return list(dict.fromkeys(value for name, value in records if name == wanted and value))

    sockets = [line.split() for line in said("socket")]
    clients = [
        Client(server_key(address), "it has an NFSv4 session", True) for address in said("session")
    ]
    clients += [
        Client(_address(peer), "it is connected to port 2049", True)
        for state, peer in sockets
        if state == "01"
    ]
    clients += [
        Client(address, f"rmtab has its mount of {path}", False)
        for address, path in _mounts(records)
    ]
    best_evidence = {client.address: client for client in reversed(clients)}
    return ServerFacts(
        names=said("name"),
        exports=[_unescaped(path) for path in said("export")],
        clients=sorted(best_evidence.values()),
        is_serving=bool(sockets),
    )


def users_in(records: list[Record]) -> list[str]:
    here = dict(records)["here"]
    users = [
        f"the client {server_key(value)} has a file of it open"
        for name, value in records
        if name == "opened"
    ]
    return users + [
        f"the client {address} has mounted {path}, as /var/lib/nfs/rmtab has it"
        for address, path in _mounts(records)
        if is_within(path, here)
    ]


def _mounts(records: list[Record]) -> list[tuple[str, str]]:
    lines = (_RMTAB_LINE.fullmatch(value) for name, value in records if name == "mounted")
    return [(printable(line[1].replace(";", ":")), clean_path(line[2])) for line in lines if line]


def _unescaped(path: str) -> str:
    return _OCTAL.sub(lambda found: chr(int(found[1], 8)), path)


def _address(digits: str) -> str:
    """/proc/net writes each four bytes in the server's order, which is taken for little-endian."""
    packed = b"".join(bytes.fromhex(digits[at : at + 8])[::-1] for at in range(0, len(digits), 8))
    address = ipaddress.ip_address(packed)
    return str(getattr(address, "ipv4_mapped", None) or address)
