//! The flags of `scalewright check --karpenter`.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use scalewright_check::{KarpenterCheck, Parameters, Target};

#[derive(clap::Args)]
#[command(next_help_heading = "With --karpenter")]
#[group(conflicts_with = "expander")]
pub struct Class {
    /// The `parameters` of a NodeClass that works, as YAML or JSON, or @FILE [default: none]
    #[arg(long, value_name = "YAML", requires = "karpenter", value_parser = parameters)]
    class_parameters: Option<Parameters>,
    /// Parameters that the provider must refuse [default: a key that it cannot know]
    #[arg(long, value_name = "YAML", requires = "karpenter", value_parser = parameters)]
    invalid_parameters: Option<Parameters>,
    /// Other valid parameters, which must show as drift
    #[arg(long, value_name = "YAML", requires_all = ["karpenter", "mutate"], value_parser = parameters)]
    changed_parameters: Option<Parameters>,
    /// A key of the class's Secret, and the file that holds its value; may be repeated
    #[arg(long, value_name = "KEY=FILE", requires = "karpenter")]
    class_secret: Vec<String>,
    /// An instance type or a zone that the cloud will refuse, to try a stock-out on
    #[arg(long, value_name = "NAME", requires_all = ["karpenter", "mutate"])]
    pub sold_out: Option<String>,
}

impl Class {
    pub fn check(&self, target: Target) -> Result<KarpenterCheck> {
        let parameters = self.class_parameters.clone().unwrap_or_default();
        let mut check = KarpenterCheck::new(target).parameters(parameters);
        if let Some(parameters) = &self.invalid_parameters {
            check = check.invalid_parameters(parameters.clone());
        }
        if let Some(parameters) = &self.changed_parameters {
            check = check.changed_parameters(parameters.clone());
        }
        if let Some(name) = &self.sold_out {
            check = check.sold_out(name);
        }
        let mut keys = Vec::new();
        for argument in &self.class_secret {
            let (key, value) = credential(argument)?;
            ensure!(!keys.contains(&key), "--class-secret gives {key:?} twice");
            keys.push(key);
            check = check.credential(key, value);
        }
        Ok(check)
    }
}

fn parameters(argument: &str) -> Result<Parameters> {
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

/// No message repeats the argument, which may be the secret itself, given by mistake.
fn credential(argument: &str) -> Result<(&str, Vec<u8>)> {
    let parts = argument.split_once('=');
    let Some((key, path)) =
        parts.filter(|(key, path)| !key.is_empty() && !path.trim_matches('=').is_empty())
    else {
        bail!("--class-secret takes KEY=FILE, such as token=token.txt");
    };
    let value = fs::read(path).with_context(|| {
        format!("cannot read the file for --class-secret {key:?}; give a path, and never the value")
    })?;
    ensure!(
        !value.is_empty(),
        "the file for --class-secret {key:?} is empty"
    );
    Ok((key, value))
}
