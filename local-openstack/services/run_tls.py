"""The public endpoints, under a new private certificate authority: `run_tls.py PUBLIC_PORT=INTERNAL_PORT...`."""

import asyncio
import ssl
import sys
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from ipaddress import IPv4Address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

LOOPBACK = "127.0.0.1"
AUTHORITY = "Local OpenStack"


def write_certificates() -> None:
    authority_key, server_key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))

    def issue(subject: str, key: ec.EllipticCurvePrivateKey, extension: x509.ExtensionType) -> bytes:
        subject_name, issuer_name = (x509.Name.from_rfc4514_string(f"CN={name}") for name in (subject, AUTHORITY))
        now = datetime.now(UTC)
        builder = x509.CertificateBuilder(
            issuer_name=issuer_name,
            subject_name=subject_name,
            public_key=key.public_key(),
            serial_number=x509.random_serial_number(),
            not_valid_before=now - timedelta(days=1),
            not_valid_after=now + timedelta(days=30),
        )
        signed = builder.add_extension(extension, critical=True).sign(authority_key, hashes.SHA256())
        return bytes(signed.public_bytes(Encoding.PEM))

    Path("ca.pem").write_bytes(issue(AUTHORITY, authority_key, x509.BasicConstraints(ca=True, path_length=0)))
    address = x509.SubjectAlternativeName([x509.IPAddress(IPv4Address(LOOPBACK))])
    private = server_key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    Path("server.pem").write_bytes(issue(LOOPBACK, server_key, address) + private)


async def copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    with closing(sink), suppress(OSError):
        while data := await source.read(1 << 16):
            sink.write(data)
            await sink.drain()


async def forward(port: int, from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
    with closing(to_client):
        from_api, to_api = await asyncio.open_connection(LOOPBACK, port)
        await asyncio.gather(copy(from_client, to_api), copy(from_api, to_client))


async def serve(routes: list[str]) -> None:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("server.pem")
    servers = []
    for route in routes:
        public, internal = map(int, route.split("="))
        servers.append(await asyncio.start_server(partial(forward, internal), LOOPBACK, public, ssl=context))
    await asyncio.gather(*(server.serve_forever() for server in servers))


write_certificates()
asyncio.run(serve(sys.argv[1:]))
