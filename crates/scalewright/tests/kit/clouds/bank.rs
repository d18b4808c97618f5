//! A cloud with one farm for each token, which remembers how it was asked to launch.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock},
};

use parking_lot::Mutex;
use scalewright::{
    Context, Credential, Error, ErrorKind, InstanceType, Launch, Machine, Machines, NoParameters,
    ProviderId, Result,
};
use serde::Deserialize;

use super::Farm;

/// By cluster, then account. `connect` has no other way to reach a test's cloud.
static FARMS: LazyLock<Mutex<HashMap<(String, String), Farm>>> = LazyLock::new(Mutex::default);

/// A token is `ACCOUNT-ANYTHING`. One that ends in `revoked` is refused, and quoted.
pub struct Bank {
    cluster: String,
    token: Credential,
    settings: Settings,
    pub scripts: Arc<Mutex<Vec<String>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Settings {
    /// It implements `account`.
    named: bool,
    /// Replaces the token's account.
    project: Option<String>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Parameters {
    image: String,
    #[serde(default, rename = "tags")]
    _tags: Option<Vec<String>>,
}

impl Bank {
    pub fn farm(cluster: &str, account: &str) -> Farm {
        let key = (cluster.to_owned(), account.to_owned());
        FARMS.lock().entry(key).or_default().clone()
    }

    async fn account_name(&self) -> Result<String> {
        let token = self.token.read().await?;
        let token = token.expose();
        if token.ends_with("revoked") {
            return Err(Error::new(ErrorKind::Denied, format!("bad token {token}")));
        }
        let own = || token.split('-').next().unwrap().to_owned();
        Ok(self.settings.project.clone().unwrap_or_else(own))
    }

    async fn open(&self) -> Result<Farm> {
        Ok(Self::farm(&self.cluster, &self.account_name().await?))
    }
}

impl Machines for Bank {
    type Settings = Settings;
    type Parameters = Parameters;

    async fn connect(settings: Settings, context: &Context) -> Result<Self> {
        Ok(Self {
            cluster: context.cluster().to_owned(),
            token: context.credential("token")?,
            settings,
            scripts: Arc::default(),
        })
    }

    async fn account(&self) -> Result<Option<String>> {
        Ok(Some(self.account_name().await?).filter(|_| self.settings.named))
    }

    async fn catalog(&self) -> Result<Vec<InstanceType>> {
        self.open().await?.catalog().await
    }

    async fn list(&self) -> Result<Vec<Machine>> {
        self.open().await?.list().await
    }

    async fn get(&self, id: &str) -> Result<Option<Machine>> {
        self.open().await?.get(id).await
    }

    async fn create(&self, launch: &Launch<Parameters>) -> Result<Machine> {
        if launch.parameters.image == "missing" {
            return Err(Error::new(ErrorKind::NotFound, "no such image"));
        }
        let script = launch.user_data(ProviderId::known("farm://1")).await?;
        (self.scripts.lock()).extend(script.map(|script| script.expose().to_owned()));
        let (name, zone) = (&launch.name, &launch.zone);
        let mut plain = Launch::new(name, &launch.instance_type, zone, NoParameters::default());
        plain.marks = launch.marks.clone();
        self.open().await?.create(&plain).await
    }

    async fn delete(&self, machine: &Machine) -> Result<()> {
        self.open().await?.delete(machine).await
    }
}
