//! One connection for each set of credentials: the provider's own, and those in Secrets.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use serde::de::IgnoredAny;
use tokio::time::{Instant, timeout};

use super::{
    Class, SecretData,
    account_name::FallbackName,
    connection::{Connection, Shared},
    ledger::Ledger,
    setup::Setup,
    tasks::Tasks,
    whole_digest,
};
use crate::{
    Context, Error, ErrorKind, Machines, Result, Secret,
    cloud::{
        account::Account,
        client::{Client, OwnClient, Predecessor},
    },
    cluster::Writer,
    config,
};

/// Rotated credentials are forgotten after this long.
const LONGEST_IDLE: Duration = Duration::from_secs(60 * 60);
const MOST_CONNECTIONS: usize = 1000;
const MOST_CLASSES: usize = 1000;
const TIME_TO_CONNECT: Duration = Duration::from_secs(5);

/// A digest of the Secret, or nothing for the provider's own credentials.
type Key = Option<String>;

pub(super) struct Accounts<M: Machines> {
    open: tokio::sync::Mutex<HashMap<Key, Open<M>>>,
    own: Option<OwnClient<M>>,
    writer: Writer,
    shared: Shared,
}

struct Open<M: Machines> {
    connection: Arc<Connection<M>>,
    used: Instant,
    /// The names of the classes that have used it.
    classes: HashSet<String>,
}

/// A Secret's keys, split into those that set the provider's settings and those that do not.
#[derive(Default)]
struct Access {
    settings: BTreeMap<String, String>,
    credentials: BTreeMap<String, Secret>,
}

impl<M: Machines> Accounts<M> {
    pub fn new(
        own: Option<OwnClient<M>>,
        writer: Writer,
        ledger: Arc<Mutex<Ledger>>,
        tasks: Tasks,
    ) -> Self {
        Self {
            open: tokio::sync::Mutex::default(),
            own,
            writer,
            shared: Shared { ledger, tasks },
        }
    }

    pub async fn connection(
        &self,
        setup: Arc<Setup>,
        class: Option<&Class>,
    ) -> Result<Arc<Connection<M>>> {
        let secret = class.and_then(|class| class.secret.as_ref());
        if secret.is_none() && setup.config.karpenter.require_secret {
            let problem = "this provider lends its own account to no class: add a `secretRef`";
            return Err(Error::new(ErrorKind::Denied, problem));
        }
        let key = secret.map(|secret| {
            let values = secret.values.iter();
            let values = values.flat_map(|(name, value)| [name.as_str(), value.expose()]);
            whole_digest(values.chain([secret.version.as_str()]))
        });
        let mut open = self.open.lock().await;
        if let Some(found) = open.get_mut(&key)
            && found.connection.setup.number >= setup.number
        {
            return Ok(found.lend(class));
        }
        let previous = open.get(&key).map(|old| &*old.connection);
        let connection = self.connect(setup, secret, previous).await?;
        let of_class = |old: &&Open<M>| class.is_some_and(|it| old.classes.contains(&it.name));
        if previous.is_none()
            && let Some(last) = open.values().filter(of_class).max_by_key(|old| old.used)
        {
            let catalog = &connection.account.client.catalog;
            catalog.inherit(&last.connection.account.client.catalog);
        }
        make_room(&mut open);
        let new = open.entry(key).insert_entry(Open::new(connection));
        Ok(new.into_mut().lend(class))
    }

    async fn connect(
        &self,
        setup: Arc<Setup>,
        secret: Option<&SecretData>,
        previous: Option<&Connection<M>>,
    ) -> Result<Connection<M>> {
        let config = &setup.config;
        let access = secret.map_or_else(Access::default, |secret| Access::of(secret, &setup));
        let written = config::settings::<IgnoredAny>(setup.path(), &setup.bytes, &access.settings)?;
        let name = FallbackName::new(&written.canonical, secret, config);
        let client = match (&self.own, secret) {
            (Some(own), None) => own.lock().clone(),
            _ => {
                let previous = previous.map(|old| &*old.account.client);
                new_client(&setup, secret.map(|_| &access), previous).await?
            }
        };
        let (writer, shared) = (self.writer.clone(), &self.shared);
        let account = Account { client, writer };
        Ok(Connection::new(account, setup, name, shared, previous))
    }
}

async fn new_client<M: Machines>(
    setup: &Setup,
    secret: Option<&Access>,
    previous: Option<&Client<M>>,
) -> Result<Arc<Client<M>>> {
    let (context, overrides) = match secret {
        Some(access) => (
            Context::of_secret(&setup.config, &access.credentials),
            &access.settings,
        ),
        None => (Context::of(&setup.config), &BTreeMap::new()),
    };
    let settings = config::settings(setup.path(), &setup.bytes, overrides)?.value;
    let before = previous.map_or(Predecessor::None, Predecessor::Reloaded);
    let connecting = Client::of_machines(settings, setup, context.clone(), before);
    let hung = |_| {
        Err(Error::new(
            ErrorKind::Other,
            "the provider's `connect` hung",
        ))
    };
    let client = timeout(TIME_TO_CONNECT, connecting).await;
    let client = client.unwrap_or_else(hung)?;

    // Going on would put a tenant's machines into somebody else's account.
    let only_settings = |it: &Access| it.credentials.is_empty() && !it.settings.is_empty();
    if secret.is_some_and(|access| !context.was_asked() && !only_settings(access)) {
        let problem = "this provider, as it is configured, reads no credentials from a \
                       Secret: remove the `secretRef`";
        return Err(Error::new(ErrorKind::Invalid, problem));
    }
    Ok(client)
}

impl<M: Machines> Open<M> {
    fn new(connection: Connection<M>) -> Self {
        Self {
            connection: Arc::new(connection),
            used: Instant::now(),
            classes: HashSet::new(),
        }
    }

    fn lend(&mut self, class: Option<&Class>) -> Arc<Connection<M>> {
        self.used = Instant::now();
        if let Some(class) = class.filter(|_| self.classes.len() < MOST_CLASSES) {
            self.classes.insert(class.name.clone());
        }
        self.connection.clone()
    }
}

impl Access {
    fn of(secret: &SecretData, setup: &Setup) -> Self {
        let mut access = Self::default();
        for (name, value) in &secret.values {
            if setup.config.karpenter.secret_settings.contains(name) {
                let text = value.expose().trim().to_owned();
                access.settings.insert(name.clone(), text);
            } else {
                access.credentials.insert(name.clone(), value.clone());
            }
        }
        access
    }
}

/// The provider's own connection stays, since its client may hold what no new one would.
fn make_room<M: Machines>(open: &mut HashMap<Key, Open<M>>) {
    open.retain(|key, open| key.is_none() || open.used.elapsed() < LONGEST_IDLE);
    if open.len() >= MOST_CONNECTIONS {
        let secrets = open.iter().filter(|(key, _)| key.is_some());
        let oldest = secrets.min_by_key(|(_, open)| open.used);
        if let Some(key) = oldest.map(|(key, _)| key.clone()) {
            open.remove(&key);
        }
    }
}
