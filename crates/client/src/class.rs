//! What the user gives for a NodeClass: its parameters, and the keys of its Secret.

use std::str::FromStr;

use serde_json::{Map, Value};

use crate::InputError;

/// The `parameters` of a NodeClass, parsed from a YAML or JSON mapping.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Parameters(Map<String, Value>);

impl FromStr for Parameters {
    type Err = InputError;

    fn from_str(text: &str) -> Result<Self, InputError> {
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        match serde_saphyr::from_str(text) {
            Ok(Value::Object(map)) => Ok(Self(map)),
            Ok(Value::Null) => Ok(Self::default()),
            Ok(_) => Err(InputError::new(
                "the class parameters are not a mapping, such as {image: ubuntu}",
            )),
            Err(error) => {
                // Later lines quote the text, which may be from the wrong file and hold a secret.
                let error = error.to_string();
                let cause = error.lines().next().unwrap_or_default();
                Err(InputError::new(format!(
                    "the class parameters are not YAML or JSON: {cause}"
                )))
            }
        }
    }
}

impl Parameters {
    /// The mapping, as a NodeClass holds it.
    pub fn as_map(&self) -> &Map<String, Value> {
        &self.0
    }

    /// The JSON text that the Karpenter bridge sends to a provider.
    pub fn to_json(&self) -> String {
        Value::Object(self.0.clone()).to_string()
    }
}

/// Fails unless a Secret can have this key. The error does not quote it, in case it is the value.
pub fn validate_secret_key(key: &str) -> Result<(), InputError> {
    let is_legal = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    if key.is_empty() || !key.chars().all(is_legal) {
        return Err(InputError::new(
            "a Secret's key is made of letters, digits, `-`, `_` and `.`",
        ));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_text_is_no_parameters() {
        for text in ["", " \n", "# none\n", "null", "{}"] {
            assert_eq!(text.parse::<Parameters>().unwrap().to_json(), "{}");
        }
    }

    #[test]
    fn a_syntax_error_does_not_quote_the_text() {
        let error = "token: s3cret\nimage: {".parse::<Parameters>().unwrap_err();
        let message = error.to_string();
        assert!(message.contains("not YAML or JSON"), "{message}");
        assert!(!message.contains("s3cret"), "{message}");
    }
}
