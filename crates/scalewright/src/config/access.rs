//! The `credentials` and `join` sections. No message here quotes a value: it may be a secret.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde::Deserialize;

use super::keys;
use crate::{
    Credential,
    yaml::{error::Mistake, field::Field, tree::Value},
};

/// How a new machine joins the cluster.
#[derive(Clone, Debug)]
pub(crate) struct JoinEntry {
    pub line: Option<u64>,
    pub method: JoinMethod,
    pub server: String,
    pub token: Credential,
    pub ca_cert_hash: Option<String>,
    pub template_file: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum JoinMethod {
    Kubeadm,
    K3s,
}

pub(super) fn credentials(
    map: &Field,
    folder: &Path,
) -> Result<BTreeMap<String, Credential>, Mistake> {
    let entries = map.entries()?.into_iter();
    entries
        .map(|(name, field)| Ok((name.to_string(), credential(&field, folder)?)))
        .collect()
}

fn credential(field: &Field, folder: &Path) -> Result<Credential, Mistake> {
    const FORMS: &str = "`{file: PATH}` or `{env: VARIABLE}`";

    let is_inline = match &field.value {
        Value::Map(entries) => entries.iter().any(|entry| &*entry.key == "value"),
        other => !other.is_null(),
    };
    if is_inline {
        let problem = format!("a secret does not belong in this file; move it, and write {FORMS}");
        return Err(field.mistake(problem));
    }
    let block = field.block(&keys::CREDENTIAL)?;
    match (block.get("file"), block.get("env")) {
        (Some(file), None) => secret_file(file, folder),
        (None, Some(env)) => Ok(Credential::env(env.text(check_variable)?).set_by(&env.path)),
        _ => Err(field.mistake(format!("name exactly one source: write {FORMS}"))),
    }
}

pub(super) fn join(field: &Field, folder: &Path) -> Result<JoinEntry, Mistake> {
    if let Some((_, token)) = field.entries()?.iter().find(|(key, _)| &**key == "token") {
        let problem = "a secret does not belong in this file; move it, and write `tokenFile: PATH`";
        return Err(token.mistake(problem));
    }
    let block = field.block(&keys::JOIN)?;
    let join = JoinEntry {
        line: Some(field.line),
        method: block.required("method")?.read()?,
        server: block.required("server")?.text(check_server)?,
        token: secret_file(block.required("tokenFile")?, folder)?,
        ca_cert_hash: block.optional("caCertHash", |hash| hash.text(check_hash))?,
        template_file: block.optional("templateFile", |file| path(file, folder))?,
    };
    if join.method == JoinMethod::Kubeadm && join.ca_cert_hash.is_none() {
        return Err(field.mistake(
            "kubeadm needs `caCertHash`; copy it from `kubeadm token create --print-join-command`",
        ));
    }
    Ok(join)
}

fn path(field: &Field, folder: &Path) -> Result<PathBuf, Mistake> {
    Ok(folder.join(field.text(|_| Ok(()))?))
}

fn secret_file(field: &Field, folder: &Path) -> Result<Credential, Mistake> {
    Ok(Credential::file(path(field, folder)?).set_by(&field.path))
}

fn check_variable(name: &str) -> Result<(), String> {
    if (name.chars()).all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c)) {
        return Ok(());
    }
    Err("write the variable's name, such as `CLOUD_TOKEN`, with no `$`, and not its value".into())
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
