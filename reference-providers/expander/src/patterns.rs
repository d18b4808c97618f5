//! The two ways to name groups, and how to tell when one was written in the other's place.

use serde::Deserialize;

/// A whole group ID, in which `*` stands for any text.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Glob(glob::Pattern);

impl Glob {
    pub fn matches(&self, group: &str) -> bool {
        self.0.matches(group)
    }

    /// A warning for a glob such as `web.*`, which makes sense as a regular expression too.
    pub fn doubt(&self) -> Option<String> {
        let text = self.0.as_str();
        let sign = find_sign(text, &[".*", ".?", "+", "(", "{", "$"])?;
        Some(format!(
            "`{text}` is read as a glob, so only an ID with a `{literal}` in that place matches. \
             If it is a regular expression, move it to `groupRegexes`. If not, write `[{literal}]`",
            literal = &sign[..1]
        ))
    }
}

impl TryFrom<String> for Glob {
    type Error = String;

    /// As a glob, a regular expression would match no group, and its veto would never hold.
    fn try_from(text: String) -> Result<Self, Self::Error> {
        if let Some(sign) = sign_of_regex(&text) {
            return Err(format!(
                "`{text}` is a regular expression, by its `{sign}`, and `groups` takes globs such \
                 as `gpu-*`: move it to `groupRegexes`"
            ));
        }
        glob::Pattern::new(&text)
            .map(Self)
            .map_err(|error| error.to_string())
    }
}

/// Syntax that, read as a glob, asks for an ID that no cloud gives a group.
fn sign_of_regex(text: &str) -> Option<&'static str> {
    let start = ["^", ".*", ".+"]
        .into_iter()
        .find(|it| text.starts_with(it));
    let inside = ["|", "\\", "(?", "[^", "-.*", "-.+", "/.*", "/.+"];
    start
        .or(text.ends_with('$').then_some("$"))
        .or_else(|| find_sign(text, &inside))
}

/// The first of these signs that is not a glob's way to write a literal, as `[+]` is.
fn find_sign(text: &str, signs: &[&'static str]) -> Option<&'static str> {
    signs.iter().copied().find(|sign| {
        let literal = format!("[{sign}]");
        text.split(&literal).any(|part| part.contains(sign))
    })
}

/// Matches anywhere in a group ID, as in the ConfigMap of Cluster Autoscaler's priority expander.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Regex(regex_lite::Regex);

impl Regex {
    pub fn matches(&self, group: &str) -> bool {
        self.0.is_match(group)
    }
}

impl TryFrom<String> for Regex {
    type Error = String;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        regex_lite::Regex::new(&text)
            .map(Self)
            .map_err(|error| format!("`{text}` cannot be used as a regular expression: {error}"))
    }
}
