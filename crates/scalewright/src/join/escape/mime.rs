//! Values in multipart user data, where each part has a language of its own.

use super::{Language, Layer, Spelled};
use crate::join::fault::Fault;

impl Layer<'_> {
    pub(super) fn spell_multipart(self, text: &str) -> Result<Spelled, Fault> {
        let (headers, body) = match text.strip_prefix('\n') {
            Some(body) => ("", body),
            None => text.split_once("\n\n").unwrap_or((text, "")),
        };
        let Some(boundary) = boundary(headers) else {
            return self.spell(body, language_of_part(headers, body));
        };
        let (body, delimiter) = (format!("\n{body}"), format!("\n--{boundary}"));
        let inner = Self {
            depth: self.depth + 1,
            ..self
        };
        let mut spelled = Spelled::new();
        for part in body.split(&delimiter).skip(1) {
            let (_, part) = part.split_once('\n').unwrap_or_default();
            // A part is a whole document, however deep it lies.
            let is_multipart = part.split("\n\n").next().and_then(self::boundary).is_some();
            let layer = if is_multipart { inner } else { self };
            spelled.append(&mut layer.spell(part, Language::Multipart)?);
        }
        let ends_part = |text: &String| text.contains(&delimiter[1..]);
        match (self.holes_in(text)).find(|(index, _)| spelled.get(index).is_some_and(ends_part)) {
            Some((_, hole)) => Err(hole.refuse("this value holds the boundary between two parts")),
            None => Ok(spelled),
        }
    }
}

fn boundary(headers: &str) -> Option<&str> {
    let (_, rest) = headers.split_once("boundary=")?;
    rest.trim_start_matches('"').split(['"', ';', '\n']).next()
}

fn language_of_part(headers: &str, body: &str) -> Language {
    match Language::declared_by(body) {
        Some(language) => language,
        None if headers.contains("text/cloud-config") => Language::CloudConfig,
        None if headers.contains("text/cloud-boothook") => Language::Shell,
        None => Language::Unknown,
    }
}
