//! A NodeClass, as it arrives with each call.

use std::{collections::BTreeMap, sync::Arc};

use super::{digest, ledger::ClaimKey, setup::Setup};
use crate::{Error, ErrorKind, Machines, Result, Secret, config, join::Join};

#[derive(Clone, Debug)]
pub(crate) struct Class {
    pub cluster_uid: String,
    pub name: String,
    /// JSON, which is read only by the calls that need it.
    pub parameters: String,
    pub secret: Option<SecretData>,
}

#[derive(Clone, Debug)]
pub(crate) struct SecretData {
    pub values: BTreeMap<String, Secret>,
    pub version: String,
}

/// How a class launches machines.
pub(super) struct Recipe<P> {
    pub parameters: P,
    pub fingerprint: String,
    pub join: Option<Arc<Join>>,
    /// The parameters again, for a join template.
    pub written: Arc<serde_json::Value>,
}

impl Class {
    pub(super) fn launch<M: Machines>(&self, setup: &Setup) -> Result<Recipe<M::Parameters>> {
        let parameters = config::parameters(&self.parameters, setup.joins.has_named())
            .map_err(|problem| Error::new(ErrorKind::Invalid, problem))?;
        Ok(Recipe {
            fingerprint: digest([parameters.canonical]),
            parameters: parameters.value,
            join: setup.joins.of_class(parameters.join.as_deref())?.cloned(),
            written: Arc::new(parameters.written),
        })
    }

    pub(super) fn key(&self, claim_uid: &str) -> ClaimKey {
        ClaimKey {
            cluster_uid: self.cluster_uid.clone(),
            uid: claim_uid.to_owned(),
        }
    }
}
