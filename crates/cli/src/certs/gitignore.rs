//! Keeps keys out of Git, in a folder that may hold other files and rules.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};

/// Has the folder's `.gitignore` ignore exactly these files too. It only ever appends.
pub fn cover(dir: &Path, names: &[String]) -> Result<()> {
    let path = dir.join(".gitignore");
    ensure!(
        !path.is_symlink(),
        "{} is a link, which Git does not follow, so it cannot keep the keys out of Git",
        path.display()
    );
    let cannot = || format!("cannot keep the keys out of Git with {}", path.display());
    let rules = match fs::read(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        read => read.with_context(cannot)?,
    };
    let rules = String::from_utf8_lossy(&rules);
    // The last rule that matches wins, so an exception may undo any rule above it.
    let sure = || rules.lines().rev().take_while(|it| !it.starts_with('!'));
    let mut missing = Vec::from_iter(names.iter().map(|name| format!("/{name}")));
    missing.retain(|rule| sure().all(|line| line != rule));
    if missing.is_empty() {
        return Ok(());
    }
    let gap = if rules.is_empty() { "" } else { "\n" };
    let heading = "# Private keys from `scalewright certs`";
    let file = File::options().create(true).append(true).open(&path);
    file.and_then(|mut file| writeln!(file, "{gap}{heading}\n{}", missing.join("\n")))
        .with_context(cannot)
}
