//! The expander suite, against a server whose faults can be switched on one at a time.

use std::{
    fs,
    sync::atomic::{AtomicUsize, Ordering},
    time::Duration,
};

use prost::Message;
use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair, date_time_ymd};
use scalewright_check::{ExpanderCheck, Report, Status, Target, Verdict, rules, verify_expander};
use scalewright_proto::{
    expander::{BestOptionsRequest, BestOptionsResponse, ExpansionOption, expander_server},
    kubernetes::{Node, Pod},
};
use tempfile::NamedTempFile;
use tokio::net::TcpListener;
use tonic::{
    Request, Response,
    transport::{Certificate, Identity, Server, ServerTlsConfig, server::TcpIncoming},
};

use crate::provider::findings;
use Quirk::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Quirk {
    // Legal choices.
    LeastWaste,
    NoPreference,
    TakesTurns,
    ForbidsUnknownGroups,
    // Faults.
    Plaintext,
    OtherName,
    Expired,
    WantsClientCertificate,
    ChoosesFromTemplates,
    RepeatsIds,
    EmptyOnTie,
    EmptyWithoutTemplates,
    DefaultSizeLimit,
    Hangs,
    NewFieldsOnly,
    CountsPodsTwice,
    FailsOnNoOptions,
    FailsOnBadPods,
    EchoesPods,
}

const FAULTS: &[(&str, &[Quirk])] = &[
    (
        "EXP-1",
        &[Plaintext, OtherName, Expired, WantsClientCertificate],
    ),
    ("EXP-2", &[ChoosesFromTemplates, RepeatsIds]),
    ("EXP-3", &[EmptyOnTie, EmptyWithoutTemplates]),
    ("EXP-4", &[DefaultSizeLimit, Hangs]),
    (
        "EXP-5",
        &[
            NewFieldsOnly,
            CountsPodsTwice,
            FailsOnNoOptions,
            FailsOnBadPods,
        ],
    ),
    ("EXP-6", &[EchoesPods]),
];

struct Expander {
    quirk: Quirk,
    calls: AtomicUsize,
}

impl Expander {
    /// How far the pods are from filling the node, at a core each.
    fn waste(&self, request: &BestOptionsRequest, option: &ExpansionOption) -> Option<usize> {
        let (id, new) = (&option.node_group_id, option.pod_bytes.len());
        let old_template = request
            .node_map
            .get(id)
            .filter(|_| self.quirk != NewFieldsOnly);
        let node = Node::decode(request.node_bytes_map.get(id).or(old_template)?.clone()).ok()?;
        let cores: usize = node.status?.allocatable["cpu"].string.parse().ok()?;
        Some(cores.abs_diff(match self.quirk {
            CountsPodsTwice => new + option.pod.len(),
            _ => new.max(option.pod.len()),
        }))
    }
}

#[tonic::async_trait]
impl expander_server::Expander for Expander {
    async fn best_options(
        &self,
        request: Request<BestOptionsRequest>,
    ) -> Result<Response<BestOptionsResponse>, tonic::Status> {
        let request = request.into_inner();
        let all = &request.options;
        let least = all
            .iter()
            .map(|it| self.waste(&request, it))
            .min()
            .flatten();
        let mut best: Vec<_> = all
            .iter()
            .filter(|it| self.waste(&request, it) == least)
            .cloned()
            .collect();
        let mut pods = all.iter().flat_map(|it| &it.pod_bytes);
        match self.quirk {
            Hangs => std::future::pending().await,
            FailsOnNoOptions if all.is_empty() => {
                return Err(tonic::Status::internal("no first option"));
            }
            FailsOnBadPods if pods.any(|pod| Pod::decode(pod.clone()).is_err()) => {
                return Err(tonic::Status::invalid_argument("a bad pod"));
            }
            NoPreference => best = all.clone(),
            TakesTurns => {
                let turn = self.calls.fetch_add(1, Ordering::Relaxed);
                best = all.iter().cycle().skip(turn).take(1).cloned().collect();
            }
            ForbidsUnknownGroups => best.retain(|it| !it.node_group_id.starts_with("scalewright")),
            ChoosesFromTemplates => {
                let ids = request.node_map.keys().chain(request.node_bytes_map.keys());
                best.extend(ids.max().map(|id| named(id)));
            }
            RepeatsIds => best.extend(best.clone()),
            EmptyOnTie if best.len() == all.len() => best.clear(),
            EmptyWithoutTemplates if least.is_none() => best.clear(),
            _ => {}
        }
        if self.quirk != EchoesPods {
            best = best.iter().map(|it| named(&it.node_group_id)).collect();
        }
        Ok(Response::new(BestOptionsResponse { options: best }))
    }
}

fn named(id: &str) -> ExpansionOption {
    ExpansionOption {
        node_group_id: id.into(),
        ..Default::default()
    }
}

/// The certificate signs itself and is marked as a CA, as `openssl req -x509` has it.
async fn serve(quirk: Quirk) -> (String, NamedTempFile) {
    let name = if quirk == OtherName {
        "example.com"
    } else {
        "127.0.0.1"
    };
    let mut params = CertificateParams::new([name.to_owned()]).unwrap();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    if quirk == Expired {
        params.not_after = date_time_ymd(2001, 1, 1);
    }
    let key = KeyPair::generate().unwrap();
    let certificate = params.self_signed(&key).unwrap().pem();
    let root = NamedTempFile::new().unwrap();
    fs::write(&root, &certificate).unwrap();

    let mut tls =
        ServerTlsConfig::new().identity(Identity::from_pem(&certificate, key.serialize_pem()));
    if quirk == WantsClientCertificate {
        tls = tls.client_ca_root(Certificate::from_pem(&certificate));
    }
    let server = match quirk {
        Plaintext => Server::builder(),
        _ => Server::builder().tls_config(tls).unwrap(),
    };
    let limit = if quirk == DefaultSizeLimit {
        4 << 20
    } else {
        128 << 20
    };
    let calls = AtomicUsize::new(0);
    let service = expander_server::ExpanderServer::new(Expander { quirk, calls })
        .max_decoding_message_size(limit);
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
    tokio::spawn(server.serve_with_incoming(service, incoming));
    (address, root)
}

async fn check(quirk: Quirk, groups: &[&str]) -> Report {
    let (address, root) = serve(quirk).await;
    let deadline = Duration::from_secs(if quirk == Hangs { 5 } else { 120 });
    let target = Target::new(address)
        .server_tls(root)
        .unwrap()
        .deadline(deadline);
    let mut check = ExpanderCheck::new(target).strict(true);
    if ![DefaultSizeLimit, Hangs, EchoesPods].contains(&quirk) {
        // The large request is slow, and would show nothing more.
        check = check.skip("EXP-4");
    }
    let check = groups.iter().copied().fold(check, ExpanderCheck::group);
    check.run().await.unwrap()
}

#[tokio::test]
async fn every_rule_has_faulty_servers_that_break_it_alone() {
    let ids = rules::EXPANDER.rules.iter().map(|rule| rule.id);
    assert!(ids.eq(FAULTS.iter().map(|(id, _)| *id)));
    for (rule, quirks) in FAULTS {
        for quirk in *quirks {
            let report = check(*quirk, &[]).await;
            assert_eq!(findings(&report), [*rule], "{quirk:?}\n{report}");
            assert_eq!(report.verdict(), Verdict::Broken);
        }
    }
}

#[tokio::test]
async fn correct_expanders_pass() {
    let (address, root) = serve(LeastWaste).await;
    let report = verify_expander(address, root).await.unwrap();
    assert!(
        report.outcomes.iter().all(|it| it.status == Status::Passed),
        "{report}"
    );
    for quirk in [NoPreference, TakesTurns] {
        let report = check(quirk, &[]).await;
        assert_eq!(report.verdict(), Verdict::Holds, "{quirk:?}\n{report}");
        assert!(
            report.to_string().contains("no choices to compare"),
            "{report}"
        );
    }
}

#[tokio::test]
async fn a_veto_is_proof_only_against_groups_that_the_operator_names() {
    let status = async |quirk, groups| check(quirk, groups).await.outcome("EXP-3").unwrap().status;
    assert_eq!(status(ForbidsUnknownGroups, &[]).await, Status::Warned);
    assert_eq!(
        status(ForbidsUnknownGroups, &["web", "batch"]).await,
        Status::Passed
    );
    assert_eq!(status(EmptyOnTie, &["web", "batch"]).await, Status::Failed);
}

#[tokio::test]
async fn each_tls_fault_is_named() {
    for (quirk, cause) in [
        (Plaintext, "speaks plaintext"),
        (OtherName, "is not for the name"),
        (Expired, "has expired"),
        (WantsClientCertificate, "demands a client certificate"),
    ] {
        let report = check(quirk, &[]).await;
        let got = &report.outcome("EXP-1").unwrap().evidence[0].got;
        assert!(got.contains(cause), "{quirk:?}: {got}");
    }
    let ((address, _), (_, other_root)) = (serve(LeastWaste).await, serve(LeastWaste).await);
    let error = verify_expander(address, other_root)
        .await
        .unwrap_err()
        .to_string();
    assert!(error.contains("FAIL EXP-1"), "{error}");
}
