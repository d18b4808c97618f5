//! The groups' sizes, for Prometheus.

use super::{Backend, Groups, Status};
use crate::metrics::{self, Scrape};

pub(super) fn measure(groups: &Groups, backend: &dyn Backend, scrape: &mut Scrape) {
    for group in groups.by_id.values() {
        let id = group.id.as_str();
        scrape.set(&metrics::GROUP_TARGET_SIZE, &[id], backend.target(id));
        scrape.set(&metrics::GROUP_MIN_SIZE, &[id], group.min_size);
        scrape.set(&metrics::GROUP_MAX_SIZE, &[id], group.max_size);
        scrape.set(&metrics::GROUP_FAULTY, &[id], group.fault.is_some());
        let instances = backend.instances(id);
        for state in ["creating", "running", "deleting", "failed"] {
            let count = instances.iter().filter(|it| name(&it.status) == state);
            scrape.set(
                &metrics::GROUP_INSTANCES,
                &[id, state],
                count.count() as f64,
            );
        }
    }
}

fn name(status: &Status) -> &'static str {
    match status {
        Status::Creating => "creating",
        Status::Running => "running",
        Status::Deleting => "deleting",
        Status::Failed(_) => "failed",
    }
}
