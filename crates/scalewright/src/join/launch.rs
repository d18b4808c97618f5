//! User data for one launch, and the trials that come before any.

use std::{fmt, sync::Arc};

use serde_json::Value as Json;

use super::{Access, Join, ProviderId, Subject, fault::Fault};
use crate::{
    CapacityType, Result, Secret, cluster::Cluster, model::shape::NodeShape, yaml::ConfigError,
};

/// As long as a launch's name can be.
const TRIAL_NAME: &str = "trial-of-a-machine-with-the-longest-name-that-a-launch-can-have";

/// What a cloud demands of user data.
#[derive(Clone)]
pub(crate) struct CloudRules {
    pub most_bytes: usize,
    pub sample_id: ProviderId,
}

/// What a launch needs to make its user data.
#[derive(Clone)]
pub(crate) struct Joining {
    pub join: Arc<Join>,
    pub cluster: Arc<Cluster>,
    pub parameters: Arc<Json>,
    pub most_bytes: usize,
}

impl fmt::Debug for Joining {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.join.entry.key)
    }
}

impl Joining {
    pub async fn user_data(&self, subject: Subject<'_>, id: &ProviderId) -> Result<Secret> {
        id.check()?;
        let access = self.join.access(&self.cluster, subject.name).await?;
        let rendered = self
            .join
            .render(subject, id, &access)
            .and_then(|it| within(it, self.most_bytes));
        Ok(Secret::new(rendered.map_err(|it| {
            it.without_detail().in_file(&self.join.path)
        })?))
    }
}

impl Join {
    /// Fails if such a machine could get no user data.
    pub fn try_on(&self, subject: Subject<'_>, rules: &CloudRules) -> Result<(), ConfigError> {
        let subject = Subject {
            name: TRIAL_NAME,
            ..subject
        };
        let rendered = self.render(subject, &rules.sample_id, &self.trial_access());
        let checked = rendered.and_then(|text| within(text, rules.most_bytes));
        checked.map(drop).map_err(|fault| fault.in_file(&self.path))
    }

    /// Like `try_on`, but a template may fail for want of a label or a taint that each claim brings.
    pub fn try_on_class(
        &self,
        subject: Subject<'_>,
        rules: &CloudRules,
    ) -> Result<(), ConfigError> {
        let subject = Subject {
            name: TRIAL_NAME,
            ..subject
        };
        self.check_result(
            self.render(subject, &rules.sample_id, &self.trial_access()),
            rules,
        )
    }

    fn check_result(
        &self,
        rendered: Result<String, Fault>,
        rules: &CloudRules,
    ) -> Result<(), ConfigError> {
        match rendered.and_then(|text| within(text, rules.most_bytes)) {
            Err(fault) if fault.is_of_result => Err(fault.in_file(&self.path)),
            _ => Ok(()),
        }
    }

    /// With the real token, whose characters may need escapes that the trial's do not.
    pub(super) fn check_values_arrive(&self, token: Option<Secret>) -> Result<(), ConfigError> {
        let trial = self.trial_access();
        let access = Access {
            token: token.or(trial.token),
            ..trial
        };
        let rules = CloudRules {
            most_bytes: usize::MAX,
            sample_id: ProviderId::known("trial://1"),
        };
        self.check_result(self.render_for_nobody(&rules.sample_id, &access), &rules)
    }

    /// For Karpenter, whose classes come later.
    pub(super) fn check_suits(&self, rules: &CloudRules) -> Result<(), ConfigError> {
        self.check_result(
            self.render_for_nobody(&rules.sample_id, &self.trial_access()),
            rules,
        )
    }

    /// It may fail for want of a label or a parameter that every real launch has.
    fn render_for_nobody(&self, id: &ProviderId, access: &Access) -> Result<String, Fault> {
        let subject = Subject {
            name: TRIAL_NAME,
            instance_type: "trial",
            zone: "trial",
            capacity_type: CapacityType::OnDemand,
            shape: &NodeShape::default(),
            parameters: &Json::Object(serde_json::Map::new()),
        };
        self.render(subject, id, access)
    }
}

fn within(user_data: String, most_bytes: usize) -> Result<String, Fault> {
    match user_data.len() {
        bytes if bytes > most_bytes => Err(Fault::of_result(
            None,
            format!(
                "the user data has {bytes} bytes, and this cloud takes at most {most_bytes}: \
                 move some of it into the image"
            ),
        )),
        _ => Ok(user_data),
    }
}
