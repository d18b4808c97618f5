"""Stands in for the cluster's DNS. A name's address is in the file /run/names/NAME."""

import socket
import struct
from pathlib import Path

HEADER = 12
TYPE_A = 1
FOUND, NO_SUCH_NAME = 0x8580, 0x8583


def read_question(query: bytes) -> tuple[str, int, int]:
    """Gives its name, its type, and where it ends."""
    labels, at = [], HEADER
    while length := query[at]:
        labels.append(query[at + 1 : at + 1 + length].decode())
        at += 1 + length
    (kind,) = struct.unpack_from("!H", query, at + 1)
    return ".".join(labels), kind, at + 5


def answer(query: bytes) -> bytes:
    name, kind, end = read_question(query)
    file = Path("/run/names", name)
    flags, record = (FOUND if file.is_file() else NO_SUCH_NAME), b""
    if flags == FOUND and kind == TYPE_A:
        same_name = 0xC000 + HEADER
        record = struct.pack("!HHHIH", same_name, TYPE_A, 1, 0, 4)
        record += socket.inet_aton(file.read_text().strip())
    counts = struct.pack("!5H", flags, 1, bool(record), 0, 0)
    return query[:2] + counts + query[HEADER:end] + record


server = socket.socket(type=socket.SOCK_DGRAM)
server.bind(("10.96.0.10", 53))
while True:
    query, client = server.recvfrom(4096)
    server.sendto(answer(query), client)
