//! What the lab needs to know of a machine's user data before it boots.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use scalewright_client::Secrets;

const METADATA_HOSTS: [&str; 5] = [
    "169.254.169.254",
    "169.254.42.42",
    "100.100.100.200",
    "fd00:ec2::254",
    "metadata.google.internal",
];

/// The user data among a simulated machine's metadata, if a guest can run it.
pub fn read(metadata: &BTreeMap<String, String>) -> Result<&str> {
    let user_data = metadata
        .get("user-data")
        .context("it has no user data. Give the provider's configuration a `join` block")?;
    // It could not reach one, and would retry for minutes before it said so.
    if let Some(host) = METADATA_HOSTS.iter().find(|it| user_data.contains(**it)) {
        bail!("its user data names the metadata service at {host}, and a guest has none");
    }
    Ok(user_data)
}

/// The secret half of each bootstrap token, which a script that traces itself would print.
pub fn tokens(user_data: &str) -> Secrets {
    let is_of_token = |byte: &u8| byte.is_ascii_lowercase() || byte.is_ascii_digit();
    let mut secrets = Secrets::default();
    for window in user_data
        .as_bytes()
        .windows("abcdef.0123456789abcdef".len())
    {
        let (id, dot, secret) = (&window[..6], window[6], &window[7..]);
        if dot == b'.' && id.iter().chain(secret).all(is_of_token) {
            secrets.add(secret);
        }
    }
    secrets
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn user_data_that_is_missing_or_names_a_metadata_service_is_refused() {
        let refusal = |key: &str, text: &str| {
            let metadata = [(key.to_owned(), text.to_owned())].into();
            read(&metadata).unwrap_err().to_string()
        };
        assert!(refusal("startup-script", "true").contains("`join` block"));
        for host in METADATA_HOSTS {
            assert!(refusal("user-data", &format!("# see {host}")).contains(host));
        }
    }

    #[test]
    fn only_the_secret_half_of_a_token_is_hidden() {
        let tokens = tokens(r#"name=web.example.com token=\"k3x9aa.0123456789abcdef\""#);
        let shown = tokens.hide("+ join web.example.com k3x9aa.0123456789abcdef");
        assert_eq!(shown, "+ join web.example.com k3x9aa.[hidden]");
    }
}
