//! The provider's files, under the copy's name.
//!
//! Only what names the provider changes. The vendor's URLs, and comments about its API, stay:
//! they are true of the code until its new author edits it.

use std::path::Path;

use anyhow::Result;
use regex::{NoExpand, Regex, escape};

use super::Files;
use super::name::Name;
use super::provider::Provider;
use crate::anchor_marker::is_marker;
use crate::repo::has_extension;

const TEST_CONFIG_HEADER: &str = "\
# For the tests only. They make and delete machines in whichever cloud this file describes,
# so never give it a real URL or a real credential.
";

const EXPANDER_TEST_CONFIG_HEADER: &str =
    "# For the tests only, so that config.yaml is free to change.\n";

pub fn files(provider: &Provider, name: &Name) -> Result<Files> {
    let renamer = Renamer::new(provider, name)?;
    let mut files = Files::new();
    for (path, text) in &provider.files {
        let lines = text.split_inclusive('\n').filter(|line| !is_marker(line));
        let mut text = renamer.text(&lines.collect::<String>());
        if has_extension(path, "rs") {
            text = renamer.rust(&text);
        }
        if path == Path::new("src/lib.rs") {
            text = with_summary(&text, &name.description(provider));
        }
        files.insert(path.clone(), text);
    }
    if provider.fake_cloud().is_none() && !provider.has("tests/account.rs") {
        let header = if provider.is_expander() {
            EXPANDER_TEST_CONFIG_HEADER
        } else {
            TEST_CONFIG_HEADER
        };
        give_tests_their_own_config(&mut files, header);
    }
    Ok(files)
}

pub struct Renamer {
    /// Safe in any kind of file.
    everywhere: Vec<(Regex, String)>,
    /// Also the vendor's name, so it is replaced only in code.
    own_type: Option<(Regex, String)>,
    scheme: String,
}

impl Renamer {
    pub fn new(provider: &Provider, name: &Name) -> Result<Self> {
        let (old, new) = (escape(&provider.name), name.as_str());
        let library = |package: &str| package.replace('-', "_");
        let rules = [
            // No boundary in front, because of CARGO_BIN_EXE_*.
            (format!(r"{}\b", escape(&provider.package)), name.package()),
            (
                format!(r"\b{}\b", library(&provider.package)),
                library(&name.package()),
            ),
            (format!(r"\b{old}://"), format!("{new}://")),
            // A provider ID that has been split at its slashes.
            (format!(r#""{old}:""#), format!(r#""{new}:""#)),
            (format!("/secrets/{old}/"), format!("/secrets/{new}/")),
        ];
        let rule = |(pattern, new): (String, String)| Regex::new(&pattern).map(|old| (old, new));
        let own_type = provider.own_type();
        let own_type = own_type.map(|old| rule((format!(r"\b{old}\b"), name.type_name())));
        Ok(Self {
            everywhere: rules.into_iter().map(rule).collect::<Result<_, _>>()?,
            own_type: own_type.transpose()?,
            scheme: format!("\"{new}://\""),
        })
    }

    pub fn text(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for (old, new) in &self.everywhere {
            text = old.replace_all(&text, NoExpand(new)).into_owned();
        }
        text
    }

    fn rust(&self, text: &str) -> String {
        let Some((old, new)) = &self.own_type else {
            return text.to_owned();
        };
        let in_code = |code: &str| old.replace_all(code, NoExpand(new)).into_owned();
        let mut renamed = String::new();
        let mut in_doc_test = false;
        let mut lines = text.split_inclusive('\n').peekable();
        while let Some(line) = lines.next() {
            let comment = line.trim_start().strip_prefix("//");
            if comment
                .is_some_and(|text| text.trim_start_matches(['/', '!', ' ']).starts_with("```"))
            {
                in_doc_test = !in_doc_test;
            }
            let is_above_scheme = lines.peek().is_some_and(|next| next.contains(&self.scheme));
            if comment.is_none() || in_doc_test {
                renamed += &in_code(line);
            } else if is_above_scheme && old.is_match(line) {
                // What it said about the vendor's scheme is not true of the new one.
                renamed += "/// If your cloud has a cloud controller manager, use the same form as it does.\n";
            } else {
                let spans = line.split('`').enumerate();
                let spans = spans.map(|(n, span)| {
                    if n % 2 == 1 {
                        in_code(span)
                    } else {
                        span.into()
                    }
                });
                renamed += &spans.collect::<Vec<_>>().join("`");
            }
        }
        renamed
    }
}

/// Replaces the first paragraph of the crate's documentation.
fn with_summary(library: &str, summary: &str) -> String {
    let is_summary = |line: &&str| line.starts_with("//! ") && !line.contains("```");
    let rest: String = library
        .split_inclusive('\n')
        .skip_while(is_summary)
        .collect();
    format!("//! {summary}.\n{rest}")
}

/// A pretend cloud's tests run on config.yaml. In a copy that file comes to describe a real
/// cloud, and they would buy machines there.
fn give_tests_their_own_config(files: &mut Files, header: &str) {
    let Some(config) = files.get(Path::new("config.yaml")) else {
        return;
    };
    let config = format!("{header}\n{config}");
    for (_, text) in files
        .iter_mut()
        .filter(|(path, _)| has_extension(path, "rs"))
    {
        *text = text
            .replace("../config.yaml\"", "../tests/config.yaml\"")
            .replace("\"/config.yaml\"", "\"/tests/config.yaml\"")
            .replace("text of `config.yaml`", "text of `tests/config.yaml`");
    }
    files.insert("tests/config.yaml".into(), config);
}
