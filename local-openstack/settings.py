"""The configuration files. Their paths are relative, so a state folder works wherever it is copied."""

from pathlib import Path

from addresses import Ports

ADMIN = "admin"
# Nova's lists come in tiny pages, so that a client that ignores paging fails at once.
PAGE_SIZE = 2
TOKEN_SECONDS = 300


def write(state: Path, root: Path, ports: Ports) -> None:
    for folder in ("fernet", "images", "instances", "locks"):
        (state / folder).mkdir(mode=0o700, exist_ok=True)
    for name, text in files(state, root / "usr/share", ports).items():
        (state / f"{name}.conf").write_text(text)


def database_url(name: str) -> str:
    return f"sqlite:///{name}.db?timeout=60"


def database(name: str) -> str:
    return f"connection = {database_url(name)}\nsqlite_synchronous = false"


def files(state: Path, shared: Path, ports: Ports) -> dict[str, str]:
    sign_in = f"""auth_type = password
auth_url = {ports.url("identity")}
username = {ADMIN}
password = {ADMIN}
project_name = {ADMIN}
user_domain_id = default
project_domain_id = default"""
    # `fake:/` passes messages inside one process, in place of RabbitMQ.
    common = f"""[DEFAULT]
transport_url = fake:/
state_path = {state}
my_ip = 127.0.0.1
# A late heartbeat on a busy computer must not take a host out of service.
service_down_time = 31536000
[oslo_concurrency]
lock_path = locks
[keystone_authtoken]
www_authenticate_uri = {ports.url("identity")}
token_cache_time = 30
# Cinder detaches a volume only for a caller that also shows a token with this role, as Nova does.
service_token_roles = admin
{sign_in}"""
    return {
        "keystone": f"""[database]
{database("keystone")}
[token]
expiration = {TOKEN_SECONDS}
[cache]
enabled = true
backend = oslo_cache.dict
[identity]
password_hash_rounds = 4
[fernet_tokens]
key_repository = fernet
[fernet_receipts]
key_repository = fernet
""",
        "placement": f"""{common}
[placement_database]
{database("placement")}
""",
        "glance": f"""{common}
[DEFAULT]
bind_host = 127.0.0.1
bind_port = {ports.internal["image"]}
workers = 0
enabled_backends = files:file
[glance_store]
default_backend = files
[files]
filesystem_store_datadir = {state}/images
[os_glance_staging_store]
filesystem_store_datadir = {state}/images/staging
[os_glance_tasks_store]
filesystem_store_datadir = {state}/images/tasks
[database]
{database("glance")}
[paste_deploy]
flavor = keystone
config_file = {shared}/glance-common/glance-api-paste.ini
""",
        "neutron": f"""{common}
[DEFAULT]
bind_host = 127.0.0.1
bind_port = {ports.internal["network"]}
# One request at a time: SQLite fails a transaction that another has overtaken.
wsgi_default_pool_size = 1
wsgi_keep_alive = false
api_workers = 0
rpc_workers = 0
rpc_state_report_workers = 0
core_plugin = ml2
api_paste_config = {shared}/neutron-common/api-paste.ini
notify_nova_on_port_status_changes = false
notify_nova_on_port_data_changes = false
dhcp_agent_notification = false
[ml2]
type_drivers = local
tenant_network_types = local
mechanism_drivers = unwired
extension_drivers = port_security
[quotas]
quota_driver = neutron.db.quota.driver.DbQuotaDriver
[database]
{database("neutron")}
""",
        "cinder": f"""{common}
[DEFAULT]
host = controller
osapi_volume_listen = 127.0.0.1
osapi_volume_listen_port = {ports.internal["volumev3"]}
api_paste_config = {shared}/cinder-common/api-paste.ini
glance_api_servers = {ports.url("image")}
image_conversion_dir = {state}/images/conversion
enabled_backends = hollow
allow_availability_zone_fallback = true
scheduler_driver_init_wait_time = 1
quota_volumes = 50
[hollow]
volume_driver = hollow_volumes.Driver
[database]
{database("cinder")}
""",
        "nova": f"""{common}
[DEFAULT]
host = controller
osapi_compute_listen = 127.0.0.1
osapi_compute_listen_port = {ports.internal["compute"]}
vif_plugging_timeout = 0
block_device_allocate_retries_interval = 1
reserved_host_memory_mb = 0
initial_cpu_allocation_ratio = 1.0
initial_ram_allocation_ratio = 1.0
[api]
max_limit = {PAGE_SIZE}
[api_database]
{database("nova_api")}
[database]
{database("nova_cell1")}
[wsgi]
api_paste_config = {shared}/nova-common/api-paste.ini
[vnc]
enabled = false
[cinder]
catalog_info = volumev3::internalURL
{sign_in}
[service_user]
send_service_user_token = true
{sign_in}
[placement]
{sign_in}
[neutron]
{sign_in}
""",
    }
