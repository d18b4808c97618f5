//! The values of the flags that describe a NodeClass, for `check` and `lab` alike.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use scalewright_client::{Parameters, validate_secret_key};

/// Parses YAML or JSON, or the file that `@FILE` names.
pub fn parameters(argument: &str) -> Result<Parameters> {
    if let Some(path) = argument.strip_prefix('@') {
        return match fs::read_to_string(path) {
            Ok(text) => Ok(text.parse()?),
            Err(error) => bail!("cannot read {path}: {error}"),
        };
    }
    ensure!(
        !Path::new(argument).is_file(),
        "to read that file, write @{argument}"
    );
    Ok(argument.parse()?)
}

/// Reads the Secret that a flag such as `--class-secret KEY=FILE` describes.
pub fn secret<'a>(flag: &str, arguments: &'a [String]) -> Result<BTreeMap<&'a str, Vec<u8>>> {
    let mut secret = BTreeMap::new();
    for argument in arguments {
        let (key, value) = credential(flag, argument)?;
        let earlier = secret.insert(key, value);
        ensure!(earlier.is_none(), "{flag} gives {key:?} twice");
    }
    Ok(secret)
}

/// No message repeats the argument, which may be the secret itself, given by mistake.
fn credential<'a>(flag: &str, argument: &'a str) -> Result<(&'a str, Vec<u8>)> {
    let parts = argument.split_once('=');
    let Some((key, path)) =
        parts.filter(|(key, path)| !key.is_empty() && !path.trim_matches('=').is_empty())
    else {
        bail!("{flag} takes KEY=FILE, such as token=token.txt");
    };
    validate_secret_key(key).with_context(|| format!("cannot use {flag}"))?;
    let value = fs::read(path).with_context(|| {
        format!("cannot read the file for {flag} {key:?}; give a path, and never the value")
    })?;
    ensure!(!value.is_empty(), "the file for {flag} {key:?} is empty");
    Ok((key, value))
}
