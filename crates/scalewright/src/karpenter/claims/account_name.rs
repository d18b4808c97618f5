//! A name for an account that its provider cannot name. It changes when the account may have.

use std::sync::Arc;

use super::{SecretData, digest};
use crate::{Credential, config::Config};

/// The name ends up on Nodes, where anybody can read it. Sixteen bits notice nearly every swap of
/// a token, and are too few to confirm a guess at one.
const CREDENTIAL_DIGITS: usize = 4;

pub(super) struct FallbackName {
    settings: String,
    /// Those of the configuration, whose files can change under a client.
    credentials: Vec<Credential>,
}

impl FallbackName {
    pub fn new<P>(settings: &str, secret: Option<&SecretData>, config: &Config<P>) -> Self {
        let version = secret.map(|secret| secret.version.as_str());
        let own = config.credentials.values().filter(|_| secret.is_none());
        Self {
            settings: digest([settings].into_iter().chain(version)),
            credentials: own.cloned().collect(),
        }
    }

    pub async fn read(&self) -> Arc<str> {
        let mut values = Vec::new();
        for credential in &self.credentials {
            // One that the provider needs has just worked, so this one is not in use.
            values.extend(credential.read().await.ok());
        }
        let mut mark = digest(values.iter().map(|value| value.expose()));
        mark.truncate(CREDENTIAL_DIGITS);
        format!("unnamed-{}-{mark}", self.settings).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Secret;

    #[tokio::test]
    async fn the_name_that_claims_store_is_unchanged() {
        let (config, ()) =
            crate::config::parse::<(), ()>("c.yaml".as_ref(), b"cluster: demo").unwrap();
        let mut name = FallbackName::new("{\"region\":\"nyc3\"}", None, &config);
        name.credentials = vec![Credential::fixed(Secret::new("s3cret"))];
        assert_eq!(&*name.read().await, "unnamed-ef55c2d4a29ff06b-2d2a");
    }
}
