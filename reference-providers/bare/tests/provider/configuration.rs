use bare_provider::Provider;

use crate::support::edited;

#[test]
fn a_mistake_is_refused_and_named() {
    for (from, to, expected) in [
        ("bootTime", "bootTim", "unknown field `bootTim`"),
        ("maxSize: 20", "maxsize: 20", "unknown field `maxsize`"),
        ("stock", "stok", "unknown field `stok`"),
        ("value: present", "valu: present", "unknown field `valu`"),
        ("  gpu:", "  small:", "duplicate"),
        (
            "bootTime: 1s",
            "bootTime: soon",
            "\"soon\" is not a duration",
        ),
        ("memory: 4Gi", "memory: 4GB", "\"4GB\" is not a quantity"),
        ("cpu: 2,", "cpu: -2,", "\"-2\" is not a quantity"),
        (
            "1900m",
            "3",
            "\"small\": allocatable cpu is above its capacity",
        ),
        ("1900m", "0", "\"small\": cpu needs a capacity"),
        (
            "cpu: 1900m",
            "cpus: 1",
            "cpus is in allocatable, but not in capacity",
        ),
        (", pods: 110", "", "pods needs a capacity"),
        ("0.03", "-1", "pricePerHour must be"),
        (
            "id: train",
            "id: web",
            "two node groups have the ID \"web\"",
        ),
        ("id: train", "id: ''", "id: \"\" must be"),
        (
            "instanceType: gpu",
            "instanceType: tpu",
            "\"tpu\" is not one of [\"gpu\", \"small\"]",
        ),
        ("minSize: 0", "minSize: 21", "\"web\": sizes must be"),
        ("minSize: 0", "minSize: -1", "not -1 and 20"),
        ("maxSize: 20", "maxSize: 5001", "not 0 and 5001"),
        ("tier: web", "tier: web shop", "\"web shop\" must be"),
        ("example.com/tier", "Example.com/tier", "lower-case domain"),
        (
            "example.com/tier",
            "example.com/gpu-type",
            "the provider sets it",
        ),
        ("NoSchedule", "noSchedule", "\"noSchedule\" is not one of"),
    ] {
        let Err(error) = Provider::from_yaml(&edited(from, to)) else {
            panic!("{to:?} was accepted");
        };
        let message = format!("{error:#}");
        assert!(message.contains(expected), "{to:?} gave: {message}");
    }
}
