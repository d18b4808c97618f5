//! The copy's name. It goes into a package, a type and the scheme of a provider ID.

use anyhow::{Result, bail, ensure};
use heck::{ToKebabCase, ToUpperCamelCase};

use super::provider::Provider;

const SUFFIX: &str = "-provider";
/// The same as a Kubernetes name's, which the program's is likely to become.
const LONGEST: usize = 63 - SUFFIX.len();
const KEYWORDS: &str = "abstract as async await become box break const continue crate do dyn else \
    enum extern false final fn for gen if impl in let loop macro match mod move mut override priv \
    pub ref return self static struct super trait true try type typeof unsafe unsized use virtual \
    where while yield";

pub struct Name(String);

impl Name {
    /// A name that suits any language.
    pub fn parse(text: &str) -> Result<Self> {
        // Dropping the other characters would suggest a name that nobody meant.
        ensure!(
            text.is_ascii(),
            "the name `{text}` must be in ASCII; spell your cloud's with a to z, such as `acme`"
        );
        let tidy = text.to_kebab_case();
        if tidy.is_empty() {
            bail!("the name `{text}` has no letters; give your cloud's, such as `acme`");
        }
        ensure!(
            tidy.starts_with(|c: char| c.is_ascii_lowercase()),
            "the name `{text}` must start with a letter; try `cloud-{tidy}`"
        );
        ensure!(
            tidy == text,
            "the name `{text}` must be lowercase letters and digits, with single dashes between \
             them; try `{tidy}`"
        );
        if let Some(stem) = text.strip_suffix(SUFFIX) {
            bail!("`{SUFFIX}` is added to the name for you; try `{stem}`");
        }
        ensure!(
            text.len() <= LONGEST,
            "the name `{text}` is too long; use at most {LONGEST} characters"
        );
        Ok(Self(text.to_owned()))
    }

    /// A name that also suits this provider's Rust.
    pub fn new(text: &str, provider: &Provider) -> Result<Self> {
        let name = Self::parse(text)?;
        let instead = format!("try `{text}-cloud`");
        ensure!(
            !KEYWORDS.split(' ').any(|keyword| keyword == text),
            "the name `{text}` is a Rust keyword; {instead}"
        );
        let is_ours = |other: &String| [text, &name.package()].contains(&&*other.replace('_', "-"));
        ensure!(
            !provider.dependencies().iter().any(is_ours),
            "the name `{text}` belongs to a dependency; {instead}"
        );
        let type_name = name.type_name();
        let is_renamed = provider.own_type().is_some_and(|own| own != type_name);
        ensure!(
            !is_renamed || !provider.identifiers().contains(type_name.as_str()),
            "the name `{text}` makes a type `{type_name}`, which the code uses already; {instead}"
        );
        Ok(name)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn package(&self) -> String {
        format!("{}{SUFFIX}", self.0)
    }

    pub fn type_name(&self) -> String {
        self.0.to_upper_camel_case()
    }

    pub fn description(&self, provider: &Provider) -> String {
        if provider.is_expander() {
            return format!("A Cluster Autoscaler expander for {}", self.type_name());
        }
        format!(
            "A Kubernetes node-autoscaling provider for {}",
            self.type_name()
        )
    }
}
