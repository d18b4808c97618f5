//! A pretend cloud tells the kit that its lists never lag. A copy will call a real cloud, where
//! that would make a second machine after a lost reply. So only its tests keep those timings.

use std::path::Path;

use anyhow::{Result, ensure};
use regex::Regex;

use super::Files;

const IMMEDIATE: &str = "Pacing::immediate()";
const METHOD: &str = r"\n( *//.*\n)* *fn pacing\(\) -> Pacing \{\s*Pacing::immediate\(\)\s*\}\n";
const TEST_TIMINGS: &str = "\
# Quick timings, for a cloud whose lists never lag. A real cloud needs the defaults.
listInterval: 1s
listLag: 0s
";

pub fn make_safe(files: &mut Files) -> Result<()> {
    let (method, import) = (Regex::new(METHOD)?, Regex::new(r"\bPacing,\s*")?);
    let mut was_immediate = false;
    for (path, text) in files.iter_mut() {
        if path.starts_with("src") && text.contains(IMMEDIATE) {
            *text = import.replace(&method.replace(text, ""), "").into_owned();
            ensure!(
                !text.contains(IMMEDIATE),
                "cannot take `{IMMEDIATE}` out of {}",
                path.display()
            );
            was_immediate = true;
        }
    }
    if !was_immediate {
        return Ok(());
    }
    for (path, text) in files {
        if path == Path::new("tests/config.yaml") {
            *text = format!("{}\n\n{TEST_TIMINGS}", text.trim_end());
        } else if path.starts_with("tests") {
            // A test that writes its own `listLag` runs in real time.
            *text = text.replace("\"listLag: ", "\"listInterval: 1s\\nlistLag: ");
        }
    }
    Ok(())
}
