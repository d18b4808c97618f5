//! The check of a gRPC expander.

mod probes;
mod requests;

use std::{path::Path, time::Duration};

use scalewright_client::{ConnectError, handshake};
use scalewright_proto::expander::expander_server::SERVICE_NAME;

use crate::{
    Error, Report, Target,
    findings::{Findings, Policy},
    rpc::{Client, Service, with_advice},
    rules::{self, EXP_1, Needs},
};
use probes::Probes;

const SERVICE: Service = Service {
    name: SERVICE_NAME,
    largest_answer: 128 << 20,
};

/// Checks an expander that a test serves, strictly. `root` is the PEM file that the autoscaler's
/// `--grpc-expander-cert` would name.
///
/// It allows a minute for each call, since a test's build is slow and its machine busy.
///
/// # Errors
///
/// Fails unless every rule that was checked holds. The error prints the whole report.
pub async fn verify_expander(
    address: impl ToString,
    root: impl AsRef<Path>,
) -> Result<Report, Error> {
    let target = Target::new(address)
        .server_tls(root)?
        .deadline(Duration::from_secs(60));
    let check = ExpanderCheck::new(target).strict(true);
    check.run().await?.into_pass()
}

/// A check of one gRPC expander. It asks about scale-ups that it makes up, and changes nothing.
///
/// ```no_run
/// use scalewright_check::{ExpanderCheck, Target};
///
/// # async fn example() -> Result<(), scalewright_check::Error> {
/// let target = Target::new("localhost:7000").server_tls("ca.crt")?;
/// println!("{}", ExpanderCheck::new(target).group("web").group("batch").run().await?);
/// # Ok(())
/// # }
/// ```
#[must_use]
pub struct ExpanderCheck {
    target: Target,
    policy: Policy,
    groups: Vec<String>,
}

impl ExpanderCheck {
    /// The target needs [`Target::server_tls`]. Like the autoscaler, the check shows no
    /// certificate of its own.
    pub fn new(target: Target) -> Self {
        Self {
            target: target.anonymous(),
            policy: Policy::default(),
            groups: Vec::new(),
        }
    }

    /// Offers this group, which the expander must not forbid, in place of made-up ones. May be
    /// called again for more.
    pub fn group(mut self, id: impl Into<String>) -> Self {
        let id = id.into();
        if !self.groups.contains(&id) {
            self.groups.push(id);
        }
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

    /// Runs the check.
    ///
    /// # Errors
    ///
    /// Fails when nothing could be checked. A broken rule is not an error: see
    /// [`Report::verdict`].
    pub async fn run(self) -> Result<Report, Error> {
        let target = &self.target;
        let address = target.address();
        if target.tls().is_none() {
            return Err(Error::new(
                "the autoscaler calls an expander only over TLS: give --tls-ca the file that --grpc-expander-cert names",
            ));
        }
        let client = Client::new(target, SERVICE)?;
        let mut findings = Findings::new(rules::EXPANDER, self.policy)?;
        match handshake(target).await {
            Ok(_) => {
                findings.tested(EXP_1);
                let are_real = !self.groups.is_empty();
                let made_up = ["a", "b", "c"].map(|name| format!("scalewright-check-{name}"));
                let probes = Probes {
                    client,
                    findings: &mut findings,
                    groups: if are_real {
                        self.groups
                    } else {
                        made_up.into()
                    },
                    are_real,
                };
                let outcome = probes.run().await;
                outcome.map_err(|cause| Error::cannot_check(address, cause))?;
            }
            Err(ConnectError::Unreachable(cause)) => {
                return Err(Error::cannot_check(address, cause));
            }
            Err(error) => {
                let sent = format!(
                    "a TLS greeting for {:?}, with no client certificate",
                    target.expected_name()
                );
                findings.broken(EXP_1, sent, with_advice(&error));
                findings.stop("no call could be made");
            }
        }
        Ok(findings.into_report(address, &[Needs::Reads]))
    }
}
