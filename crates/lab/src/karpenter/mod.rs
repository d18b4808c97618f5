//! Karpenter, by way of the bridge.
//!
//! A provider keeps nothing between Karpenter's calls, so the lab learns from the calls themselves
//! which classes there are and what each machine was asked to be.

mod bridge;
mod claims;
mod class;
mod clean_up;
mod diagnosis;
mod machines;
mod native;
mod objects;
mod provider;
mod scenario;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use scalewright_proto::karpenter::{Claim, Class, Machine};

pub use self::bridge::{NAME, check_karpenter};
pub use self::claims::follow_claims;
pub use self::class::NodeClass;
pub use self::machines::{describe, follow_provider, foreign_machine_message, leftovers};
pub use self::native::NativeLab;
pub use self::objects::cluster_uid;
pub use self::provider::may_pass;
use crate::timeline::ClaimState;

/// What the lab has seen of Karpenter's work. It holds credentials, and so has no `Debug`.
#[derive(Default)]
pub struct Seen {
    /// Each class as it was last sent, by name.
    classes: BTreeMap<String, Class>,
    /// The classes whose accounts are watched: the lab's own, and any that was sent a Create.
    watched: BTreeSet<String>,
    /// The claims that were sent in a Create, by UID. A machine of any other is not the lab's.
    launches: BTreeMap<String, Claim>,
    /// What the provider last listed in each account, by provider ID.
    machines: BTreeMap<String, Machine>,
    /// The states that each NodeClaim has reached, by name.
    claims: BTreeMap<String, Vec<ClaimState>>,
    /// When the last Create or Delete began.
    written_at: Option<Instant>,
    /// Whether the CRDs, the class and the pool have been applied.
    is_installed: bool,
}

impl Seen {
    pub fn watch(&mut self, class: Class) {
        self.watched.insert(class.name.clone());
        self.update(class);
    }

    pub fn update(&mut self, class: Class) {
        self.classes.insert(class.name.clone(), class);
    }

    pub fn launch(&mut self, claim: Claim) {
        self.launches.insert(claim.uid.clone(), claim);
    }

    pub fn has_launched(&self, claim_uid: &str) -> bool {
        self.launches.contains_key(claim_uid)
    }

    pub fn note_write(&mut self) {
        self.written_at = Some(Instant::now());
    }

    pub fn is_empty(&self) -> bool {
        self.machines.is_empty() && self.claims.is_empty()
    }

    /// Pods can run on a Node that Karpenter goes on waiting for, and so never consolidates.
    pub fn is_settled(&self) -> bool {
        let is_initialized = |reached: &Vec<_>| reached.contains(&ClaimState::Initialized);
        self.claims.values().all(is_initialized)
    }

    pub fn machines(&self) -> impl Iterator<Item = &Machine> {
        self.machines.values()
    }

    /// One watched class for each set of credentials, since a List covers a whole account.
    fn accounts(&self) -> Vec<Class> {
        let mut accounts = BTreeMap::new();
        for class in self.watched.iter().flat_map(|name| self.classes.get(name)) {
            let secret = class.credentials.as_ref().map(|secret| &secret.data);
            accounts.entry(secret).or_insert(class);
        }
        accounts.into_values().cloned().collect()
    }
}
