//! Claims that must get no machine.

use scalewright_proto::karpenter::{self as pb, error::Kind, machine::State};

use super::{
    launches::cheap_offers,
    run::{Halt, Run},
};
use crate::{
    karpenter::{calls::Problem, claims::Claim},
    rules::*,
};

const NO_BUDGET: &str = "some claims were left out, to stay within --max-machines";

impl Run<'_> {
    pub async fn try_refusals(&mut self) -> Result<(), Halt> {
        self.say("sending claims that must be refused");
        let catalog = self.catalog.clone();
        let offer = cheap_offers(&catalog, self.sold_out)?[0];
        for class in self.refused_classes.clone() {
            let claim = Claim::usual("a usual claim", &[offer]);
            if !self.has_room(KARP_CLASS_1).await? {
                break;
            }
            let got = match self.create(&class, &claim).await? {
                Err(problem) if problem.kind() == Kind::ClassNotReady => continue,
                Err(problem) => problem.to_string(),
                Ok(machine) => format!("{:?}", machine.provider_id),
            };
            self.findings()
                .broken(KARP_CLASS_1, class.create(&claim).sent, got);
        }
        for (index, claim) in Claim::impossible(offer).iter().enumerate() {
            if !self.has_room(KARP_CREATE_3).await? || !self.expect_no_capacity(claim).await? {
                break;
            }
            if index == 0 {
                self.fail_again(claim).await?;
            }
        }
        self.list_machines().await.map(drop)
    }

    pub async fn try_sold_out(&mut self) -> Result<(), Halt> {
        let Some(name) = self.sold_out else {
            let note = "it needs a stock-out: name a type or a zone with --sold-out";
            self.findings().note(KARP_CREATE_8, note);
            return Ok(());
        };
        self.say(&format!("asking for {name:?}, which should be sold out"));
        self.reread_catalog("a launch").await?;
        let before = self.catalog.clone();
        let wanted = before.on_sale().filter(|offer| offer.is_called(name));
        let Some(offer) = wanted.min_by(|a, b| a.price().total_cmp(&b.price())) else {
            let note = format!("{name:?} is marked as unavailable already");
            self.findings().note(KARP_CREATE_8, note);
            return Ok(());
        };
        if !self.has_room(KARP_CREATE_8).await? {
            return Ok(());
        }
        let claim = Claim::usual(format!("a claim for {offer}, which is sold out"), &[offer]);
        let is_sold_out = match self.create(&self.classes.good.clone(), &claim).await? {
            Ok(machine) => self.runs_out_late(&machine).await?,
            Err(problem) => self.judge_refusal(&claim, &problem),
        };
        if !is_sold_out {
            let note = format!("the claim for {offer} did not get INSUFFICIENT_CAPACITY");
            self.findings().undecided(KARP_CREATE_8, note);
            return Ok(());
        }
        self.reread_catalog("a stock-out").await?;
        self.findings().tested(KARP_CREATE_8);
        self.findings()
            .note(KARP_CREATE_8, "the mark's expiry was not awaited");
        if self.catalog.sells(offer) {
            let sent =
                format!("GetCatalog(the known revision), after INSUFFICIENT_CAPACITY for {offer}");
            self.findings()
                .broken(KARP_CREATE_8, sent, "that offering, still available");
        }
        Ok(())
    }

    async fn has_room(&mut self, rule: &Rule) -> Result<bool, Halt> {
        self.list_machines().await?;
        let has_room = self.can_afford(1);
        if !has_room {
            self.findings().note(rule, NO_BUDGET);
        }
        Ok(has_room)
    }

    /// A machine that comes all the same is judged against its claim, as any other is.
    async fn expect_no_capacity(&mut self, claim: &Claim) -> Result<bool, Halt> {
        let class = self.classes.good.clone();
        let Err(problem) = self.create(&class, claim).await? else {
            return Ok(false);
        };
        Ok(self.judge_refusal(claim, &problem))
    }

    /// Whether it is the stock-out that it should be.
    fn judge_refusal(&mut self, claim: &Claim, problem: &Problem) -> bool {
        if problem.kind() != Kind::InsufficientCapacity {
            let sent = self.classes.good.create(claim).sent;
            (self.findings()).broken(KARP_CREATE_6, sent, problem.to_string());
            return false;
        }
        self.findings().tested(KARP_CREATE_6);
        self.findings().tested(KARP_CREATE_7);
        true
    }

    /// Some clouds accept the order, and only then find that they have no room for it.
    async fn runs_out_late(&mut self, machine: &pb::Machine) -> Result<bool, Halt> {
        self.say("the cloud took the order; waiting to see whether the launch fails");
        let (call, mut pace) = (
            self.classes.good.get(machine),
            self.pace(self.settings.wait),
        );
        loop {
            let found = self.insist(&call).await?.ok().and_then(|it| it.machine);
            let found = found.unwrap_or_default();
            if found.state() != State::Creating || !pace.again().await {
                let failure = found.failure.unwrap_or_default();
                return Ok(failure.kind() == Kind::InsufficientCapacity);
            }
        }
    }

    async fn fail_again(&mut self, claim: &Claim) -> Result<(), Halt> {
        let class = self.classes.good.clone();
        let mut problems = Vec::new();
        for _ in 0..2 {
            if self.has_room(KARP_CREATE_12).await? {
                problems.extend(self.create(&class, claim).await?.err());
            }
        }
        self.session
            .compare_repeats(&class.create(claim).sent, &problems);
        Ok(())
    }
}
