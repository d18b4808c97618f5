//! The check of the service that Cluster Autoscaler calls.

mod calls;
mod mutate;
pub mod nodes;
pub mod read;
pub mod session;
pub mod view;

use std::time::Duration;

use session::Session;

use crate::{
    Error, Mutation, Release, Report, Target,
    findings::{Findings, Policy},
    rules::{self, Needs},
};

/// Checks a provider that a test serves in plaintext **over a fake cloud**: every probe, strictly.
///
/// It waits for a provider that is still starting, and may create 25 machines.
///
/// # Errors
///
/// Fails unless every rule that was checked holds. The error prints the whole report.
pub async fn verify(address: impl ToString) -> Result<Report, Error> {
    let mut check = Check::new(Target::new(address))
        .mutate(Mutation::on_a_fake_cloud())
        .strict(true);
    check.start_up = Duration::from_secs(60);
    check.run().await?.into_pass()
}

/// A check of one provider. By default it only reads, and may be pointed at one in use.
///
/// ```no_run
/// use scalewright_check::{Check, Target};
///
/// # async fn example() -> Result<(), scalewright_check::Error> {
/// let check = Check::new(Target::new("127.0.0.1:8086")).release("1.36.1".parse()?);
/// println!("{}", check.skip("WIRE-2").run().await?);
/// # Ok(())
/// # }
/// ```
#[must_use]
pub struct Check {
    target: Target,
    policy: Policy,
    refresh: bool,
    mutation: Option<Mutation>,
    start_up: Duration,
}

impl Check {
    /// A read-only check.
    pub fn new(target: Target) -> Self {
        Self {
            target,
            policy: Policy::default(),
            refresh: false,
            mutation: None,
            start_up: Duration::from_secs(2),
        }
    }

    /// Also sends Refresh, which may change answers that a live autoscaler is using.
    pub fn refresh(mut self, refresh: bool) -> Self {
        self.refresh = refresh;
        self
    }

    /// Also refreshes, and creates and deletes machines. No autoscaler may be attached.
    pub fn mutate(mut self, mutation: Mutation) -> Self {
        self.mutation = Some(mutation);
        self
    }

    /// Judges for one release. Without this, the report says which releases the provider serves.
    pub fn release(mut self, release: Release) -> Self {
        self.policy.release = Some(release);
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

    /// Runs the check. Dropping the future skips the clean-up; use an
    /// [`Interrupt`](crate::Interrupt) to stop early.
    ///
    /// # Errors
    ///
    /// Fails when nothing could be checked. A broken rule is not an error: see
    /// [`Report::verdict`].
    pub async fn run(self) -> Result<Report, Error> {
        let findings = Findings::new(rules::AUTOSCALER, self.policy)?;
        let mut session = Session::open(&self.target, findings).await?;
        let mut done = vec![Needs::Reads];
        if self.refresh || self.mutation.is_some() {
            done.push(Needs::Refresh);
        }
        if self.mutation.is_some() {
            done.push(Needs::Mutation);
        }
        let groups = read::run(&mut session, &done, self.start_up).await?;
        if let Some(mutation) = &self.mutation {
            mutate::run(&mut session, mutation, &groups).await?;
        }
        Ok(session.findings.into_report(self.target.address(), &done))
    }
}
