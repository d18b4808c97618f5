"""All of Cinder in one process."""

import cinder.cmd.api  # noqa: F401  It must patch the standard library before anything else is imported.

# isort: split
import time

from cinder import coordination, objects, rpc, service
from oslo_config.cfg import CONF
from oslo_log import log

objects.register_all()
CONF(["--config-file", "cinder.conf"], project="cinder")
log.setup(CONF, "cinder")
coordination.COORDINATOR.start()
rpc.init(CONF)
scheduler = service.Service.create(binary="cinder-scheduler")
volumes = service.Service.create(binary="cinder-volume", host=f"{CONF.host}@hollow", service_name="hollow")
volumes.start()
scheduler.start()
service.WSGIService("osapi_volume").start()
while True:
    time.sleep(60)
