"""Where each API listens. Every address is on loopback."""

import socket
from contextlib import ExitStack
from dataclasses import dataclass

# By the service's type in the catalog.
PATHS = {
    "identity": "/v3",
    "placement": "",
    "image": "",
    "network": "",
    "volumev3": "/v3/%(project_id)s",
    "compute": "/v2.1",
}


@dataclass(frozen=True)
class Ports:
    """As in most real clouds, the internal endpoints are plain HTTP and the public ones have TLS."""

    internal: dict[str, int]
    public: dict[str, int]

    @classmethod
    def unused(cls) -> "Ports":
        with ExitStack() as held:

            def take() -> dict[str, int]:
                listeners = {name: held.enter_context(socket.create_server(("127.0.0.1", 0))) for name in PATHS}
                return {name: listener.getsockname()[1] for name, listener in listeners.items()}

            return cls(internal=take(), public=take())

    def url(self, service: str) -> str:
        return f"http://127.0.0.1:{self.internal[service]}{PATHS[service]}"

    def public_url(self, service: str) -> str:
        return f"https://127.0.0.1:{self.public[service]}{PATHS[service]}"
