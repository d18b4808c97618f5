//! A caller like Karpenter and its bridge, which believes all that the provider says.
//!
//! Once told that a claim has no machine, it forgets the claim. It collects only the machines of
//! claims that it gave up on itself. So a false "gone" is not swept up later, and shows as a leak.

use std::{
    cell::{Cell, OnceCell, RefCell},
    collections::{BTreeMap, HashSet},
};

use fastrand::Rng;
use scalewright_e2e::soak::Owner;
use scalewright_proto::karpenter::{
    self as pb, error::Kind, machine::State, provider_client::ProviderClient, requirement::Operator,
};
use tonic::transport::Channel;

use crate::connection::{Connection, pick};

const MOST_CLAIMS: usize = 8;

/// The claims of one NodeClass.
pub struct Pool {
    class: pb::Class,
    instance_types: [&'static str; 3],
    claims_made: Cell<u64>,
    /// By UID.
    claims: RefCell<BTreeMap<String, Claim>>,
    /// The UIDs of claims that were deleted before a Create had named their machine.
    given_up: RefCell<HashSet<String>>,
    revision: RefCell<String>,
    /// The first that the provider named. Like the bridge, it believes "gone" only from there.
    account: OnceCell<String>,
}

#[derive(Clone, Default)]
struct Claim {
    instance_type: &'static str,
    machine: Option<pb::Machine>,
    creates_sent: usize,
    creates_under_way: usize,
    deleting: bool,
}

fn client(connection: &Connection) -> ProviderClient<Channel> {
    ProviderClient::new(connection.channel.clone())
}

fn is_gone(error: Option<&pb::Error>) -> bool {
    error.is_some_and(|error| error.kind() == Kind::NotFound)
}

fn problem(error: Option<&pb::Error>) -> Option<&str> {
    error.map(|error| error.message.as_str())
}

fn unless_gone(error: Option<&pb::Error>) -> Option<&str> {
    problem(error).filter(|_| !is_gone(error))
}

impl Pool {
    pub fn new(class: pb::Class, instance_types: [&'static str; 3]) -> Self {
        Self {
            class,
            instance_types,
            claims_made: Cell::default(),
            claims: RefCell::default(),
            given_up: RefCell::default(),
            revision: RefCell::default(),
            account: OnceCell::new(),
        }
    }

    /// A pool for one call, with a changed class. Nobody deletes a machine that it gets.
    pub fn with_class(&self, change: impl FnOnce(&mut pb::Class)) -> Self {
        let mut pool = Self::new(self.class.clone(), self.instance_types);
        change(&mut pool.class);
        pool.claims_made.set(self.claims_made.get());
        self.claims_made.update(|count| count + 1);
        pool
    }

    pub fn has_account(&self) -> bool {
        self.account.get().is_some()
    }

    fn is_our_account(&self, account: &str) -> bool {
        self.account.get().is_some_and(|ours| ours == account)
    }

    fn class(&self) -> Option<pb::Class> {
        Some(self.class.clone())
    }

    fn uids(&self, wanted: impl Fn(&Claim) -> bool) -> Vec<String> {
        let claims = self.claims.borrow();
        let found = claims.iter().filter(|(_, claim)| wanted(claim));
        found.map(|(uid, _)| uid.clone()).collect()
    }

    fn update<T>(&self, uid: &str, change: impl FnOnce(&mut Claim) -> T) -> Option<T> {
        self.claims.borrow_mut().get_mut(uid).map(change)
    }

    pub fn some_machine(&self, rng: &mut Rng) -> Option<pb::Machine> {
        let claims = self.claims.borrow();
        pick(rng, claims.values().filter_map(|it| it.machine.as_ref())).cloned()
    }

    /// Forgets a claim on the provider's word that its machine is gone, unless a Create has been
    /// sent since the question: that may have made another.
    fn release(&self, uid: &str, when_asked: &Claim) {
        let is_unchanged = |claim: &mut Claim| {
            claim.creates_sent == when_asked.creates_sent
                && claim.machine == when_asked.machine
                && when_asked.creates_under_way == 0
        };
        if self.update(uid, is_unchanged) == Some(true) {
            self.claims.borrow_mut().remove(uid);
        }
    }

    /// Launches a new claim, or asks again for an old one. A full pool is made smaller instead.
    pub async fn create(&self, connection: &Connection, rng: &mut Rng) {
        let Some(uid) = self.claim_to_launch(rng) else {
            return self.delete_some(connection, rng).await;
        };
        let instance_type = self.update(&uid, |claim| {
            // For a launched claim, this is a status that was never saved.
            claim.machine = None;
            claim.creates_sent += 1;
            claim.creates_under_way += 1;
            claim.instance_type
        });
        let requirement = pb::Requirement {
            key: "node.kubernetes.io/instance-type".into(),
            operator: Operator::In.into(),
            values: Vec::from_iter(instance_type.map(str::to_owned)),
        };
        let claim = pb::Claim {
            uid: uid.clone(),
            name: uid.clone(),
            requirements: vec![requirement],
            ..Default::default()
        };
        let (class, claim) = (self.class(), Some(claim));
        let request = pb::CreateRequest { class, claim };
        let send = async |request| client(connection).create(request).await;
        let answer = connection.call("Create", request, send, |it| problem(it.error.as_ref()));
        self.create_answered(&uid, answer.await.unwrap_or_default());
    }

    fn claim_to_launch(&self, rng: &mut Rng) -> Option<String> {
        let again = match rng.u8(..10) {
            0 => self.uids(|claim| !claim.deleting),
            1 | 2 => self.uids(|claim| claim.machine.is_none()),
            _ => self.uids(|claim| claim.machine.is_none() && claim.creates_under_way == 0),
        };
        if !again.is_empty() || self.claims.borrow().len() >= MOST_CLAIMS {
            return pick(rng, again);
        }
        self.claims_made.update(|count| count + 1);
        let uid = format!("{}-{}", self.class.name, self.claims_made.get());
        let claim = Claim {
            instance_type: rng.choice(self.instance_types)?,
            ..Claim::default()
        };
        self.claims.borrow_mut().insert(uid.clone(), claim);
        Some(uid)
    }

    fn create_answered(&self, uid: &str, answer: pb::CreateResponse) {
        if self.given_up.borrow().contains(uid) {
            return;
        }
        let kind = answer.error.map(|error| error.kind());
        let has_none = matches!(kind, Some(Kind::InsufficientCapacity | Kind::ClassNotReady));
        let ends = self.update(uid, |claim| {
            claim.creates_under_way -= 1;
            claim.machine = answer.machine.or(claim.machine.take());
            // A later call that is under way may yet launch one.
            let ends = has_none && claim.creates_under_way == 0 && claim.machine.is_none();
            ends.then_some(claim.creates_sent)
        });
        match ends.flatten() {
            // A provider whose token is refused cannot look for what an earlier process created.
            Some(2..) if kind == Some(Kind::ClassNotReady) => self.give_up(uid),
            Some(_) => drop(self.claims.borrow_mut().remove(uid)),
            None => {}
        }
    }

    /// Deletes a claim, or asks again for one that is being deleted. With neither, it reads instead.
    pub async fn delete_some(&self, connection: &Connection, rng: &mut Rng) {
        if rng.u8(..16) == 0 {
            let unlaunched = self.uids(|claim| claim.machine.is_none());
            pick(rng, unlaunched).inspect(|uid| self.give_up(uid));
        }
        let mut uids = self.uids(|claim| claim.deleting);
        if uids.is_empty() || rng.u8(..3) == 0 {
            uids = self.uids(|claim| claim.machine.is_some() && claim.creates_under_way == 0);
        }
        match pick(rng, uids) {
            Some(uid) => self.delete(connection, &uid).await,
            None => self.check_drift(connection, rng).await,
        }
    }

    fn give_up(&self, uid: &str) {
        self.claims.borrow_mut().remove(uid);
        self.given_up.borrow_mut().insert(uid.to_owned());
    }

    async fn delete(&self, connection: &Connection, uid: &str) {
        let claim = self.update(uid, |claim| {
            claim.deleting = claim.machine.is_some();
            claim.clone()
        });
        let claim = claim.unwrap_or_default();
        let Some(pb::Machine { provider_id, .. }) = &claim.machine else {
            return;
        };
        let connection = &connection.drain(Owner::Karpenter, &[provider_id]).await;
        connection.note(|record, now| record.deleted(provider_id, now));
        if self.send_delete(connection, uid, provider_id).await {
            self.release(uid, &claim);
        }
        connection.undrain(&[provider_id]).await;
    }

    /// Returns whether the answer was "it is gone". By itself, it puts no note in the record.
    pub async fn send_delete(&self, connection: &Connection, uid: &str, id: &str) -> bool {
        let request = pb::DeleteRequest {
            class: self.class(),
            provider_id: id.into(),
            claim_uid: uid.into(),
        };
        let send = async |request| client(connection).delete(request).await;
        let answer = connection.call("Delete", request, send, |it| unless_gone(it.error.as_ref()));
        answer
            .await
            .is_some_and(|it| is_gone(it.error.as_ref()) && self.is_our_account(&it.account))
    }

    pub async fn get(&self, connection: &Connection, rng: &mut Rng) {
        let Some(machine) = self.some_machine(rng) else {
            return self.validate(connection).await;
        };
        let claim = self.update(&machine.claim_uid, |claim| claim.clone());
        let request = pb::GetRequest {
            class: self.class(),
            provider_id: machine.provider_id.clone(),
            claim_uid: machine.claim_uid.clone(),
        };
        let send = async |request| client(connection).get(request).await;
        let answer = connection.call("Get", request, send, |it| unless_gone(it.error.as_ref()));
        if answer
            .await
            .is_some_and(|it| is_gone(it.error.as_ref()) && self.is_our_account(&it.account))
        {
            self.release(&machine.claim_uid, &claim.unwrap_or_default());
        }
    }

    /// Collects garbage both ways. Returns whether the list worked.
    pub async fn list(&self, connection: &Connection) -> bool {
        let when_asked = self.claims.borrow().clone();
        let request = pb::ListRequest {
            class: self.class(),
            allow_gap: false,
        };
        let send = async |request| client(connection).list(request).await;
        let answer = connection.call("List", request, send, |it| problem(it.error.as_ref()));
        let Some(answer) = answer
            .await
            .filter(|it| it.error.is_none() && self.is_our_account(&it.account))
        else {
            return false;
        };
        for (uid, claim) in when_asked {
            if let Some(pb::Machine { provider_id, .. }) = &claim.machine
                && !(answer.machines.iter()).any(|it| it.provider_id == *provider_id)
            {
                self.release(&uid, &claim);
            }
        }
        for machine in answer.machines {
            let uid = machine.claim_uid.clone();
            if machine.state() != State::Deleting && self.given_up.borrow().contains(&uid) {
                self.claims.borrow_mut().entry(uid).or_insert(Claim {
                    machine: Some(machine),
                    deleting: true,
                    ..Claim::default()
                });
            }
        }
        true
    }

    pub async fn catalog(&self, connection: &Connection) {
        let request = pb::GetCatalogRequest {
            class: self.class(),
            known_revision: self.revision.borrow().clone(),
        };
        let send = async |request| client(connection).get_catalog(request).await;
        let answer = connection.call("GetCatalog", request, send, |it| problem(it.error.as_ref()));
        if let Some(answer) = answer.await {
            self.revision.replace(answer.revision);
        }
    }

    pub async fn validate(&self, connection: &Connection) {
        let class = self.class();
        let request = pb::ValidateClassRequest { class };
        let send = async |request| client(connection).validate_class(request).await;
        let answer = connection.call("ValidateClass", request, send, |it| {
            problem(it.error.as_ref())
        });
        if let Some(answer) = answer.await.filter(|it| it.error.is_none()) {
            self.account.get_or_init(|| answer.account);
        }
    }

    pub async fn check_drift(&self, connection: &Connection, rng: &mut Rng) {
        let machine = self.some_machine(rng).unwrap_or_default();
        let request = pb::CheckDriftRequest {
            class: self.class(),
            provider_id: machine.provider_id,
            fingerprint: machine.fingerprint,
        };
        let send = async |request| client(connection).check_drift(request).await;
        connection
            .call("CheckDrift", request, send, |it| problem(it.error.as_ref()))
            .await;
    }

    /// Deletes every claim, and collects orphans. Returns whether there was nothing to delete.
    pub async fn empty(&self, connection: &Connection) -> bool {
        for uid in self.uids(|claim| claim.machine.is_none()) {
            self.give_up(&uid);
        }
        let listed = self.list(connection).await;
        let left = self.uids(|_| true);
        for uid in &left {
            self.delete(connection, uid).await;
        }
        listed && left.is_empty()
    }
}
