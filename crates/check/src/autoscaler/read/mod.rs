//! The probes that change nothing.

pub mod for_node;
mod groups;
pub mod instances;
mod options;
mod prices;
mod refresh;
pub mod server;
pub mod template;

use std::time::Duration;

use scalewright_proto::{externalgrpc::NodeGroup, kubernetes::Node};

use crate::{
    Error, Labels, Releases,
    autoscaler::{session::Session, view::View},
    findings::Findings,
    rules::{ERR_1, Needs, WIRE_1, WIRE_2, WIRE_3},
};

/// A group as the read-only probes found it.
pub struct Group {
    pub listed: NodeGroup,
    pub view: Option<View>,
    pub template: Option<Node>,
}

impl Group {
    pub fn id(&self) -> &str {
        &self.listed.id
    }

    pub fn labels(&self) -> Labels {
        let metadata = self
            .template
            .as_ref()
            .and_then(|node| node.metadata.as_ref());
        metadata
            .map(|metadata| metadata.labels.clone())
            .unwrap_or_default()
    }
}

/// One of the two sets of fields that carry the same values.
#[derive(Clone, Copy, PartialEq)]
pub enum Generation {
    Old,
    New,
}

impl Generation {
    const BOTH: [Self; 2] = [Self::Old, Self::New];

    /// The releases that know only these fields.
    fn releases(self) -> Releases {
        match self {
            Self::Old => Releases::OLD_FIELDS_ONLY,
            Self::New => Releases::NEW_FIELDS_ONLY,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Old => "old",
            Self::New => "new",
        }
    }

    fn report_unserved(self, findings: &mut Findings, sent: &str, got: &str) {
        findings.broken_for(self.releases(), WIRE_1, sent, got);
        findings.broken(WIRE_2, sent, got);
    }
}

/// The generations that may be sent alone. A server that has never heard of one can crash on the
/// other's absence, as upstream's example does, and a read-only check must not cause that.
#[derive(Default)]
pub struct Spoken(Vec<Generation>);

impl Spoken {
    fn add(&mut self, generation: Generation) {
        if !self.0.contains(&generation) {
            self.0.push(generation);
        }
    }
}

pub async fn run(
    session: &mut Session,
    allowed: &[Needs],
    start_up: Duration,
) -> Result<Vec<Group>, Error> {
    let first = session.first_groups(start_up).await;
    let listed = if allowed.contains(&Needs::Refresh) {
        refresh::check(session, first, allowed.contains(&Needs::Mutation)).await?
    } else {
        session.require_groups(
            first,
            ". If it needs a Refresh first, which breaks REFRESH-2, pass --refresh",
        )?
    };
    session.findings.tested(WIRE_3);
    session.findings.tested(ERR_1);

    let mut spoken = Spoken::default();
    let mut found = Vec::new();
    let gpu_label = server::check_gpu_calls(session).await;
    for listed in groups::check(session, listed).await {
        let view = session.view(&listed.id).await;
        let template = template::check(session, &listed, &gpu_label, &mut spoken).await;
        found.push(Group {
            listed,
            view,
            template,
        });
    }
    instances::check(session, &found).await;
    for group in &found {
        options::check(session, group.id(), &mut spoken).await;
    }
    prices::check(session, &found, &spoken).await;
    for group in &found {
        if let Some(view) = &group.view {
            for_node::check_members(session, &group.listed, view).await;
        }
    }
    server::check_speed(session, &found).await;
    server::check_access(session).await;
    server::note_health(session).await;
    // Last, because these are the likeliest to bring a fragile server down.
    for_node::check_foreign_nodes(session, &found).await;
    server::check_unknown_group(session).await;

    session.findings.defer(WIRE_2, WIRE_1);
    Ok(found)
}
