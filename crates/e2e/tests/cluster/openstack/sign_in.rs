//! Tokens, credentials, endpoints and the certificate authority.

use std::time::Duration;

use reqwest::StatusCode;
use scalewright::{ErrorKind, Launch, Machines};
use scalewright_e2e::{assert_has, eventually, until};
use serde_json::{Value, from_value, json};
use tokio::time::sleep;

use super::cloud::{CLOUD, User};
use super::project::Project;
use crate::support::objects::text;

#[tokio::test]
#[ignore = "starts OpenStack: run `cargo xtask test --only openstack`"]
async fn a_revoked_token_is_replaced_and_a_revoked_credential_hides_no_server() {
    let mut project = Project::new("revoked").await;
    let cloud = project.connect().await;
    cloud.list().await.unwrap();
    // Nova remembers its verdict on this token for longer than on the provider's, which came first.
    let (witness, list) = (project.member().await, "GET compute /servers");
    witness.call(list, Value::Null).await;
    let (admin, user) = (
        User::admin().await,
        format!("PATCH identity /users/{}", project.user_id),
    );
    for enabled in [false, true] {
        admin
            .call(&user, json!({"user": {"enabled": enabled}}))
            .await;
    }
    User::forget(project.name).await;
    let is_revoked = async || {
        sleep(Duration::from_secs(2)).await;
        witness.try_call(list, Value::Null).await.0 == StatusCode::UNAUTHORIZED
    };
    until("the tokens to be revoked", is_revoked).await;

    let parameters = from_value(project.group()["provider"].clone()).unwrap();
    let launch = Launch::new("web-1", "m1.small", "az-a", parameters);
    let machine = cloud.create(&launch).await.unwrap();
    assert_eq!(project.servers().await.len(), 1);

    let id = text(&project.account["auth"]["application_credential_id"]);
    let revoke = format!("DELETE {}/{id}", project.credentials_path());
    project.member().await.call(&revoke, Value::Null).await;
    let refusal = eventually("the credential to be refused", async || {
        sleep(Duration::from_secs(2)).await;
        cloud.get(&machine.id).await.map(Option::unwrap).err()
    })
    .await;
    assert_eq!(refusal.kind(), ErrorKind::Denied, "{refusal}");

    project.use_new_credential().await;
    cloud.delete(&machine).await.unwrap();
    project.until_empty().await;
}

#[tokio::test]
#[ignore = "starts OpenStack: run `cargo xtask test --only openstack`"]
async fn clouds_yaml_chooses_the_method_the_endpoints_and_the_authority() {
    let mut project = Project::new("endpoints").await;
    let account = project.connect().await.account().await.unwrap();
    assert_eq!(account, Some(format!("RegionOne/{}", project.id)));

    project.account["cacert"].take();
    let untrusted = project.connect().await.list().await.unwrap_err();
    assert_has(untrusted.message(), "certificate");

    // Still with no authority, so only the internal endpoints can work.
    let name = project.name;
    project.account["auth"] = json!({
        "auth_url": CLOUD.internal_url.trim_end_matches("v3"),
        "username": name, "password": name, "project_name": name,
        "user_domain_name": "Default", "project_domain_id": "default",
    });
    project.account["interface"] = json!("internalURL");
    let cloud = project.connect().await;
    assert_eq!(cloud.account().await.unwrap(), account);
    assert_eq!(cloud.catalog().await.unwrap().len(), 4);

    project.account["region_name"] = json!("Mars");
    let elsewhere = project.connect().await.list().await.unwrap_err();
    assert_has(
        elsewhere.message(),
        r#"no internal endpoint for compute in the region "Mars""#,
    );
}
