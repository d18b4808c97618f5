"""Starts the services, and makes sure that none outlives this program."""

import ctypes
import signal
import socket
import subprocess
import time
from collections.abc import Iterable
from pathlib import Path

import packages
from addresses import Ports
from failure import Failure, last_lines

# By availability zone, the driver of its one host. The small one has two CPUs, so it is easy to fill.
ZONES = {"az-a": "fake.FakeDriver", "az-b": "fake.FakeDriver", "az-small": "fake.SmallFakeDriver"}
LONGEST_START_SECONDS = 900
PR_SET_PDEATHSIG = 1


class Services:
    def __init__(self, state: Path, root: Path, ports: Ports) -> None:
        self.state, self.root, self.ports = state, root, ports
        self.running: dict[str, subprocess.Popen[bytes]] = {}

    def start(self, names: Iterable[str]) -> None:
        folders = {f"OS_{project}_CONFIG_DIR": str(self.state) for project in ("KEYSTONE", "PLACEMENT")}
        for name in names:
            with self.log(name).open("wb") as log:
                self.running[name] = subprocess.Popen(
                    [packages.PYTHON, *self.arguments(name)],
                    cwd=self.state,
                    env=packages.environment(self.root) | folders,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                    preexec_fn=end_with_parent,
                )

    def arguments(self, name: str) -> list[str]:
        internal, public = self.ports.internal, self.ports.public
        port = str(internal.get(name))
        return {
            "identity": ["-m", "run_wsgi", "keystone.server.wsgi", "initialize_public_application", port],
            "placement": ["-m", "run_wsgi", "placement.wsgi", "init_application", port],
            "image": ["-c", "from glance.cmd.api import main; main()", "--config-file", "glance.conf"],
            "network": [f"{self.root}/usr/bin/neutron-server", "--config-file", "neutron.conf"],
            "volumev3": ["-m", "run_cinder"],
            "compute": ["-m", "run_nova", *(f"{zone}={driver}" for zone, driver in ZONES.items())],
            "tls": ["-m", "run_tls", *(f"{public[service]}={internal[service]}" for service in public)],
        }[name]

    def log(self, name: str) -> Path:
        return self.state / f"{name}.log"

    def wait_for(self, ports: Iterable[int]) -> None:
        deadline = time.monotonic() + LONGEST_START_SECONDS
        for port in ports:
            while not is_listening(port):
                self.check_running()
                if time.monotonic() > deadline:
                    raise Failure(f"nothing listens on port {port} yet; the logs are in {self.state}")
                time.sleep(0.2)

    def check_running(self) -> None:
        for name, process in self.running.items():
            if process.poll() is not None:
                raise Failure(f"the {name} service has ended:\n{last_lines(self.log(name).read_text())}")

    def stop(self) -> None:
        for process in self.running.values():
            process.kill()
            process.wait()


def end_with_parent() -> None:
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
