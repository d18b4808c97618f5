//! The check of the service that the Karpenter bridge calls.

mod aliases;
mod calls;
mod catalog;
mod claims;
mod class;
mod mutate;
mod read;
mod session;

use std::time::Duration;

use class::{ClassSettings, Classes};
use session::Session;

use crate::{
    Error, Mutation, Parameters, Report, Target,
    findings::{Findings, Policy},
    rules::{self, Needs},
};

/// Checks the Karpenter service of a provider that a test serves in plaintext **over a fake
/// cloud**: every probe, strictly. `parameters` are those of a NodeClass, as YAML or JSON.
///
/// It waits for a provider that is still starting, and may create 25 machines.
///
/// # Errors
///
/// Fails unless every rule that was checked holds. The error prints the whole report.
pub async fn verify_karpenter(address: impl ToString, parameters: &str) -> Result<Report, Error> {
    let target = Target::new(address).deadline(KarpenterCheck::USUAL_DEADLINE);
    let check = KarpenterCheck::new(target).parameters(parameters.parse()?);
    check.verify().await
}

/// A check of one provider's Karpenter service. By default it only reads.
///
/// It poses as a cluster of its own, with a random UID, so it may run beside a live Karpenter.
///
/// ```no_run
/// use scalewright_check::{KarpenterCheck, Mutation, Target};
///
/// # async fn example() -> Result<(), scalewright_check::Error> {
/// let check = KarpenterCheck::new(Target::new("127.0.0.1:8086"))
///     .parameters("{image: ubuntu-24-04-x64}".parse()?)
///     .mutate(Mutation::new());
/// println!("{}", check.run().await?);
/// # Ok(())
/// # }
/// ```
#[must_use]
pub struct KarpenterCheck {
    target: Target,
    policy: Policy,
    class: ClassSettings,
    sold_out: Option<String>,
    mutation: Option<Mutation>,
    start_up: Duration,
}

impl KarpenterCheck {
    /// A deadline for [`Target::deadline`] that leaves Create the time to call a cloud.
    pub const USUAL_DEADLINE: Duration = Duration::from_secs(30);

    /// A read-only check, with a class that has no parameters and no Secret.
    pub fn new(target: Target) -> Self {
        Self {
            target,
            policy: Policy::default(),
            class: ClassSettings::default(),
            sold_out: None,
            mutation: None,
            start_up: Duration::from_secs(2),
        }
    }

    /// The parameters of a class that works.
    pub fn parameters(mut self, parameters: Parameters) -> Self {
        self.class.parameters = parameters;
        self
    }

    /// Other valid parameters, under which a machine must count as drifted.
    pub fn changed_parameters(mut self, parameters: Parameters) -> Self {
        self.class.changed = Some(parameters);
        self
    }

    /// Parameters that the provider must refuse, in place of a key that it cannot know.
    pub fn invalid_parameters(mut self, parameters: Parameters) -> Self {
        self.class.invalid = Some(parameters);
        self
    }

    /// Adds a key to the class's Secret. It is sent only over TLS or loopback, and is hidden
    /// wherever the provider repeats it.
    pub fn credential(mut self, key: impl Into<String>, value: impl Into<Vec<u8>>) -> Self {
        self.class.credentials.insert(key.into(), value.into());
        self
    }

    /// Gives a key a well-formed value that the cloud will refuse, such as a revoked credential.
    /// Without one the check makes up a Secret, which a provider may refuse without asking its cloud.
    pub fn wrong_credential(mut self, key: impl Into<String>, value: impl Into<Vec<u8>>) -> Self {
        (self.class.wrong_credentials).insert(key.into(), value.into());
        self
    }

    /// Names an instance type or a zone that the cloud will refuse and the catalog still
    /// offers. A mutating check asks for it, to see how a stock-out is reported.
    pub fn sold_out(mut self, type_or_zone: impl Into<String>) -> Self {
        self.sold_out = Some(type_or_zone.into());
        self
    }

    /// Also creates and deletes machines, of the cheapest types.
    pub fn mutate(mut self, mutation: Mutation) -> Self {
        self.mutation = Some(mutation);
        self
    }

    /// Leaves a rule out of the verdict.
    pub fn skip(mut self, rule: impl Into<String>) -> Self {
        self.policy.skipped.push(rule.into());
        self
    }

    /// Fails on warnings too.
    pub fn strict(mut self, strict: bool) -> Self {
        self.policy.strict = strict;
        self
    }

    /// [`verify_karpenter`], with these settings. Point it only at a fake cloud.
    ///
    /// # Errors
    ///
    /// Fails unless every rule that was checked holds. The error prints the whole report.
    pub async fn verify(mut self) -> Result<Report, Error> {
        self.start_up = Duration::from_secs(60);
        self.mutation.get_or_insert_with(Mutation::on_a_fake_cloud);
        self.strict(true).run().await?.into_pass()
    }

    /// Runs the check. Dropping the future skips the clean-up; use an
    /// [`Interrupt`](crate::Interrupt) to stop early.
    ///
    /// # Errors
    ///
    /// Fails when nothing could be checked. A broken rule is not an error: see
    /// [`Report::verdict`].
    pub async fn run(self) -> Result<Report, Error> {
        if let Some(mutation) = &self.mutation {
            mutate::validate(mutation)?;
        }
        let findings = Findings::new(rules::KARPENTER, self.policy)?;
        let classes = Classes::new(&self.class);
        let mut session = Session::open(&self.target, findings, classes).await?;
        let known = read::run(&mut session, self.start_up).await?;
        if let Some(name) = &self.sold_out
            && !known.catalog.offers().any(|offer| offer.is_called(name))
        {
            return Err(Error::new(format!(
                "--sold-out names {name:?}, which is neither a type nor a zone of the catalog"
            )));
        }
        let mut done = vec![Needs::Reads];
        if let Some(mutation) = &self.mutation {
            done.push(Needs::Mutation);
            mutate::run(&mut session, mutation, known, self.sold_out.as_deref()).await;
        }
        Ok(session.findings.into_report(self.target.address(), &done))
    }
}
