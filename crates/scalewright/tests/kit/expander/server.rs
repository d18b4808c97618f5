//! The expander on a real socket.

use std::{fs, future::pending, time::Duration};

use prost::bytes::Bytes;
use scalewright::{
    expander::{self, MAX_REQUEST_BYTES},
    proto::expander::{BestOptionsRequest, ExpansionOption, expander_client::ExpanderClient},
    testing::Offer,
};
use tempfile::TempDir;
use tokio::{net::TcpListener, time::sleep};
use tokio_util::task::AbortOnDropHandle;
use tonic::{
    Code, Status,
    transport::{Certificate, Channel, ClientTlsConfig},
};

use super::Scripted;

struct Running {
    folder: TempDir,
    client: ExpanderClient<Channel>,
    plaintext: ExpanderClient<Channel>,
    _task: AbortOnDropHandle<scalewright::Result<()>>,
}

async fn start(script: &str) -> Running {
    let folder = tempfile::tempdir().unwrap();
    let [config, cert, key] = ["config.yaml", "crt", "key"].map(|name| folder.path().join(name));
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    fs::write(&config, script).unwrap();
    fs::write(&cert, made.cert.pem()).unwrap();
    fs::write(&key, made.signing_key.serialize_pem()).unwrap();

    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let endpoint = |scheme| Channel::from_shared(format!("{scheme}://{address}")).unwrap();
    // As the autoscaler does, it trusts one file and presents no certificate.
    let tls = ClientTlsConfig::new().ca_certificate(Certificate::from_pem(made.cert.pem()));
    let server = expander::serve::<Scripted>(config, listener, cert, key, pending());
    Running {
        folder,
        client: ExpanderClient::new(endpoint("https").tls_config(tls).unwrap().connect_lazy()),
        plaintext: ExpanderClient::new(endpoint("http").connect_lazy()),
        _task: AbortOnDropHandle::new(tokio::spawn(server)),
    }
}

fn request(groups: &[&str]) -> BestOptionsRequest {
    let offers = groups
        .iter()
        .map(|group| Offer::new(*group, 2).pods(2, &[]));
    Offer::request(&Vec::from_iter(offers))
}

impl Running {
    async fn send(&self, request: BestOptionsRequest) -> Result<Vec<String>, Status> {
        let response = self.client.clone().best_options(request).await?;
        let options = response.into_inner().options.into_iter();
        Ok(options.map(|option| option.node_group_id).collect())
    }

    async fn ask(&self, groups: &[&str]) -> Vec<String> {
        self.send(request(groups)).await.unwrap()
    }

    fn configure(&self, script: &str) {
        fs::write(self.folder.path().join("config.yaml"), script).unwrap();
    }
}

#[tokio::test]
async fn exp_1_and_6_it_answers_only_over_tls_and_only_with_ids() {
    let mut server = start("b: [prefer]").await;
    let response = server.client.best_options(request(&["a", "b"])).await;
    let only_id = ExpansionOption {
        node_group_id: "b".to_owned(),
        ..Default::default()
    };
    assert_eq!(response.unwrap().into_inner().options, [only_id]);
    assert!(server.ask(&[]).await.is_empty());
    assert!(
        server
            .plaintext
            .best_options(request(&["a"]))
            .await
            .is_err()
    );
}

#[tokio::test]
async fn exp_4_a_large_request_is_answered_and_one_past_the_limit_refused() {
    let server = start("b: [prefer]").await;
    let mebibytes = |count| {
        let mut request = request(&["a", "b"]);
        request.options[0].pod_bytes = vec![Bytes::from(vec![0; 1 << 20]); count];
        request
    };
    assert_eq!(server.send(mebibytes(50)).await.unwrap(), ["b"]);

    let refusal = server
        .send(mebibytes(MAX_REQUEST_BYTES >> 20))
        .await
        .unwrap_err();
    assert_eq!(refusal.code(), Code::ResourceExhausted);
    assert!(
        refusal.message().contains("the limit is 268435456"),
        "{refusal}"
    );
    assert_eq!(server.ask(&["a", "b"]).await, ["b"]);
}

#[tokio::test]
async fn a_policy_that_fails_or_panics_gives_an_error_and_never_a_veto() {
    let server = start("{a: [fail], b: [panic]}").await;
    let failure = server.send(request(&["a"])).await.unwrap_err();
    assert_eq!(
        (failure.code(), failure.message()),
        (Code::Unavailable, "no prices")
    );
    let panic = server.send(request(&["b"])).await.unwrap_err();
    assert_eq!(panic.message(), "the policy panicked");
    assert_eq!(server.ask(&["c"]).await, ["c"]);
}

#[tokio::test]
async fn a_changed_file_changes_the_answer() {
    let server = start("a: [prefer]").await;
    assert_eq!(server.ask(&["a", "b"]).await, ["a"]);
    server.configure("b: [prefer]");
    let changed = async {
        while server.ask(&["a", "b"]).await != ["b"] {
            sleep(Duration::from_millis(50)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(120), changed)
        .await
        .unwrap();
}
