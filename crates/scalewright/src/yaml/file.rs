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
    let not_text = || Mistake::new("this is not UTF-8 text; save the file as UTF-8");
    let text = match bytes {
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes).ok_or_else(not_text)?,
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes).ok_or_else(not_text)?,
        _ => String::from_utf8(bytes.to_vec()).map_err(|error| {
            let before = &bytes[..error.utf8_error().valid_up_to()];
            not_text().at(before.split(|byte| *byte == b'\n').count() as u64, "")
        })?,
    };
    // The YAML parser would take a NUL for the end of the file, and drop the groups after it.
    if text.contains('\0') {
        return Err(not_text());
    }
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Option<String> {
    let (pairs, []) = bytes.as_chunks() else {
        return None;
    };
    char::decode_utf16(pairs.iter().copied().map(unit))
        .collect::<Result<_, _>>()
        .ok()
}
