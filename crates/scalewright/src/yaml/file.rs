//! From a path to text.

use std::{fs::File, io::Read, path::Path};

use super::{ConfigError, MAX_FILE_BYTES, error::Mistake};

/// Reads the file, through any symlinks. It blocks.
pub(crate) fn read(path: &Path) -> Result<Vec<u8>, ConfigError> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| ConfigError::new(path, None, "", format!("cannot be read: {error}")))?;
    check_size(&bytes).map_err(|mistake| mistake.in_file(path))?;
    Ok(bytes)
}

pub(crate) fn check_size(bytes: &[u8]) -> Result<(), Mistake> {
    if bytes.len() <= MAX_FILE_BYTES {
        return Ok(());
    }
    Err(Mistake::new(format!(
        "the file is over the limit of {} MiB; check the path, or share repeated parts with anchors",
        MAX_FILE_BYTES >> 20
    )))
}

/// Decodes UTF-8, or the UTF-16 that Windows PowerShell writes, and drops the byte-order mark.
pub(crate) fn decode(bytes: &[u8]) -> Result<String, Mistake> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    // The YAML parser would take a NUL for the end of the file, and drop the groups after it.
    let is_bad = |c| c == '\0' || (is_malformed && c == char::REPLACEMENT_CHARACTER);
    match text.lines().position(|line| line.contains(is_bad)) {
        Some(index) => {
            let problem = "this is not UTF-8 text; save the file as UTF-8";
            Err(Mistake::new(problem).at(index as u64 + 1, ""))
        }
        // Joining two saved files can leave a second mark.
        None => Ok(text.trim_start_matches('\u{feff}').to_owned()),
    }
}
