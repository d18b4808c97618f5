//! Whether a machine was deleted under a pod.

use std::collections::HashMap;

use scalewright_sim::{Actor, Inventory, Machine};

use super::{Record, describe};

/// The seconds allowed between the provider's read of a Node and its request to the cloud. The
/// kit's shortest backoff is longer, so a retry that relies on the first try's read does not fit.
const INSTANT: f64 = 0.5;

#[derive(Debug, Default)]
pub(super) struct Pods {
    /// By provider ID: from when to when its Node was certainly in use.
    in_use: HashMap<String, Vec<(f64, f64)>>,
    /// When each of the soak's own requests to the API server was sent and answered.
    round_trips: Vec<(f64, f64)>,
}

impl Record {
    /// Notes that the API server has confirmed that a machine's Node is Ready, has a pod, and has
    /// no deletion taint.
    pub fn came_into_use(&mut self, id: &str, at: f64) {
        let spans = self.pods.in_use.entry(id.to_owned()).or_default();
        spans.push((at, f64::INFINITY));
    }

    /// Notes when the request was sent that ended this.
    pub fn went_out_of_use(&mut self, id: &str, at: f64) {
        if let Some((_, until)) = self.pods.in_use.get_mut(id).and_then(|it| it.last_mut()) {
            *until = until.min(at);
        }
    }

    /// Notes how long the API server took to answer the soak. The provider's reads may take as long.
    pub fn asked_api_server(&mut self, sent: f64, answered: f64) {
        self.pods.round_trips.push((sent, answered));
    }

    /// For each delete that is excused because the pod had only just come, the seconds since then.
    pub fn near_misses(&self, inventory: &Inventory) -> Vec<f64> {
        let all = inventory.deleted.iter().chain(&inventory.machines);
        let uses = all.filter_map(|machine| self.pods.last_use(machine));
        let excused = uses.filter(|(from, until)| self.pods.is_instant(*from, *until));
        excused.map(|(from, until)| until - from).collect()
    }
}

impl Pods {
    pub(super) fn harms(&self, all: &[&Machine]) -> Vec<String> {
        let harm = |machine: &&Machine| {
            let (from, until) = self.last_use(machine)?;
            let (machine, seconds) = (describe(machine), until - from);
            (!self.is_instant(from, until))
                .then(|| format!("{machine} had had a pod for {seconds:.3} s"))
        };
        all.iter().filter_map(harm).collect()
    }

    /// The use that the provider's delete cut short.
    fn last_use(&self, machine: &Machine) -> Option<(f64, f64)> {
        let at = (machine.deleted_at).filter(|_| machine.deleted_by == Some(Actor::Api))?;
        let mut spans = self.in_use.get(&machine.provider_id)?.iter();
        let (from, _) = spans.find(|(from, until)| (*from..*until).contains(&at))?;
        Some((*from, at))
    }

    fn is_instant(&self, from: f64, until: f64) -> bool {
        let trips = self.round_trips.iter();
        let meanwhile = trips.filter(|(sent, answered)| *sent < until && *answered > from);
        let waits = meanwhile.map(|(sent, answered)| answered.min(until) - sent.max(from));
        until - from <= INSTANT + waits.fold(0.0, f64::max)
    }
}
