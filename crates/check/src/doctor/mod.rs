//! A provider compared with the Nodes of a live cluster. It only reads, unless told to send Refresh.

mod certificates;
mod cluster;
mod freshness;
mod growth;
mod members;
mod templates;

use std::{path::PathBuf, time::Duration};

use crate::{
    Error, Report, Target,
    autoscaler::session::Session,
    findings::{Findings, Policy},
    rules::{self, Needs},
};

/// How long a provider that is starting gets to become available.
const START_UP: Duration = Duration::from_secs(2);

/// A comparison of one provider with one cluster. It needs RBAC permission to list Nodes, and no other.
#[must_use]
pub struct Doctor {
    target: Target,
    policy: Policy,
    kubeconfig: Option<PathBuf>,
    context: Option<String>,
    refresh: bool,
}

impl Doctor {
    /// Finds the cluster as `kubectl` does.
    pub fn new(target: Target) -> Self {
        Self {
            target,
            policy: Policy::default(),
            kubeconfig: None,
            context: None,
            refresh: false,
        }
    }

    /// Reads this kubeconfig file.
    pub fn kubeconfig(mut self, path: impl Into<PathBuf>) -> Self {
        self.kubeconfig = Some(path.into());
        self
    }

    /// Uses this context of the kubeconfig.
    pub fn context(mut self, name: impl Into<String>) -> Self {
        self.context = Some(name.into());
        self
    }

    /// Sends Refresh first, which may change answers that a live autoscaler is using.
    pub fn refresh(mut self, refresh: bool) -> Self {
        self.refresh = refresh;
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

    /// Makes the comparison.
    ///
    /// # Errors
    ///
    /// Fails when the provider or the cluster cannot be read.
    pub async fn run(self) -> Result<Report, Error> {
        let findings = Findings::new(rules::DOCTOR, self.policy)?;
        let mut session = Session::open(&self.target, findings).await?;
        let mut groups = session.first_groups(START_UP).await;
        if self.refresh {
            freshness::refresh(&mut session).await;
            groups = session.client.groups().await;
        }
        let groups = session.require_groups(groups, "")?;
        let cluster = cluster::Cluster::connect(self.kubeconfig, self.context).await?;

        certificates::check(&mut session);
        freshness::check(&mut session, self.refresh).await;
        let inventory = members::check(&mut session, &cluster, &groups).await?;
        for group in &groups {
            growth::check(&mut session, group).await;
            templates::check(&mut session, &group.id, &inventory.nodes_of(&group.id)).await;
        }
        // A hang or garbage breaks a rule that this report does not list.
        session.findings.stop_if_broken_elsewhere();
        Ok(session
            .findings
            .into_report(self.target.address(), &[Needs::Cluster]))
    }
}
