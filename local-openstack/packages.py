"""Unpacks Debian 12's OpenStack into a folder. It installs nothing, and runs no package's scripts."""

import os
import platform
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from failure import Failure, run

# Debian's compiled modules are built for this interpreter, whichever one runs this file.
PYTHON = "/usr/bin/python3"
PROJECTS = ("keystone", "placement", "glance", "neutron", "cinder", "nova")
# These hold each API's list of middleware.
PASTE_FILES = ("glance-common", "neutron-common", "cinder-common", "nova-common")
# Of all that the projects depend on, only modules, libraries and their data are loaded.
LOADED = re.compile(r"python|lib|pycadf-common")
NEVER_LOADED = re.compile(r"ceph|rados|rbd|rgw|iscsi|rtslib|libvirt|sphinx|systemd|udev|python3-mypy$")


def unpack(root: Path) -> None:
    """Fills `root`, which appears only once it is complete."""
    check_host()
    partial = root.with_suffix(".partial")
    shutil.rmtree(partial, ignore_errors=True)
    downloads = partial / "downloads"
    downloads.mkdir(parents=True)
    run(["apt-get", "download", *missing_packages(), *PASTE_FILES], cwd=downloads)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda deb: run(["dpkg", "--extract", deb, partial]), downloads.iterdir()))
    shutil.rmtree(downloads)
    partial.rename(root)


def check_host() -> None:
    if platform.system() != "Linux" or platform.freedesktop_os_release().get("VERSION_CODENAME") != "bookworm":
        raise Failure("this needs Debian 12 (bookworm); elsewhere, run it in a debian:12 container")
    if not Path(PYTHON).exists():
        raise Failure(f"{PYTHON} is missing: install Debian's package python3")
    known = subprocess.run(["apt-cache", "show", "python3-nova"], capture_output=True, check=False)
    if known.returncode != 0:
        raise Failure("apt does not know the package python3-nova: run `apt-get update` first")


def missing_packages() -> list[str]:
    projects = [f"python3-{project}" for project in PROJECTS]
    plan = run(["apt-get", "install", "--simulate", "--no-install-recommends", *projects])
    names = re.findall(r"^Inst (\S+)", plan, re.MULTILINE)
    return [name for name in names if LOADED.match(name) and not NEVER_LOADED.search(name)]


def environment(root: Path) -> dict[str, str]:
    """What a program needs to run from `root`. It has no proxy and none of the user's `OS_` variables."""
    libraries = root / "usr/lib" / f"{platform.machine()}-linux-gnu"
    return {
        "PATH": "/usr/bin:/bin",
        "PYTHONPATH": f"{Path(__file__).parent / 'services'}:{root}/usr/lib/python3/dist-packages",
        "PYTHONPYCACHEPREFIX": str(root / "bytecode"),
        "PYTHONNOUSERSITE": "1",
        "PYTHONWARNINGS": "ignore",
        "LD_LIBRARY_PATH": f"{libraries}:{libraries}/blas:{libraries}/lapack",
        "EVENTLET_NO_GREENDNS": "yes",
    }
