//! Who is let in, and how that follows the files.

use scalewright::proto::{
    externalgrpc::{NodeGroupsRequest, cloud_provider_client::CloudProviderClient},
    karpenter::{HandshakeRequest, provider_client::ProviderClient},
};
use scalewright_e2e::{
    ProviderProcess, Sandbox,
    certificates::{Authority, CLIENT, Pair, SERVER, start_of_year},
    until,
};
use tokio::{io::AsyncWriteExt, net::TcpStream};
use tonic::transport::{Channel, ClientTlsConfig};
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};
use tonic_reflection::pb::v1::server_reflection_client::ServerReflectionClient;

const FLAGS: &str = "--no-cluster --tls-cert tls.crt --tls-key tls.key --tls-client-ca ca.crt";

/// A client that trusts this authority's servers alone.
fn connect(program: &ProviderProcess, authority: &Authority, pair: Option<&Pair>) -> Channel {
    let mut tls = ClientTlsConfig::new().ca_certificate(authority.root());
    if let Some(pair) = pair {
        tls = tls.identity(pair.identity());
    }
    let endpoint = Channel::from_shared(format!("https://{}", program.address)).unwrap();
    endpoint.tls_config(tls).unwrap().connect_lazy()
}

async fn sandbox() -> (Sandbox, Authority) {
    let (mut sandbox, ours) = (Sandbox::for_program().await, Authority::new("ours"));
    sandbox.config["karpenter"] = serde_json::json!({});
    sandbox.save();
    let server = ours.issue(SERVER, 2100);
    sandbox.write("tls.crt", &server.cert);
    sandbox.write("tls.key", &server.key);
    sandbox.write("ca.crt", &ours.pem());
    (sandbox, ours)
}

async fn is_served(channel: &Channel) -> bool {
    let mut client = CloudProviderClient::new(channel.clone());
    client.node_groups(NodeGroupsRequest {}).await.is_ok()
}

async fn services_that_answer(channel: Channel) -> [bool; 4] {
    let mut karpenter = ProviderClient::new(channel.clone());
    let mut health = HealthClient::new(channel.clone());
    let mut reflection = ServerReflectionClient::new(channel.clone());
    let no_requests = futures_util::stream::empty();
    [
        is_served(&channel).await,
        karpenter
            .handshake(HandshakeRequest::default())
            .await
            .is_ok(),
        health.check(HealthCheckRequest::default()).await.is_ok(),
        reflection.server_reflection_info(no_requests).await.is_ok(),
    ]
}

async fn has_expiry(program: &ProviderProcess, certificate: &str, year: i32) -> bool {
    let series = format!(r#"certificate_expiry_timestamp_seconds{{certificate="{certificate}"}}"#);
    let expiry = start_of_year(year).duration_since(std::time::UNIX_EPOCH);
    program.metric(&series).await == Some(expiry.unwrap().as_secs_f64())
}

#[tokio::test]
async fn every_service_refuses_all_but_our_own_clients_and_the_log_stays_short() {
    let (sandbox, ours) = sandbox().await;
    let program = sandbox.start(FLAGS).await;
    let began = std::time::Instant::now();
    let refused = [
        program.channel(),
        connect(&program, &ours, None),
        connect(
            &program,
            &ours,
            Some(&Authority::new("theirs").issue(CLIENT, 2100)),
        ),
        connect(
            &program,
            &ours,
            Some(&Authority::new("ours").issue(CLIENT, 2100)),
        ),
        connect(&program, &ours, Some(&ours.issue(CLIENT, 2001))),
        connect(&program, &ours, Some(&ours.issue(SERVER, 2100))),
    ];
    for client in refused {
        assert_eq!(services_that_answer(client).await, [false; 4]);
    }
    let accepted = connect(&program, &ours, Some(&ours.issue(CLIENT, 2090)));
    assert_eq!(services_that_answer(accepted.clone()).await, [true; 4]);

    for reason in ["handshake", "no_certificate", "bad_certificate"] {
        let series = format!(r#"connections_refused_total{{reason="{reason}"}}"#);
        program.until_metric(&series, |count| count >= 2.0).await;
    }
    let lines = program.logged("refused a connection").len() as u64;
    assert!((3..=3 * (1 + began.elapsed().as_secs() / 10)).contains(&lines));
    for (certificate, year) in [("client", 2090), ("server", 2100), ("client_ca", 2200)] {
        assert!(
            has_expiry(&program, certificate, year).await,
            "{certificate}"
        );
    }
}

#[tokio::test]
async fn a_certificate_that_names_a_service_may_call_no_other() {
    const AUTOSCALER: &str = "cluster-autoscaler.client.scalewright.dev";
    const KARPENTER: &str = "karpenter.client.scalewright.dev";
    let (sandbox, ours) = sandbox().await;
    let program = sandbox.start(FLAGS).await;
    let client = |names| {
        connect(
            &program,
            &ours,
            Some(&ours.issue_for(names, &[CLIENT], start_of_year(2100))),
        )
    };
    let cases: [(&[&str], _, _); 8] = [
        (&[], true, true),
        (&["autoscaler.example.com"], true, true),
        (&[AUTOSCALER], true, false),
        (&["example.com", KARPENTER], false, true),
        (&["Karpenter.Client.Scalewright.DEV"], false, true),
        (&[AUTOSCALER, KARPENTER], true, true),
        (&["later.client.scalewright.dev"], false, false),
        (&["*.client.scalewright.dev"], false, false),
    ];
    for (names, autoscaler, karpenter) in cases {
        let answers = services_that_answer(client(names)).await;
        assert_eq!(answers, [autoscaler, karpenter, true, true], "{names:?}");
    }

    let mut karpenter = ProviderClient::new(client(&[AUTOSCALER]));
    let refusal = karpenter.handshake(HandshakeRequest::default()).await;
    let refusal = refusal.unwrap_err();
    assert_eq!(refusal.code(), tonic::Code::PermissionDenied);
    for word in [AUTOSCALER, KARPENTER, "bridge.crt"] {
        assert!(refusal.message().contains(word), "{refusal}");
    }
}

#[tokio::test]
async fn a_half_written_pair_keeps_the_old_one_and_a_whole_one_replaces_it() {
    let (sandbox, ours) = sandbox().await;
    let program = sandbox.start(FLAGS).await;
    let (client, next) = (ours.issue(CLIENT, 2100), Authority::new("next"));
    let (new, expired) = (next.issue(SERVER, 2110), next.issue(SERVER, 2001));
    let old_connection = connect(&program, &ours, Some(&client));
    assert!(is_served(&old_connection).await);

    let steps = [
        ("tls.crt", &new.cert[..200], "damaged or incomplete"),
        ("tls.crt", &new.cert, "this is not the key of tls.crt"),
        ("tls.key", &new.key[..90], "no PEM private key"),
    ];
    for (file, content, complaint) in steps {
        sandbox.write(file, content);
        until(complaint, async || {
            let errors = program.logged("keeping the last good certificates");
            errors.iter().any(|it| it.to_string().contains(complaint))
        })
        .await;
        assert!(is_served(&connect(&program, &ours, Some(&client))).await);
        assert_eq!(program.metric("certificate_reload_ok").await, Some(0.0));
        let refusal = sandbox
            .run(&format!("--validate {FLAGS}"))
            .await
            .unwrap_err();
        assert!(refusal.contains(complaint), "{refusal}");
    }

    sandbox.write("tls.key", &new.key);
    program
        .until_logged("loaded the changed certificates")
        .await;
    assert!(is_served(&connect(&program, &next, Some(&client))).await);
    assert!(!is_served(&connect(&program, &ours, Some(&client))).await);
    assert!(is_served(&old_connection).await);
    assert!(has_expiry(&program, "server", 2110).await);
    assert_eq!(program.metric("certificate_reload_ok").await, Some(1.0));

    sandbox.write("tls.crt", &expired.cert);
    sandbox.write("tls.key", &expired.key);
    let refusal = sandbox
        .run(&format!("--validate {FLAGS}"))
        .await
        .unwrap_err();
    assert!(refusal.contains("expired at 2001-01-01"), "{refusal}");
}

#[tokio::test]
async fn an_authority_is_replaced_without_a_gap_and_its_clients_are_hung_up_on() {
    let (sandbox, old) = sandbox().await;
    let (program, new) = (sandbox.start(FLAGS).await, Authority::new("new"));
    let old_client = connect(&program, &old, Some(&old.issue(CLIENT, 2100)));
    let new_client = connect(&program, &old, Some(&new.issue(CLIENT, 2100)));
    assert!(is_served(&old_client).await && !is_served(&new_client).await);

    let both = new.pem() + &old.pem();
    for cut in [7, 100] {
        sandbox.write("ca.crt", &both[..new.pem().len() + cut]);
        let refusal = sandbox
            .run(&format!("--validate {FLAGS}"))
            .await
            .unwrap_err();
        assert!(refusal.contains("ca.crt: a certificate"), "{refusal}");
    }
    sandbox.write("ca.crt", &both);
    until("the new authority", async || is_served(&new_client).await).await;
    assert!(is_served(&old_client).await);

    sandbox.write("ca.crt", &new.pem());
    until("the hang-up", async || !is_served(&old_client).await).await;
    assert!(is_served(&new_client).await);
    program.until_logged("closing a connection").await;
    assert_eq!(program.logged("closing a connection").len(), 1);
}

#[tokio::test]
async fn handshakes_that_never_end_keep_nobody_out() {
    let (sandbox, ours) = sandbox().await;
    let program = sandbox.start(FLAGS).await;
    let mut stalled = Vec::new();
    for _ in 0..300 {
        let stream = stalled.push_mut(TcpStream::connect(&program.address).await.unwrap());
        stream.write_all(&[0x16]).await.unwrap();
    }
    let client = connect(&program, &ours, Some(&ours.issue(CLIENT, 2100)));
    assert!(is_served(&client).await);
    let pushed_out = program.until_logged("refused a connection").await;
    assert_eq!(pushed_out["reason"], "slow");
    assert_eq!(program.metric("connections").await, Some(1.0));
}

#[tokio::test]
async fn under_tls_a_provider_needs_a_cluster_or_the_flag_that_says_otherwise() {
    let (sandbox, _) = sandbox().await;
    let flags = FLAGS.replace("--no-cluster", "--listen 127.0.0.1:0");
    let complaint = sandbox.run(&flags).await.unwrap_err();
    assert!(complaint.contains("--kubeconfig") && complaint.contains("--no-cluster"));
    let report = sandbox.run(&format!("{flags} --validate")).await.unwrap();
    assert!(report.contains("would not serve"), "{report}");
}
