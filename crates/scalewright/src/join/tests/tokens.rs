//! Tokens that the kit makes, and what it reads from the cluster.

use std::time::{Duration, SystemTime};

use base64::{Engine, prelude::BASE64_STANDARD};
use rcgen::PublicKeyData;

use super::{boot::Host, *};
use crate::{
    cluster::bootstrap::sha256,
    testing::{Karpenter, claim},
};

/// Returns the authority in PEM, and its hash as kubeadm prints it.
fn kubeadm_cluster() -> (Cluster, String, String) {
    let (cluster, authority) = (
        Cluster::new("uid"),
        rcgen::generate_simple_self_signed([]).unwrap(),
    );
    let pem = authority.cert.pem();
    let data = BASE64_STANDARD.encode(&pem);
    let kubeconfig = format!(
        "clusters: [{{name: '', cluster: {{server: 'https://10.0.0.9:6443', certificate-authority-data: {data}}}}}]"
    );
    cluster.publish("cluster-info", "kubeconfig", &kubeconfig);
    cluster.publish("kube-root-ca.crt", "ca.crt", &pem);
    let hash = sha256(&authority.signing_key.subject_public_key_info());
    (cluster, pem, format!("sha256:{hash}"))
}

fn last_token(cluster: &Cluster) -> String {
    let data = cluster.tokens().pop().unwrap();
    format!("{}.{}", data["token-id"], data["token-secret"])
}

#[tokio::test(start_paused = true)]
async fn the_method_alone_gives_each_launch_a_token_that_expires() {
    let ((cluster, _, hash), setup) = (kubeadm_cluster(), Setup::minting("kubeadm"));
    let (autoscaler, mut tokens) = (setup.start_in(&cluster).await, Vec::new());
    for _ in 0..2 {
        let (made, _) = launch(&autoscaler, "web").await;
        let joined = Host::default().boot(made.script()).joined().unwrap();
        assert_eq!(
            [&joined.server, &joined.flags["ca-hash"]],
            ["10.0.0.9:6443", &hash]
        );
        assert_eq!(joined.token, last_token(&cluster));
        assert_eq!(
            crate::Error::new(crate::ErrorKind::Other, &joined.token).message(),
            "[token]"
        );
        tokens.push(joined.token);
    }
    assert_ne!(tokens[0], tokens[1]);
    let data = cluster.tokens().remove(0);
    assert_eq!(
        data["auth-extra-groups"],
        "system:bootstrappers:kubeadm:default-node-token"
    );
    let expiry = humantime::parse_rfc3339(&data["expiration"]).unwrap();
    assert!((SystemTime::now()..SystemTime::now() + Duration::from_secs(1800)).contains(&expiry));
}

#[tokio::test(start_paused = true)]
async fn a_claim_gets_a_token_too_and_validating_makes_none() {
    let ((cluster, ..), setup) = (kubeadm_cluster(), Setup::minting("kubeadm"));
    let karpenter = Karpenter::<Cloud>::start_in(&setup.config, "", Some(&cluster))
        .await
        .unwrap();
    tokio::time::sleep(Duration::from_secs(5)).await;
    karpenter.validate().await.unwrap();
    assert!(cluster.tokens().is_empty());
    karpenter.create(&claim("one", &[])).await.unwrap();
    assert!(
        karpenter.cloud().made.lock()[0]
            .script()
            .contains(&last_token(&cluster))
    );
}

#[tokio::test(start_paused = true)]
async fn a_token_for_k3s_or_rke2_pins_the_server_s_authority() {
    for method in ["k3s", "rke2"] {
        let ((cluster, pem, _), setup) = (kubeadm_cluster(), Setup::minting(method));
        let autoscaler = setup.start_in(&cluster).await;
        let (made, _) = launch(&autoscaler, "web").await;
        let token = Host::default().boot(made.script()).joined().unwrap().token;
        assert_eq!(
            token,
            format!("K10{}::{}", sha256(pem.as_bytes()), last_token(&cluster))
        );
        assert_eq!(
            cluster.tokens()[0]["auth-extra-groups"],
            format!("system:bootstrappers:{method}:default-node-token")
        );

        cluster.publish("kube-root-ca.crt", "ca.crt", &pem.repeat(2));
        let failed = grow(&autoscaler, "plain").await.remove(0);
        assert!(
            failed.error_message.contains("`join.caCertHash` is needed"),
            "{failed}"
        );

        let (cluster, mut setup) = (Cluster::new("uid"), Setup::minting(method));
        cluster.publish("kube-root-ca.crt", "ca.crt", &pem.repeat(2));
        setup.config += &format!("  caCertHash: sha256:{}\n", "AB".repeat(32));
        let (made, _) = launch(&setup.start_in(&cluster).await, "web").await;
        let token = Host::default().boot(made.script()).joined().unwrap().token;
        assert_eq!(
            token,
            format!("K10{}::{}", "ab".repeat(32), last_token(&cluster))
        );
    }
}

#[tokio::test(start_paused = true)]
async fn nothing_is_bought_that_could_not_join() {
    let (unsigned, ..) = kubeadm_cluster();
    unsigned.stop_signing_tokens();
    for (setup, cluster, expected) in [
        (
            Setup::new("kubeadm"),
            Some(kubeadm_cluster().0),
            "has expired or was deleted",
        ),
        (
            Setup::minting("kubeadm"),
            Some(unsigned),
            "`bootstrapsigner`",
        ),
        (
            Setup::minting("kubeadm"),
            Some(Cluster::new("uid")),
            "no ConfigMap kube-public/cluster-info",
        ),
        (Setup::minting("kubeadm"), None, "pass --kubeconfig"),
    ] {
        let autoscaler = match &cluster {
            Some(cluster) => setup.start_in(cluster).await,
            None => setup.start().await,
        };
        let failed = grow(&autoscaler, "web").await.remove(0);
        assert!(failed.error_message.contains(expected), "{failed}");
        assert!(autoscaler.cloud().made.lock().is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn a_token_file_works_while_it_is_signed_or_nobody_can_tell() {
    let (signed, ..) = kubeadm_cluster();
    signed.publish("cluster-info", "jws-kubeconfig-abcdef", "signature");
    for cluster in [signed, Cluster::new("uid")] {
        let setup = Setup::new("kubeadm");
        let (made, _) = launch(&setup.start_in(&cluster).await, "web").await;
        let joined = Host::default().boot(made.script()).joined().unwrap();
        assert_eq!([&joined.token, &joined.flags["ca-hash"]], [TOKEN, HASH]);
        assert!(cluster.tokens().is_empty());
    }
}
