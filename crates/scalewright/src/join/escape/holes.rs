//! The values that a template has printed, and the markers that stand in for them.

use std::ops::Range;

use super::{Spelled, is_plain};
use crate::join::fault::Fault;

/// A marker is one plain word in every language.
const OPEN: &str = "zqhole";
const CLOSE: &str = "zq";

#[derive(Debug)]
pub(in crate::join) struct Hole {
    pub text: String,
    pub line: u64,
    pub form: Form,
}

/// What the template has said about a value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::join) enum Form {
    Value,
    /// One of the kit's pieces of shell code.
    Code,
    /// Its last filter was `shell`, `json` or `text`.
    Shell,
    Json,
    Text,
}

impl Hole {
    pub(super) fn is_plain(&self) -> bool {
        self.text.chars().all(is_plain)
    }

    pub(super) fn refuse(&self, problem: &str) -> Fault {
        Fault::of_result(Some(self.line), problem)
    }
}

pub(in crate::join) fn marker(index: usize) -> String {
    format!("{OPEN}{index}{CLOSE}")
}

/// Where each marker is, and its hole's index.
pub(super) fn markers(text: &str) -> impl Iterator<Item = (Range<usize>, usize)> {
    text.match_indices(OPEN).filter_map(|(start, _)| {
        let rest = &text[start + OPEN.len()..];
        let digits = rest.len() - rest.trim_start_matches(|c: char| c.is_ascii_digit()).len();
        let end = start + OPEN.len() + digits + CLOSE.len();
        let index = rest[..digits].parse().ok()?;
        rest[digits..]
            .starts_with(CLOSE)
            .then_some((start..end, index))
    })
}

/// Markers that `spelled` lacks stay.
pub(super) fn replace(text: &str, spelled: &Spelled) -> String {
    let (mut result, mut copied) = (String::new(), 0);
    for (range, index) in markers(text) {
        if let (Some(value), Some(before)) = (spelled.get(&index), text.get(copied..range.start)) {
            result.extend([before, value]);
            copied = range.end;
        }
    }
    result + &text[copied..]
}
