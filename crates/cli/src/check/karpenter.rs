//! The flags of `scalewright check --karpenter`.

use anyhow::Result;
use scalewright_check::{KarpenterCheck, Parameters, Target};

use crate::class_flags;

#[derive(clap::Args)]
#[command(next_help_heading = "With --karpenter")]
#[group(conflicts_with = "expander")]
pub struct Class {
    /// The `parameters` of a NodeClass that works, as YAML or JSON, or @FILE [default: none]
    #[arg(long, value_name = "YAML", requires = "karpenter", value_parser = class_flags::parameters)]
    class_parameters: Option<Parameters>,
    /// Parameters that the provider must refuse [default: a key that it cannot know]
    #[arg(long, value_name = "YAML", requires = "karpenter", value_parser = class_flags::parameters)]
    invalid_parameters: Option<Parameters>,
    /// Other valid parameters, which must show as drift
    #[arg(long, value_name = "YAML", requires_all = ["karpenter", "mutate"], value_parser = class_flags::parameters)]
    changed_parameters: Option<Parameters>,
    /// A key of the class's Secret, and the file that holds its value; may be repeated
    #[arg(long, value_name = "KEY=FILE", requires = "karpenter")]
    class_secret: Vec<String>,
    /// Likewise, with a well-formed value that the cloud will refuse [default: a made-up Secret]
    #[arg(long, value_name = "KEY=FILE", requires = "karpenter")]
    wrong_secret: Vec<String>,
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
        for (key, value) in class_flags::secret("--class-secret", &self.class_secret)? {
            check = check.credential(key, value);
        }
        for (key, value) in class_flags::secret("--wrong-secret", &self.wrong_secret)? {
            check = check.wrong_credential(key, value);
        }
        Ok(check)
    }
}
