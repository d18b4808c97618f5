"""All of Nova in one process, with a fake hypervisor for each host: `run_nova.py HOST=DRIVER...`."""

import nova.cmd  # noqa: F401  It must patch the standard library before anything else is imported.

# isort: split
import sys
import time

from nova import config, context, objects, service
from oslo_config.cfg import CONF
from oslo_log import log

config.parse_args(["nova", "--config-file", "nova.conf"])
log.setup(CONF, "nova")
objects.register_all()
for part in ("conductor", "scheduler"):
    service.Service.create(binary=f"nova-{part}", topic=part).start()
for argument in sys.argv[1:]:
    host, driver = argument.split("=")
    CONF.set_override("host", host)
    CONF.set_override("compute_driver", driver)
    service.Service.create(host=host, binary="nova-compute", topic="compute").start()
objects.host_mapping.discover_hosts(context.get_admin_context())
service.WSGIService("osapi_compute").start()
while True:
    time.sleep(60)
