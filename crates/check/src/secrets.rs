//! Credentials that a provider may echo, and that must go no further.

/// A shorter value, such as a region, turns up in ordinary text by chance.
const TELLING: usize = 8;

#[derive(Default)]
pub struct Secrets(Vec<String>);

impl Secrets {
    pub fn add(&mut self, value: &[u8]) {
        let text = String::from_utf8_lossy(value);
        let lines = text.lines().map(str::trim);
        for part in lines
            .filter(|line| line.len() >= TELLING)
            .chain([text.trim()])
        {
            if !part.is_empty() {
                // Messages quote with `{:?}`, which respells some characters.
                let quoted = format!("{part:?}");
                self.0.push(quoted[1..quoted.len() - 1].to_owned());
                self.0.push(part.to_owned());
            }
        }
        self.0.sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
        self.0.dedup();
    }

    pub fn appear_in(&self, text: &str) -> bool {
        self.0
            .iter()
            .any(|secret| secret.len() >= TELLING && text.contains(secret))
    }

    pub fn hide(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, secret| {
            text.replace(secret, "[hidden]")
        })
    }
}
