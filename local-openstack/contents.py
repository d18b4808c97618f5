"""What an administrator would put in a new cloud, and a project with an application credential."""

import json
import urllib.error
import urllib.request
from typing import Any

from addresses import PATHS, Ports
from failure import Failure
from processes import ZONES
from settings import ADMIN

REGION = "RegionOne"
PROJECT = "kubernetes"
# Name, CPUs, MiB of memory, GiB of disk. The last is spelt as the Sovereign Cloud Stack once did.
FLAVORS = [
    ("m1.small", 2, 4096, 20),
    ("m1.medium", 4, 8192, 40),
    ("m1.large", 8, 16384, 80),
    ("SCS-2V:4", 2, 4096, 0),
]
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Session:
    """A user, signed in to the project of the same name with that name as the password."""

    def __init__(self, ports: Ports, name: str) -> None:
        self.ports, self.token = ports, ""
        named = {"name": name, "domain": {"id": "default"}}
        identity = {"methods": ["password"], "password": {"user": named | {"password": name}}}
        self.call("POST", "identity", "/auth/tokens", {"auth": {"identity": identity, "scope": {"project": named}}})

    def call(self, method: str, service: str, path: str, body: object = None) -> Any:
        headers = {"X-Auth-Token": self.token, "OpenStack-API-Version": "compute 2.67"}
        if isinstance(body, bytes):
            data, headers["Content-Type"] = body, "application/octet-stream"
        else:
            data, headers["Content-Type"] = json.dumps(body).encode(), "application/json"
        request = urllib.request.Request(self.ports.url(service) + path, data if body else None, headers, method=method)
        try:
            with DIRECT.open(request) as answer:
                self.token = answer.headers.get("X-Subject-Token", self.token)
                return json.loads(answer.read() or b"null")
        except urllib.error.HTTPError as refusal:
            raise Failure(f"{method} {request.full_url}: {refusal.code} {refusal.read().decode()}") from refusal

    def create(self, service: str, collection: str, kind: str, **fields: object) -> Any:
        return self.call("POST", service, collection, {kind: fields})[kind]


def add_catalog(ports: Ports) -> None:
    admin = Session(ports, ADMIN)
    for service in PATHS:
        entry = admin.create("identity", "/services", "service", type=service, name=service)
        for interface, url in (("internal", ports.url(service)), ("public", ports.public_url(service))):
            where = {"interface": interface, "region_id": REGION, "url": url}
            admin.create("identity", "/endpoints", "endpoint", service_id=entry["id"], **where)


def add_hardware(ports: Ports) -> None:
    admin = Session(ports, ADMIN)
    for name, cpus, memory, disk in FLAVORS:
        admin.create("compute", "/flavors", "flavor", name=name, vcpus=cpus, ram=memory, disk=disk)
    for zone in ZONES:
        aggregate = admin.create("compute", "/os-aggregates", "aggregate", name=zone, availability_zone=zone)
        admin.call("POST", "compute", f"/os-aggregates/{aggregate['id']}/action", {"add_host": {"host": zone}})
    for name in ("node-v1", "node-v2"):
        fields = {"name": name, "disk_format": "raw", "container_format": "bare", "visibility": "public"}
        image = admin.call("POST", "image", "/v2/images", fields)
        admin.call("PUT", "image", f"/v2/images/{image['id']}/file", bytes(512))


def add_project(ports: Ports) -> dict[str, str]:
    """Returns the application credential."""
    admin = Session(ports, ADMIN)
    project = admin.create("identity", "/projects", "project", name=PROJECT, domain_id="default")["id"]
    user = admin.create("identity", "/users", "user", name=PROJECT, password=PROJECT, domain_id="default")["id"]
    role = admin.call("GET", "identity", "/roles?name=member")["roles"][0]["id"]
    admin.call("PUT", "identity", f"/projects/{project}/users/{user}/roles/{role}")
    admin.call("PUT", "compute", f"/os-quota-sets/{project}", {"quota_set": {"instances": 20, "cores": 100, "ram": -1}})

    member = Session(ports, PROJECT)
    network = member.create("network", "/v2.0/networks", "network", name="nodes")["id"]
    member.create("network", "/v2.0/subnets", "subnet", network_id=network, ip_version=4, cidr="192.0.2.0/24")
    member.create("network", "/v2.0/security-groups", "security_group", name="workers")
    member.create("compute", "/os-server-groups", "server_group", name="spread", policy="soft-anti-affinity")
    collection = f"/users/{user}/application_credentials"
    credential: dict[str, str] = member.create("identity", collection, "application_credential", name="autoscaler")
    return credential
