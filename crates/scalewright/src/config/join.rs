//! The `join` blocks. No message here quotes a value: it may be a secret.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::Duration,
};

use serde::Deserialize;

use super::{
    access::{path, secret_file},
    check_mark, keys,
};
use crate::{
    Credential,
    text::suggest,
    yaml::{error::Mistake, field::Field, tree::Value},
};

/// Each is compiled, tried and checked against the cluster.
pub(super) const MAX_JOINS: usize = 100;
/// Twice the time that either autoscaler gives a machine to join.
const TOKEN_LIFETIME: Duration = Duration::from_secs(30 * 60);
const LONGEST_TOKEN_LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);
const BOOTSTRAPPERS: &str = "system:bootstrappers:";

/// How a new machine joins the cluster.
#[derive(Clone, Debug)]
pub(crate) struct JoinEntry {
    pub line: Option<u64>,
    /// Where it stands, such as `join` or `joins.gpu`.
    pub key: String,
    pub method: JoinMethod,
    pub server: Option<String>,
    /// Without it, the kit makes a token for each launch.
    pub token: Option<Credential>,
    pub token_lifetime: Duration,
    pub token_group: String,
    pub ca_cert_hash: Option<String>,
    pub template_file: Option<PathBuf>,
    pub private_address: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum JoinMethod {
    Kubeadm,
    K3s,
    Rke2,
    Custom,
}

/// A group's own way to join.
#[derive(Clone, Debug)]
pub(crate) enum GroupJoin {
    Named(String),
    Own(Box<JoinEntry>),
}

/// What a group's `join` may refer to.
pub(super) struct Surroundings<'a> {
    pub folder: &'a Path,
    pub joins: &'a BTreeMap<String, JoinEntry>,
}

impl JoinMethod {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Kubeadm => "kubeadm",
            Self::K3s => "k3s",
            Self::Rke2 => "rke2",
            Self::Custom => "custom",
        }
    }

    /// The group that the distribution lets register Nodes.
    fn token_group(self) -> String {
        let distribution = if self == Self::Custom {
            Self::Kubeadm
        } else {
            self
        };
        format!(
            "{BOOTSTRAPPERS}{}:default-node-token",
            distribution.as_str()
        )
    }
}

pub(super) fn named(map: &Field, folder: &Path) -> Result<BTreeMap<String, JoinEntry>, Mistake> {
    let entry = |(name, field): (std::rc::Rc<str>, Field)| {
        check_mark(&name).map_err(|problem| field.mistake(problem))?;
        Ok((name.to_string(), read(&field, folder)?))
    };
    map.entries()?.into_iter().map(entry).collect()
}

pub(super) fn of_group(field: &Field, around: &Surroundings<'_>) -> Result<GroupJoin, Mistake> {
    if matches!(field.value, Value::Map(_)) {
        return Ok(GroupJoin::Own(Box::new(read(field, around.folder)?)));
    }
    let is_known = |name: &str| match around.joins.keys().map(String::as_str) {
        _ if around.joins.contains_key(name) => Ok(()),
        _ if around.joins.is_empty() => Err("write a block, or a name from `joins`".to_owned()),
        names => Err(format!(
            "`joins` has no such name; {}",
            suggest(name, names)
        )),
    };
    field.text(is_known).map(GroupJoin::Named)
}

pub(super) fn read(field: &Field, folder: &Path) -> Result<JoinEntry, Mistake> {
    if let Some((_, token)) = field.entries()?.iter().find(|(key, _)| &**key == "token") {
        let problem = "a secret does not belong in this file; move it, and write `tokenFile: PATH`";
        return Err(token.mistake(problem));
    }
    let block = field.block(&keys::JOIN)?;
    let method: JoinMethod = block.required("method")?.read()?;
    let join = JoinEntry {
        line: Some(field.line),
        key: field.path.clone(),
        method,
        server: block.optional("server", |server| server.text(check_server))?,
        token: block.optional("tokenFile", |file| secret_file(file, folder))?,
        token_lifetime: block
            .optional("tokenLifetime", lifetime)?
            .unwrap_or(TOKEN_LIFETIME),
        token_group: (block.optional("tokenGroup", |group| group.text(check_group))?)
            .unwrap_or_else(|| method.token_group()),
        ca_cert_hash: block.optional("caCertHash", |hash| hash.text(check_hash))?,
        template_file: block.optional("templateFile", |file| path(file, folder))?,
        private_address: block
            .optional("privateAddress", Field::read)?
            .unwrap_or(true),
    };
    let problem = match method {
        JoinMethod::K3s if join.server.is_none() => "k3s needs `server`, such as `10.0.0.1:6443`",
        JoinMethod::Rke2 if join.server.is_none() => "RKE2 needs `server`, such as `10.0.0.1:9345`",
        JoinMethod::Custom if join.template_file.is_none() => "`custom` needs `templateFile`",
        _ => return Ok(join),
    };
    Err(field.mistake(problem))
}

fn lifetime(field: &Field) -> Result<Duration, Mistake> {
    let is_sound =
        |time: &Duration| (Duration::from_secs(60)..=LONGEST_TOKEN_LIFETIME).contains(time);
    (Some(field.duration()?).filter(is_sound))
        .ok_or_else(|| field.mistake("write a time from `1m` to `24h`"))
}

/// The API server refuses a token with any other group.
fn check_group(group: &str) -> Result<(), String> {
    let is_allowed = |c: char| matches!(c, 'a'..='z' | '0'..='9' | ':' | '-');
    match group.strip_prefix(BOOTSTRAPPERS) {
        Some(rest) if rest.chars().all(is_allowed) && rest.ends_with(char::is_alphanumeric) => {
            Ok(())
        }
        _ => Err(format!(
            "write a group that starts with `{BOOTSTRAPPERS}`, in lower case"
        )),
    }
}

fn check_server(server: &str) -> Result<(), String> {
    if server
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "-._:/[]".contains(c))
    {
        return Ok(());
    }
    Err("write the API server's address, such as `10.0.0.1:6443` or `https://10.0.0.1:6443`".into())
}

fn check_hash(hash: &str) -> Result<(), String> {
    match hash.strip_prefix("sha256:") {
        Some(hex) if hex.len() == 64 && hex.chars().all(|c| c.is_ascii_hexdigit()) => Ok(()),
        _ => Err("write `sha256:` and 64 hexadecimal digits".to_owned()),
    }
}
