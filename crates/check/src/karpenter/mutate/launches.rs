//! The three launches. Each has a kind of claim and a kind of repeat of its own.

use scalewright_proto::karpenter::error::Kind;
use tokio::time::{Instant, timeout};

use super::run::{Halt, Launch, Run};
use crate::{
    karpenter::{
        calls::{self, Problem},
        catalog::{Catalog, Offer},
        claims::Claim,
    },
    rules::*,
};

/// The claims allow this many types, and none that costs more than so many times the cheapest.
const CHEAP_TYPES: usize = 3;
const HIGHEST_PRICE_RATIO: f64 = 4.0;
/// How many stock-outs one launch works around.
const PLANS: usize = 4;

/// Makes a claim from the catalog and its cheap offers, which are sorted and never empty.
type Plan<'a> = &'a (dyn Fn(&Catalog, &[Offer<'_>]) -> Claim + Sync);

#[derive(Clone, Copy)]
enum Opening {
    Plain,
    TwoAtOnce,
    HangUp,
}

/// A claim that was refused, although the catalog offers something that fits it.
struct Rebuff {
    sent: String,
    problem: Problem,
}

impl Run<'_> {
    pub async fn launch_bare(&mut self) -> Result<Launch, Halt> {
        self.say("launching a machine, and repeating the call");
        let before = self.catalog.clone();
        let launch = self
            .launch(KARP_CREATE_11, &Claim::bare, Opening::Plain)
            .await?;
        self.reread_catalog("a launch").await?;
        self.judge_price(&before, &launch);
        Ok(launch)
    }

    /// The claim has the name of `first`, which must not pass for its UID.
    pub async fn launch_twice_at_once(&mut self, first: &Launch) -> Result<Launch, Halt> {
        self.repeat(first).await?;
        self.say("launching a second, with two calls at once");
        let plan = |_: &Catalog, cheap: &[Offer<'_>]| {
            // Not the cheapest offering, which a provider that ignores the claim would pick.
            let mut same_type = cheap.iter().filter(|it| it.kind.name == cheap[0].kind.name);
            Claim::exacting(*same_type.next_back().unwrap_or(&cheap[0]))
                .named(&first.claim.message.name)
        };
        let launch = self
            .launch(KARP_CREATE_3, &plan, Opening::TwoAtOnce)
            .await?;
        self.expect_found(&launch).await?;
        Ok(launch)
    }

    /// It comes after a deletion, so it also shows whether an ID is used again.
    pub async fn launch_after_a_lost_reply(&mut self, first: &Launch) -> Result<Launch, Halt> {
        self.say("launching a third, and hanging up on the first call");
        let plan = |_: &Catalog, cheap: &[Offer<'_>]| {
            Claim::filling(cheap[0]).named(&first.claim.message.name)
        };
        let launch = self.launch(KARP_CREATE_5, &plan, Opening::HangUp).await?;
        self.findings().tested(KARP_CREATE_1);
        self.expect_found(&launch).await?;
        Ok(launch)
    }

    async fn repeat(&mut self, launch: &Launch) -> Result<(), Halt> {
        let class = self.classes.good.clone();
        self.findings().tested(KARP_CREATE_2);
        if let Err(problem) = self.create(&class, &launch.claim).await? {
            let sent = format!("{}, repeated", class.create(&launch.claim).sent);
            self.findings()
                .broken(KARP_CREATE_2, sent, problem.to_string());
        }
        Ok(())
    }

    /// `rule` wants the planned claim to succeed. It is to blame if a usual claim then does.
    async fn launch(
        &mut self,
        rule: &Rule,
        plan: Plan<'_>,
        opening: Opening,
    ) -> Result<Launch, Halt> {
        let first = match self.try_plans(plan, opening).await? {
            Ok(launch) => {
                self.findings().tested(rule);
                return Ok(launch);
            }
            Err(rebuff) => rebuff,
        };
        let rule = if first.problem.is_timeout() {
            KARP_CREATE_9
        } else {
            rule
        };
        let usual = |_: &Catalog, cheap: &[Offer<'_>]| Claim::usual("a usual claim", cheap);
        match self.try_plans(&usual, Opening::Plain).await? {
            Ok(launch) => {
                let mut got = format!("{}, though a usual claim got a machine", first.problem);
                if first.problem.kind() == Kind::InsufficientCapacity {
                    got += ". If that was a real stock-out, the fault is under KARP-CREATE-8";
                }
                self.findings().broken(rule, first.sent, got);
                Ok(launch)
            }
            Err(Rebuff { sent, problem }) => {
                if problem.kind() == Kind::InsufficientCapacity {
                    let got = format!("{problem}, and the catalog offers the same as before");
                    self.findings().broken(KARP_CREATE_8, &sent, got);
                }
                Err(Halt(format!(
                    "no machine could be launched: {sent} got {problem}"
                )))
            }
        }
    }

    /// Plans again after each stock-out that the catalog owns up to, as Karpenter does.
    async fn try_plans(
        &mut self,
        plan: Plan<'_>,
        opening: Opening,
    ) -> Result<Result<Launch, Rebuff>, Halt> {
        let class = self.classes.good.clone();
        for _ in 0..PLANS {
            let before = self.catalog.clone();
            let claim = plan(&before, &cheap_offers(&before, self.sold_out)?);
            self.open(&claim, opening).await?;
            let problem = match self.create(&class, &claim).await? {
                Ok(machine) => return Ok(Ok(Launch { claim, machine })),
                Err(problem) => problem,
            };
            self.reread_catalog("a failed launch").await?;
            let mut wanted = before.on_sale().filter(|offer| claim.fits(*offer));
            if problem.kind() != Kind::InsufficientCapacity
                || wanted.all(|it| self.catalog.sells(it))
            {
                let sent = class.create(&claim).sent;
                return Ok(Err(Rebuff { sent, problem }));
            }
            self.findings().tested(KARP_CREATE_8);
        }
        Err(Halt(format!(
            "the cloud was sold out {PLANS} times in a row"
        )))
    }

    /// The calls that come before the one whose answer counts.
    async fn open(&mut self, claim: &Claim, opening: Opening) -> Result<(), Halt> {
        let call = self.classes.good.create(claim);
        match opening {
            Opening::Plain => {}
            Opening::TwoAtOnce => {
                self.reserve(2).await?;
                let client = &self.session.client;
                let answers = tokio::join!(call.send(client), call.send(client));
                for answer in [answers.0, answers.1] {
                    self.session.hear(&call.sent, &answer);
                    // If it failed, the next call will show how.
                    self.enter(claim, &call.sent, answer)?.ok();
                }
            }
            Opening::HangUp => {
                // The machine of an unanswered call may not show in time to be counted.
                self.reserve(2).await?;
                let began = Instant::now();
                self.session.ask(&calls::handshake()).await.ok();
                self.enter_unanswered(claim);
                // Long enough for the request to arrive. An answer that beats it was not acted on.
                if let Ok(answer) =
                    timeout(2 * began.elapsed(), call.send(&self.session.client)).await
                {
                    self.enter(claim, &call.sent, answer)?.ok();
                }
            }
        }
        Ok(())
    }
}

/// The offers on sale of the cheapest few types, cheapest first.
pub fn cheap_offers<'a>(
    catalog: &'a Catalog,
    sold_out: Option<&str>,
) -> Result<Vec<Offer<'a>>, Halt> {
    let mut offers: Vec<_> = catalog.on_sale().collect();
    offers.retain(|offer| sold_out.is_none_or(|name| !offer.is_called(name)));
    offers.sort_by(|a, b| a.price().total_cmp(&b.price()));
    let Some(lowest) = offers.first().map(|offer| offer.price()) else {
        return Err(Halt("the catalog has nothing on sale".into()));
    };
    let mut types = Vec::new();
    for offer in &offers {
        let name = &offer.kind.name;
        if types.len() < CHEAP_TYPES
            && offer.price() <= lowest * HIGHEST_PRICE_RATIO
            && !types.contains(&name)
        {
            types.push(name);
        }
    }
    offers.retain(|offer| types.contains(&&offer.kind.name));
    Ok(offers)
}
