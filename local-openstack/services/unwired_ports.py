"""A Neutron driver that reports every port as bound, and touches no network."""

from typing import Any

from neutron_lib.plugins.ml2.api import MechanismDriver


class Driver(MechanismDriver):
    connectivity = "l2"

    def initialize(self) -> None:
        pass

    def bind_port(self, context: Any) -> None:
        segment = context.segments_to_bind[0]
        context.set_binding(segment["id"], "bridge", {}, status="ACTIVE")
