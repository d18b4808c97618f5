//! Signing in with a service account's key.

use axum::http::StatusCode;
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use gce_provider::ManagedGroups;
use rsa::{BigUint, RsaPrivateKey, pkcs8::EncodePrivateKey};
use scalewright::{ErrorKind, NodeGroups, testing::Autoscaler};
use serde_json::{Value, json};

use crate::FakeCloud;

/// A key that protects nothing. Known primes spare a search, which is slow in a debug build.
fn throwaway_key(email: &str) -> String {
    let prime = |below: u32| (BigUint::from(1u32) << 1024) - below;
    let key = RsaPrivateKey::from_p_q(prime(105), prime(179), 65_537u32.into()).unwrap();
    let key = json!({
        "type": "service_account",
        "project_id": "demo",
        "client_email": email,
        "private_key_id": "1",
        "private_key": *key.to_pkcs8_pem(Default::default()).unwrap(),
    });
    key.to_string()
}

#[tokio::test]
async fn a_key_signs_tokens_and_is_read_again_after_a_refusal() {
    let cloud = FakeCloud::start().await;
    let mut config = cloud.config(true);
    config["provider"]["auth"] = json!("key");
    config["credentials"] = json!({"key": config["credentials"]["token"]});
    // Only this test's own calls may reach the cloud.
    config["listInterval"] = json!("1h");
    config["maxStaleness"] = json!("2h");
    let save = |key: &str| std::fs::write(cloud.folder.path().join("secret"), key).unwrap();
    let signer = || {
        let claims = cloud
            .project()
            .authorization
            .split('.')
            .nth(1)
            .unwrap()
            .to_owned();
        let claims = BASE64_URL_SAFE_NO_PAD.decode(claims).unwrap();
        serde_json::from_slice::<Value>(&claims).unwrap()["iss"].take()
    };

    save(&throwaway_key("old@example.com"));
    let autoscaler = Autoscaler::<ManagedGroups>::node_groups(&config.to_string()).await;
    let provider = autoscaler.unwrap().cloud();
    assert_eq!(signer(), "old@example.com");

    cloud.project().refuse_with = Some(StatusCode::UNAUTHORIZED);
    assert_eq!(
        provider.list(&[]).await.unwrap_err().kind(),
        ErrorKind::Denied
    );
    cloud.project().refuse_with = None;
    save("\"s3cret\"");
    let message = provider.list(&[]).await.unwrap_err().to_string();
    assert!(
        message.ends_with("is not a service account's JSON key"),
        "{message}"
    );

    save(&throwaway_key("new@example.com"));
    provider.list(&[]).await.unwrap();
    assert_eq!(signer(), "new@example.com");
}
