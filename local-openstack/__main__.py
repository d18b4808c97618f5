"""Runs real Keystone, Placement, Glance, Neutron, Cinder and Nova on loopback, with a fake hypervisor."""

import argparse
import fcntl
import hashlib
import json
import select
import shutil
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import contents
import databases
import packages
import settings
from addresses import Ports
from failure import Failure
from processes import Services

HERE = Path(__file__).resolve().parent
TARGET = HERE.parent / "target"
# Proves that a folder is this program's to empty.
MARKER = ".local-openstack"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 local-openstack", description=__doc__)
    parser.add_argument(
        "--state", type=Path, default=TARGET / "openstack", help="the folder for clouds.yaml, databases and logs"
    )
    parser.add_argument("--until-eof", action="store_true", help="stop when standard input closes")
    arguments = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    state = arguments.state.resolve()
    root, template = install(TARGET / "tools/openstack")
    with emptied(state):
        shutil.copytree(template, state, dirs_exist_ok=True)
        services = Services(state, root, Ports.unused())
        try:
            start(services)
            print(f"# OpenStack is ready, and Ctrl-C stops it. This is {state}/clouds.yaml:")
            print((state / "clouds.yaml").read_text(), end="", flush=True)
            while not (arguments.until_eof and input_has_ended()):
                services.check_running()
                time.sleep(0.5)
        finally:
            services.stop()


def install(cache: Path) -> tuple[Path, Path]:
    """Returns the unpacked packages and the empty databases. Each is made again when its recipe changes."""
    cache.mkdir(parents=True, exist_ok=True)
    root = cache / f"packages-{digest('packages.py')}"
    template = cache / f"databases-{digest('packages.py', 'databases.py')}"
    with (cache / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not root.exists():
            say(f"unpacking Debian's packages into {root}")
            packages.unpack(root)
        if not template.exists():
            say("creating the databases")
            databases.create(template, root)
    return root, template


def digest(*files: str) -> str:
    return hashlib.sha256(b"".join((HERE / file).read_bytes() for file in files)).hexdigest()[:12]


@contextmanager
def emptied(state: Path) -> Iterator[None]:
    state.mkdir(parents=True, exist_ok=True)
    if any(state.iterdir()) and not (state / MARKER).exists():
        raise Failure(f"{state} holds other files: give --state an empty folder")
    with (state / MARKER).open("w") as marker:
        try:
            fcntl.flock(marker, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Failure(f"an OpenStack is already running in {state}") from None
        for entry in state.iterdir():
            if entry.is_dir() and not entry.is_symlink():
                shutil.rmtree(entry)
            elif entry.name != MARKER:
                entry.unlink()
        yield


def start(services: Services) -> None:
    state, root, ports = services.state, services.root, services.ports
    say(f"starting the services, whose logs are in {state}")
    settings.write(state, root, ports)
    services.start(["identity", "placement", "image", "network", "volumev3", "tls"])
    services.wait_for([ports.internal["identity"]])
    contents.add_catalog(ports)
    # Nova's hosts register with Placement as they start.
    services.wait_for([ports.internal["placement"]])
    services.start(["compute"])
    services.wait_for([*ports.internal.values(), *ports.public.values()])
    contents.add_hardware(ports)
    write_clouds(state, ports, contents.add_project(ports))


def write_clouds(state: Path, ports: Ports, credential: dict[str, str]) -> None:
    (state / "clouds.yaml").write_text(f"""clouds:
  openstack:
    auth_type: v3applicationcredential
    auth:
      auth_url: {ports.public_url("identity")}
      application_credential_id: {json.dumps(credential["id"])}
      application_credential_secret: {json.dumps(credential["secret"])}
    region_name: {contents.REGION}
    cacert: {json.dumps(str(state / "ca.pem"))}
""")
    (state / "admin-clouds.yaml").write_text(f"""clouds:
  openstack:
    auth:
      auth_url: {ports.url("identity")}
      username: {settings.ADMIN}
      password: {settings.ADMIN}
      project_name: {settings.ADMIN}
      domain_id: default
    interface: internal
""")


def input_has_ended() -> bool:
    return bool(select.select([sys.stdin], [], [], 0)[0]) and not sys.stdin.buffer.read(1)


def say(step: str) -> None:
    print(step, file=sys.stderr)


try:
    main()
except KeyboardInterrupt:
    pass
except (Failure, OSError) as problem:
    sys.exit(f"error: {problem}")
