//! The user's flags for a Go program.

use anyhow::{Result, ensure};

/// Fails if one of `flags` names one of `wiring`. Values are ignored on both sides.
pub fn refuse_wiring(program: &str, wiring: &[&str], flags: &[String]) -> Result<()> {
    for name in flags.iter().filter_map(|flag| name_of(flag)) {
        ensure!(
            !wiring.iter().any(|own| name_of(own) == Some(name.clone())),
            "the lab sets {program}'s --{name} itself, to keep it away from real clusters"
        );
    }
    Ok(())
}

/// Go takes one dash for two, and Kubernetes programs read `_` as `-`.
pub fn name_of(flag: &str) -> Option<String> {
    let name = flag.strip_prefix('-')?.split('=').next()?;
    Some(name.trim_start_matches('-').replace('_', "-"))
}
