//! A NodeClass, as it arrives with each call.

use std::collections::BTreeMap;

use super::{digest, ledger::ClaimKey};
use crate::{Error, ErrorKind, Machines, Result, Secret, config};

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
}

impl Class {
    pub(super) fn launch<M: Machines>(&self) -> Result<Recipe<M::Parameters>> {
        let read = config::parameters(&self.parameters)
            .map_err(|problem| Error::new(ErrorKind::Invalid, problem))?;
        Ok(Recipe {
            fingerprint: digest([read.canonical]),
            parameters: read.value,
        })
    }

    pub(super) fn key(&self, claim_uid: &str) -> ClaimKey {
        ClaimKey {
            cluster_uid: self.cluster_uid.clone(),
            uid: claim_uid.to_owned(),
        }
    }
}
