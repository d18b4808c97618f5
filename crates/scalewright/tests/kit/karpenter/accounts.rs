//! Classes: their parameters, their Secrets, and the accounts behind those.

use super::*;
use crate::clouds::{Bank, Fault, Method};

const UBUNTU: &str = r#"{"image": "ubuntu", "tags": ["a", "b"]}"#;

/// Each test has its own `cluster`, and so its own farms. The provider's own account is
/// `scalewright`, since Cargo sets that variable for tests.
async fn bank(cluster: &str, more: &str) -> Karpenter<Bank> {
    let config = CONFIG
        .replace("demo", cluster)
        .replace("karpenter: {", &format!("karpenter: {{{more}"));
    let named = cluster.starts_with("named");
    let config = format!(
        "{config}credentials: {{token: {{env: CARGO_PKG_NAME}}}}\nprovider: {{named: {named}}}"
    );
    Karpenter::start(&config, UBUNTU).await.unwrap()
}

fn secret(data: &[(&str, &str)]) -> Option<pb::Credentials> {
    let bytes = |&(key, value): &(&str, &str)| (key.to_owned(), value.into());
    Some(pb::Credentials {
        data: data.iter().map(bytes).collect(),
        version: format!("{data:?}"),
    })
}

fn token(token: &str) -> Option<pb::Credentials> {
    secret(&[("token", token)])
}

/// The account from which NOT_FOUND comes.
async fn missing_from(karpenter: &Karpenter<Bank>, machine: &pb::Machine) -> String {
    let request = pb::DeleteRequest {
        class: Some(karpenter.class.clone()),
        provider_id: machine.provider_id.clone(),
        claim_uid: machine.claim_uid.clone(),
    };
    let reply = karpenter.grpc().delete(request).await.unwrap().into_inner();
    assert_eq!(reply.error.unwrap().kind(), Kind::NotFound);
    reply.account
}

#[tokio::test(start_paused = true)]
async fn each_secret_has_its_own_machines_and_stock() {
    let mut karpenter = bank("named-two", "").await;
    Bank::farm("named-two", "red").world().sold_out_zones = vec!["zone-a".to_owned()];
    for (credentials, account, zone) in [
        (token("red-1"), "red", "zone-b"),
        (token("blue-1\n"), "blue", "zone-a"),
        (None, "scalewright", "zone-a"),
    ] {
        (karpenter.class.name, karpenter.class.credentials) = (account.to_owned(), credentials);
        let machine = karpenter.create(&claim(account, &[])).await.unwrap();
        assert_eq!((&*machine.account, &*machine.labels[ZONE]), (account, zone));
        let listed = karpenter.list().await.unwrap();
        assert_eq!(
            Vec::from_iter(listed.iter().map(|it| &*it.claim_uid)),
            [account]
        );
        assert_eq!(Bank::farm("named-two", account).live_ids(), ["farm://1"]);
    }
}

#[tokio::test(start_paused = true)]
async fn not_found_from_another_account_says_so_and_forgets_nothing() {
    for cluster in ["named-moved", "moved"] {
        let mut karpenter = bank(cluster, "").await;
        karpenter.class.credentials = token("red-1");
        let machine = karpenter.create(&claim("a", &[])).await.unwrap();
        wait(60).await;

        karpenter.class.credentials = token("blue-1");
        assert_ne!(missing_from(&karpenter, &machine).await, machine.account);
        let again = karpenter.create(&claim("a", &[])).await.unwrap();
        assert_eq!(again.account, machine.account);
        assert_eq!(Bank::farm(cluster, "blue").live_ids(), [""; 0]);

        karpenter.class.credentials = token("red-1");
        karpenter.delete(&machine).await.unwrap();
        assert_eq!(missing_from(&karpenter, &machine).await, machine.account);
    }
}

#[tokio::test(start_paused = true)]
async fn a_token_rotated_after_a_lost_reply_makes_no_second_machine() {
    let (mut karpenter, farm) = (bank("rotated", "").await, Bank::farm("rotated", "red"));
    karpenter.class.credentials = token("red-1");
    karpenter.create(&claim("first", &[])).await.unwrap();
    wait(60).await;
    farm.faults().lag = Duration::from_secs(29);
    farm.faults().once(Method::Create, Fault::LoseReply);
    let claim = claim("a", &[]);
    let given_up = tokio::time::timeout(Duration::from_secs(1), karpenter.create(&claim));
    assert!(given_up.await.is_err());

    karpenter.class.credentials = token("red-2");
    karpenter.create(&claim).await.unwrap();
    assert_eq!(
        ids(karpenter.list().await.unwrap()),
        ["farm://1", "farm://2"]
    );
    assert_eq!(farm.live_ids().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_bad_class_is_not_ready_in_both_calls_and_its_secret_is_not_quoted() {
    let mut karpenter = bank("bad", "").await;
    for (parameters, credentials, cause) in [
        (
            r#"{"imag": "x"}"#,
            None,
            "parameters.imag: unknown key; did you mean `image`?",
        ),
        ("", None, "`image`"),
        ("[1]", None, "parameters: "),
        ("{", None, "parameters: "),
        (UBUNTU, token("red-revoked\n"), "bad token [token]"),
        (
            UBUNTU,
            secret(&[]),
            "add the key `token` to the class's Secret",
        ),
    ] {
        (karpenter.class.parameters, karpenter.class.credentials) =
            (parameters.into(), credentials);
        let create = karpenter.create(&claim("a", &[])).await.map(drop);
        for error in [karpenter.validate().await, create].map(Result::unwrap_err) {
            assert_eq!(error.kind(), Kind::ClassNotReady);
            assert!(error.message.contains(cause), "{error}");
        }
    }
    assert_eq!(Bank::farm("bad", "scalewright").live_ids(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_launch_that_the_cloud_refuses_makes_its_parameters_not_ready_for_a_while() {
    let mut karpenter = bank("refused", "").await;
    let missing = r#"{"image": "missing"}"#;
    karpenter.class.parameters = missing.to_owned();
    karpenter.validate().await.unwrap();
    let refusal = karpenter.create(&claim("a", &[])).await.unwrap_err();
    assert_eq!(refusal.kind(), Kind::ClassNotReady);
    assert_eq!(karpenter.validate().await, Err(refusal));

    karpenter.class.parameters = UBUNTU.to_owned();
    karpenter.validate().await.unwrap();
    karpenter.class.parameters = missing.to_owned();
    wait(181).await;
    karpenter.validate().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn only_a_real_change_is_drift_and_broken_parameters_stop_no_delete() {
    let mut karpenter = bank("drift", "").await;
    let machine = karpenter.create(&claim("a", &[])).await.unwrap();
    assert_eq!(machine.fingerprint, "3d5958f76401e835");
    karpenter.restart().await.unwrap();
    for (parameters, drifted) in [
        (r#"{"tags":["a","b"],"image":"ubuntu"}"#, false),
        (r#"{"image": "debian", "tags": ["a", "b"]}"#, true),
        (r#"{"image": "ubuntu", "tags": ["ab"]}"#, true),
    ] {
        karpenter.class.parameters = parameters.to_owned();
        let expected = drifted.then(|| "ParametersChanged".to_owned());
        assert_eq!(karpenter.drift(&machine).await, Ok(expected));
    }
    let again = karpenter.create(&claim("a", &[])).await.unwrap();
    assert_eq!(again.fingerprint, machine.fingerprint);

    karpenter.class.parameters = "{broken".to_owned();
    assert_eq!(kind(karpenter.drift(&machine).await), Kind::ClassNotReady);
    karpenter.get(&machine).await.unwrap();
    assert_eq!(ids(karpenter.list().await.unwrap()), ["farm://1"]);
    karpenter.delete(&machine).await.unwrap();
    assert_eq!(Bank::farm("drift", "scalewright").live_ids(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_secret_sets_only_the_settings_that_the_file_opens_to_it() {
    for (cluster, section, account) in [
        ("named-open", "secretSettings: [project], ", "green"),
        ("named-closed", "", "red"),
    ] {
        let mut karpenter = bank(cluster, section).await;
        karpenter.class.credentials = secret(&[("token", "red-1"), ("project", "green\n")]);
        assert_eq!(
            karpenter.create(&claim("a", &[])).await.unwrap().account,
            account
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_class_never_gets_an_account_other_than_the_one_that_it_asks_for() {
    let strict = bank("strict", "requireSecret: true, ").await;
    let error = strict.create(&claim("a", &[])).await.unwrap_err();
    assert_eq!(error.kind(), Kind::ClassNotReady);
    assert!(error.message.contains("add a `secretRef`"), "{error}");

    let mut ignores_secrets = start().await;
    ignores_secrets.class.credentials = token("red-1");
    let error = ignores_secrets.validate().await.unwrap_err();
    assert!(error.message.contains("reads no credentials"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn a_machine_joins_with_the_claims_labels_and_taints_and_karpenters_own() {
    let token = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&token, "join-me").unwrap();
    let join = format!(
        "join: {{method: k3s, server: '127.0.0.1:6443', tokenFile: {:?}}}",
        token.path()
    );
    let config = CONFIG.replace("demo", "joining");
    let config = format!("{config}credentials: {{token: {{env: CARGO_PKG_NAME}}}}\n{join}");
    let karpenter = Karpenter::<Bank>::start(&config, UBUNTU).await.unwrap();

    let mut claim = claim("a", &[]);
    let labels = [
        ("karpenter.sh/nodepool", "web"),
        ("node-role.kubernetes.io/web", ""),
    ];
    claim.labels = labels.map(|(k, v)| (k.to_owned(), v.to_owned())).into();
    claim.taints.push(pb::Taint {
        key: "dedicated".to_owned(),
        value: "web".to_owned(),
        effect: "NoSchedule".to_owned(),
    });
    let machine = karpenter.create(&claim).await.unwrap();
    // The kubelet's eviction threshold.
    assert_eq!(machine.allocatable["memory"], "3996Mi");

    let script = karpenter.cloud().scripts.lock().concat();
    for expected in [
        "karpenter.sh/nodepool=web",
        "karpenter.sh/capacity-type=spot",
        r#"{"key": "dedicated", "value": "web", "effect": "NoSchedule"}"#,
        r#"{"key": "karpenter.sh/unregistered", "value": "", "effect": "NoExecute"}"#,
    ] {
        assert!(script.contains(expected), "{expected} in {script}");
    }
    assert!(!script.contains("node-role"), "a kubelet would not start");
}

#[tokio::test(start_paused = true)]
async fn a_swap_of_the_providers_own_token_is_another_account_and_a_restart_is_not() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "red-1").unwrap();
    let credentials = format!("credentials: {{token: {{file: {:?}}}}}", file.path());
    let config = CONFIG.replace("demo", "swapped") + &credentials;
    let mut karpenter = Karpenter::<Bank>::start(&config, UBUNTU).await.unwrap();
    let machine = karpenter.create(&claim("a", &[])).await.unwrap();
    wait(60).await;

    std::fs::write(&file, "blue-1").unwrap();
    assert_ne!(missing_from(&karpenter, &machine).await, machine.account);

    std::fs::write(&file, "red-1").unwrap();
    Bank::farm("swapped", "red").destroy(&machine.provider_id);
    karpenter.restart().await.unwrap();
    wait(31).await;
    assert_eq!(missing_from(&karpenter, &machine).await, machine.account);
}

#[tokio::test(start_paused = true)]
async fn a_type_that_is_no_longer_listed_outlasts_a_rotated_token() {
    let (mut karpenter, farm) = (bank("withdrawn", "").await, Bank::farm("withdrawn", "red"));
    let sizes = serde_json::from_str(r#"{"cpu": 2, "memory": "4Gi"}"#).unwrap();
    farm.world().catalog = vec![scalewright::InstanceType::new("old", sizes)];
    karpenter.class.credentials = token("red-1");
    assert_eq!(karpenter.catalog().await.unwrap().len(), 4);

    farm.world().catalog.clear();
    karpenter.class.credentials = token("red-2");
    assert_eq!(karpenter.catalog().await.unwrap().len(), 4);
    (karpenter.class.name, karpenter.class.credentials) = ("other".to_owned(), token("red-3"));
    assert_eq!(karpenter.catalog().await.unwrap().len(), 3);
}
