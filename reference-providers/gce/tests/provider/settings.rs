//! Settings and credentials. Nothing here asks for Google's default credentials.

use axum::http::StatusCode;
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use gce_provider::{Instances, ManagedGroups, Settings};
use rsa::{BigUint, RsaPrivateKey, pkcs8::EncodePrivateKey};
use scalewright::{
    Change, Context, Error, ErrorKind, Machines, NodeGroup, NodeGroups, Result, testing::Autoscaler,
};
use serde_json::{Value, json};

use crate::FakeCloud;

#[tokio::test]
async fn a_bad_setting_is_refused_by_name() {
    for (key, value, problem) in [
        ("project", json!("123456789012"), "not its number"),
        ("zones", json!([]), "`zones` is empty"),
        (
            "discover",
            json!([{"namePrefix": "", "maxSize": 1}]),
            "`namePrefix`",
        ),
        ("customTypes", json!(["n2-custom-4"]), "`customTypes`"),
        ("auth", json!("key"), "`key` is missing"),
        ("auth", json!("application-default"), "loopback"),
    ] {
        for url in [
            "http://127.0.0.1:1",
            "https://[::1]:1",
            "http://LOCALHOST:1",
        ] {
            let mut settings = json!({"project": "demo", "zones": ["a"], "apiUrl": url});
            settings[key] = value.clone();
            let settings = serde_json::from_value(settings).unwrap();
            let refusal = Instances::connect(settings, &Context::new("demo")).await;
            let message = refusal.err().unwrap().to_string();
            assert!(message.contains(problem), "{message}");
        }
    }
}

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

/// Has the provider's settings and none of its code, so it can read a file for the real cloud.
struct Unconnected(Settings);

impl NodeGroups for Unconnected {
    type Settings = Settings;

    async fn connect(settings: Settings, _: &Context) -> Result<Self> {
        Ok(Self(settings))
    }

    async fn list(&self, named: &[String]) -> Result<Vec<NodeGroup>> {
        Ok(named
            .iter()
            .map(|id| NodeGroup::new(id, 0, Vec::new()))
            .collect())
    }

    async fn get(&self, _: &str) -> Result<Option<NodeGroup>> {
        Ok(None)
    }

    async fn grow(&self, _: &Change) -> Result<()> {
        Err(Error::new(ErrorKind::Refused, "there is no cloud"))
    }

    async fn remove(&self, change: &Change) -> Result<()> {
        self.grow(change).await
    }

    async fn cancel(&self, change: &Change) -> Result<()> {
        self.grow(change).await
    }
}

#[tokio::test]
async fn the_live_configuration_parses() {
    let config = include_str!("../../config.live.yaml");
    let autoscaler = Autoscaler::<Unconnected>::node_groups(config)
        .await
        .unwrap();
    assert!(autoscaler.cloud().0.api_url.starts_with("https://"));
}
