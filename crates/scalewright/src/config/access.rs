//! The `credentials` section. No message here quotes a value: it may be a secret.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use super::keys;
use crate::{
    Credential,
    yaml::{error::Mistake, field::Field, tree::Value},
};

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

pub(super) fn path(field: &Field, folder: &Path) -> Result<PathBuf, Mistake> {
    Ok(folder.join(field.text(|_| Ok(()))?))
}

pub(super) fn secret_file(field: &Field, folder: &Path) -> Result<Credential, Mistake> {
    Ok(Credential::file(path(field, folder)?).set_by(&field.path))
}

fn check_variable(name: &str) -> Result<(), String> {
    if (name.chars()).all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c)) {
        return Ok(());
    }
    Err("write the variable's name, such as `CLOUD_TOKEN`, with no `$`, and not its value".into())
}
