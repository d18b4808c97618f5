//! Keeps a class's credentials out of what the lab shows and saves, even if a provider quotes them.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use scalewright_proto::karpenter::Class;

use crate::printable;

/// Longest first, so that a value that holds another is hidden whole.
#[derive(Default)]
pub struct Secrets(BTreeSet<(Reverse<usize>, String)>);

impl Secrets {
    pub fn of(class: &Class) -> Self {
        let mut secrets = Self::default();
        secrets.learn(class);
        secrets
    }

    pub fn learn(&mut self, class: &Class) {
        let values = class.credentials.iter().flat_map(|all| all.data.values());
        for value in values {
            // A token that was read from a file ends with a line break, which providers drop.
            let value = String::from_utf8_lossy(value).trim().to_owned();
            if !value.is_empty() {
                let forms = [printable(&value), value];
                self.0.extend(forms.map(|form| (Reverse(form.len()), form)));
            }
        }
    }

    pub fn hide(&self, text: &str) -> String {
        let hide = |text: String, (_, secret): &(_, String)| text.replace(secret, "***");
        self.0.iter().fold(text.to_owned(), hide)
    }
}
