"""A Cinder driver whose volumes exist only in Cinder's database."""

from typing import Any

from cinder.volume.driver import VolumeDriver


class Driver(VolumeDriver):
    def get_volume_stats(self, refresh: bool = False) -> dict[str, Any]:
        return {
            "volume_backend_name": "hollow",
            "vendor_name": "none",
            "driver_version": "1",
            "storage_protocol": "none",
            "total_capacity_gb": "infinite",
            "free_capacity_gb": "infinite",
        }

    def clone_image(self, *arguments: Any) -> tuple[None, bool]:
        # "Done", so that Cinder does not attach the volume to this machine to copy the image.
        return None, True

    def initialize_connection(self, volume: Any, connector: Any) -> dict[str, Any]:
        return {"driver_volume_type": "hollow", "data": {}}

    def do_nothing(self, *arguments: Any, **named: Any) -> None:
        pass

    check_for_setup_error = create_volume = delete_volume = do_nothing
    create_export = ensure_export = remove_export = terminate_connection = do_nothing
