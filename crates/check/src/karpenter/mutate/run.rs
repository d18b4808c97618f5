//! What the mutating probes share: the claims sent, the machines seen, and the budget.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
    sync::Arc,
    time::Duration,
};

use scalewright_proto::karpenter::{self as pb, error::Kind, machine::State};
use tokio::time::Instant;

use crate::{
    Mutation,
    findings::Findings,
    karpenter::{
        aliases::Aliases,
        calls::{Answer, Call, Problem, Request},
        catalog::Catalog,
        claims::Claim,
        class::{Class, Classes},
        read::Known,
        session::{Pace, Session},
    },
    rules::*,
};

/// How long a call that should work at once may go on failing.
const PATIENCE: Duration = Duration::from_secs(60);
/// A provider that has just started may launch nothing until its cloud's lists have caught up.
const WARM_UP: Duration = Duration::from_secs(180);

/// Why the probes cannot go on.
pub struct Halt(pub String);

/// A claim, and the machine that Create returned for it.
pub struct Launch {
    pub claim: Claim,
    pub machine: pb::Machine,
}

/// What the provider last said of a claim.
pub enum Fate {
    /// No answer said whether it has a machine, as of this time.
    Unknown(Instant),
    Refused(String),
    Launched(String),
    /// Delete has been called on its machine.
    Deleted(String),
}

pub struct Run<'a> {
    pub session: &'a mut Session,
    pub settings: &'a Mutation,
    pub classes: Arc<Classes>,
    pub catalog: Catalog,
    pub aliases: Aliases,
    pub refused_classes: Vec<Class>,
    pub sold_out: Option<&'a str>,
    /// By claim UID.
    pub fates: BTreeMap<String, Fate>,
    /// Every machine made for one of those claims, by ID.
    pub machines: BTreeMap<String, pb::Machine>,
    /// Those for which Delete has answered NOT_FOUND.
    pub gone: BTreeSet<String>,
    /// What was listed before the first Create.
    pub untouchable: BTreeSet<String>,
    /// Machines that have this cluster's UID and none of its claims'. They are never named.
    pub strays: BTreeSet<String>,
    first_create: Option<Instant>,
}

impl<'a> Run<'a> {
    pub fn new(
        session: &'a mut Session,
        settings: &'a Mutation,
        known: Known,
        sold_out: Option<&'a str>,
    ) -> Self {
        Self {
            classes: session.classes.clone(),
            session,
            settings,
            catalog: known.catalog,
            aliases: known.aliases,
            refused_classes: known.refused,
            sold_out,
            fates: BTreeMap::new(),
            machines: BTreeMap::new(),
            gone: BTreeSet::new(),
            untouchable: BTreeSet::new(),
            strays: BTreeSet::new(),
            first_create: None,
        }
    }

    pub fn findings(&mut self) -> &mut Findings {
        &mut self.session.findings
    }

    pub fn say(&self, line: &str) {
        self.settings.say(&self.session.findings.secrets.hide(line));
    }

    pub fn patience(&self) -> Duration {
        self.settings.wait.min(PATIENCE)
    }

    pub fn pace(&self, limit: Duration) -> Pace {
        self.session.pace(limit).until(&self.settings.interrupt, 0)
    }

    pub fn go_on(&self) -> Result<(), Halt> {
        match self.settings.interrupt.times() {
            0 => Ok(()),
            _ => Err(Halt("interrupted".into())),
        }
    }

    /// Repeats a call as Karpenter would. A failure that is no rule's fault ends the probes.
    pub async fn insist<R: Request>(&mut self, call: &Call<R>) -> Result<Answer<R::Reply>, Halt> {
        let pace = self.pace(self.patience());
        let answer = self.session.insist(call, pace).await;
        self.go_on()?;
        halt_if_dead(&call.sent, answer)
    }

    pub async fn record_baseline(&mut self) -> Result<(), Halt> {
        self.say(&format!("posing as cluster {}", self.classes.cluster_uid()));
        let pace = self.pace(self.settings.wait);
        let answer = self.session.insist(&self.classes.good.list(), pace).await;
        self.go_on()?;
        let list = halt_if_dead("List()", answer)?.map_err(|problem| {
            Halt(format!(
                "it is not safe to create machines while List() gets {problem}"
            ))
        })?;
        self.untouchable = list.machines.into_iter().map(|it| it.provider_id).collect();
        Ok(())
    }

    pub async fn reread_catalog(&mut self, after: &str) -> Result<(), Halt> {
        // As the bridge does, so that a change under an old revision goes unseen here too.
        let call = self.classes.good.catalog(&self.catalog.revision);
        let answer = self.insist(&call).await?;
        let reply = answer.map_err(|problem| Halt(format!("{} got {problem}", call.sent)))?;
        if !reply.unchanged {
            let (later, sent) = (Catalog::from(reply), format!("GetCatalog(), after {after}"));
            self.catalog
                .check_kept(&later, &mut self.session.findings, &sent);
            self.catalog = later;
        }
        Ok(())
    }

    pub fn can_afford(&self, machines: usize) -> bool {
        self.machines.len() + self.strays.len() + machines <= self.settings.max_machines as usize
    }

    /// Comes before each batch of Create calls, any of which a faulty provider may launch for.
    pub async fn reserve(&mut self, calls: usize) -> Result<(), Halt> {
        self.list_machines().await?;
        if !self.can_afford(calls) {
            return Err(Halt("another Create could pass --max-machines; fix any failed rule before you raise that".into()));
        }
        Ok(())
    }

    /// Calls Create until the answer is one that Karpenter would act on.
    pub async fn create(
        &mut self,
        class: &Class,
        claim: &Claim,
    ) -> Result<Answer<pb::Machine>, Halt> {
        let call = class.create(claim);
        let patience = self.patience_for_create();
        let mut pace = self.pace(patience);
        let mut longest = Duration::ZERO;
        let mut has_said_why = false;
        let mut has_timed_out = false;
        loop {
            self.reserve(1).await?;
            let began = Instant::now();
            let answer = self.session.ask(&call).await;
            longest = longest.max(began.elapsed());
            match self.enter(claim, &call.sent, answer)? {
                // One call may use up all the patience, and its machine is worth a second.
                Err(problem) if problem.is_timeout() && !has_timed_out => has_timed_out = true,
                Err(problem) if problem.may_pass() && pace.again().await => {
                    if !mem::replace(&mut has_said_why, true) {
                        self.say(&format!("Create got {problem}; trying again"));
                    }
                }
                answer => {
                    if let Ok(machine) = &answer {
                        self.judge_speed(&call.sent, machine, longest, has_timed_out);
                    }
                    self.go_on()?;
                    return halt_if_dead(&call.sent, answer);
                }
            }
        }
    }

    fn patience_for_create(&mut self) -> Duration {
        if !self.machines.is_empty() {
            return self.patience();
        }
        let spent = self.first_create.get_or_insert_with(Instant::now).elapsed();
        let warm_up = self.settings.wait.min(WARM_UP).saturating_sub(spent);
        warm_up.max(self.patience())
    }

    pub fn enter_unanswered(&mut self, claim: &Claim) {
        if let None | Some(Fate::Unknown(_)) = self.fates.get(claim.uid()) {
            self.fates
                .insert(claim.uid().into(), Fate::Unknown(Instant::now()));
        }
    }

    /// Records what an answer to Create says about its claim.
    pub fn enter(
        &mut self,
        claim: &Claim,
        sent: &str,
        answer: Answer<pb::CreateResponse>,
    ) -> Result<Answer<pb::Machine>, Halt> {
        self.enter_unanswered(claim);
        let earlier = match self.fates.get(claim.uid()) {
            Some(Fate::Launched(id)) => Some(id.clone()),
            _ => None,
        };
        let mut machine = match answer {
            Ok(reply) => reply.machine.unwrap_or_default(),
            Err(problem) => {
                let is_final = matches!(
                    problem.kind(),
                    Kind::InsufficientCapacity | Kind::ClassNotReady
                );
                if is_final && earlier.is_none() {
                    let fate = Fate::Refused(format!("{sent}, which got {problem}"));
                    self.fates.insert(claim.uid().into(), fate);
                }
                return Ok(Err(problem));
            }
        };
        let id = machine.provider_id.clone();
        self.judge_id(claim, sent, &id)?;
        match earlier {
            Some(earlier) if earlier != id => {
                let got = format!("{earlier:?}, and {id:?} too");
                self.findings()
                    .broken(KARP_CREATE_2, format!("{sent}, repeated"), got);
            }
            Some(_) => {}
            None => {
                // What a refusal left behind has been reported, and was not created for the claim.
                if !matches!(self.fates.get(claim.uid()), Some(Fate::Refused(_)))
                    || !self.machines.contains_key(&id)
                {
                    self.judge_machine(claim, sent, &machine);
                }
                self.fates
                    .insert(claim.uid().into(), Fate::Launched(id.clone()));
            }
        }
        // The bridge takes the UID from the claim, and so do the later calls here.
        machine.claim_uid = claim.uid().into();
        self.machines.insert(id, machine.clone());
        Ok(Ok(machine))
    }

    pub async fn list_machines(&mut self) -> Result<Vec<pb::Machine>, Halt> {
        let answer = self.insist(&self.classes.good.list()).await?;
        let list = answer.map_err(|problem| Halt(format!("List() got {problem}")))?;
        if !list.gap.is_empty() {
            let got = format!("a list with the gap {:?}, and no error", list.gap);
            self.findings()
                .broken(KARP_LIST_1, "List(), without allow_gap", got);
        }
        self.account_for(&list.machines);
        Ok(list.machines)
    }

    /// Takes up the machines that no Create returned, and says which rule each one breaks.
    pub fn account_for(&mut self, listed: &[pb::Machine]) {
        self.judge_twins(listed);
        for machine in listed {
            let id = &machine.provider_id;
            if self.machines.contains_key(id) || self.untouchable.contains(id) {
                continue;
            }
            let Some(fate) = self.fates.get(&machine.claim_uid) else {
                if machine.cluster_uid == self.classes.cluster_uid() {
                    self.strays.insert(id.clone());
                }
                let got = format!("{id:?}, which names none of this cluster's claims");
                self.findings().suspect(KARP_LIST_3, "List()", got);
                continue;
            };
            let findings = &mut self.session.findings;
            match fate {
                _ if machine.state() == State::Deleting => {}
                Fate::Unknown(_) => {}
                Fate::Refused(sent) => {
                    findings.broken(
                        KARP_CREATE_7,
                        sent,
                        format!("{id:?} in List, for that claim"),
                    );
                }
                Fate::Deleted(own) => {
                    let got = format!("{id:?} in List, for the same claim");
                    findings.broken(KARP_DELETE_3, format!("Delete({own:?})"), got);
                }
                Fate::Launched(own) if listed.iter().any(|it| it.provider_id == *own) => {}
                Fate::Launched(own) => {
                    let got = format!("{id:?}, where Create returned {own:?}");
                    findings.broken(KARP_LIST_2, "List()", got);
                    continue;
                }
            }
            self.machines.insert(id.clone(), machine.clone());
        }
    }
}

pub fn halt_if_dead<T>(sent: &str, answer: Answer<T>) -> Result<Answer<T>, Halt> {
    match answer
        .as_ref()
        .err()
        .filter(|it| Problem::is_disconnection(it))
    {
        Some(problem) => Err(Halt(format!(
            "the provider stopped serving: {sent} got {problem}"
        ))),
        None => Ok(answer),
    }
}
