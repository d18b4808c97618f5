//! Bootstrap tokens, and the public objects by which a new machine knows its cluster.

use std::{
    collections::BTreeMap,
    time::{Duration, SystemTime},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use ring::{digest, rand::SystemRandom};
use serde::Deserialize;
use tokio::time::{Instant, sleep};

use super::{
    SYSTEM_NAMESPACE,
    api::{Api, Permission},
};
use crate::{Error, ErrorKind, Result, Secret};

const CLUSTER_INFO: &str = "cluster-info";
const ROOT_AUTHORITY: &str = "kube-root-ca.crt";
const TIME_TO_SIGN: Duration = Duration::from_secs(30);
const SIGNATURE_PAUSE: Duration = Duration::from_millis(500);

/// What kubeadm publishes for machines that are about to join.
pub(crate) struct ClusterInfo {
    pub server: String,
    pub ca_cert_hash: String,
    data: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct Kubeconfig {
    clusters: Vec<NamedCluster>,
}

#[derive(Deserialize)]
struct NamedCluster {
    cluster: Endpoint,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Endpoint {
    server: String,
    certificate_authority_data: String,
}

impl ClusterInfo {
    pub async fn read(api: &dyn Api) -> Result<Self> {
        let data = public(api, CLUSTER_INFO).await?;
        let (server, ca_cert_hash) = server_and_hash(&data).ok_or_else(|| {
            let problem =
                format!("kube-public/{CLUSTER_INFO} names no server and certificate authority");
            Error::new(ErrorKind::Invalid, problem)
        })?;
        Ok(Self {
            server,
            ca_cert_hash,
            data,
        })
    }

    pub fn is_signed_with(&self, token: &Secret) -> bool {
        let (id, _) = token.expose().split_once('.').unwrap_or_default();
        self.data.contains_key(&format!("jws-kubeconfig-{id}"))
    }
}

fn server_and_hash(data: &BTreeMap<String, String>) -> Option<(String, String)> {
    let kubeconfig: Kubeconfig = serde_saphyr::from_str(data.get("kubeconfig")?).ok()?;
    let endpoint = kubeconfig.clusters.into_iter().next()?.cluster;
    let pem = BASE64_STANDARD
        .decode(endpoint.certificate_authority_data)
        .ok()?;
    let (_, pem) = x509_parser::pem::parse_x509_pem(&pem).ok()?;
    let hash = sha256(pem.parse_x509().ok()?.public_key().raw);
    Some((endpoint.server, format!("sha256:{hash}")))
}

/// The certificate authority of the API server, in PEM.
pub(crate) async fn authority(api: &dyn Api) -> Result<String> {
    Ok(public(api, ROOT_AUTHORITY)
        .await?
        .remove("ca.crt")
        .unwrap_or_default())
}

async fn public(api: &dyn Api, name: &str) -> Result<BTreeMap<String, String>> {
    api.public_config_map(name).await?.ok_or_else(|| {
        let problem = format!("the cluster has no ConfigMap kube-public/{name}");
        Error::new(ErrorKind::Invalid, problem)
    })
}

pub(crate) async fn check_may_make_tokens(api: &dyn Api) -> Result<()> {
    let permission = Permission {
        verb: "create",
        group: "",
        resource: "secrets",
        namespace: Some(SYSTEM_NAMESPACE),
        name: None,
    };
    if api.allows(&permission).await? {
        return Ok(());
    }
    let problem = format!(
        "to make join tokens, the provider needs the RBAC permission {permission}: grant it, or \
         write `tokenFile`"
    );
    Err(Error::new(ErrorKind::Denied, problem))
}

/// The API server refuses the token after `lifetime`, and the controller manager then deletes it.
pub(crate) async fn make_token(
    api: &dyn Api,
    machine: &str,
    group: &str,
    lifetime: Duration,
) -> Result<Secret> {
    let (id, secret) = (random_word::<6>()?, random_word::<16>()?);
    let expiration = humantime::format_rfc3339_seconds(SystemTime::now() + lifetime);
    let data = [
        ("description", format!("Made by Scalewright for {machine}")),
        ("token-id", id.clone()),
        ("token-secret", secret.clone()),
        ("expiration", expiration.to_string()),
        ("usage-bootstrap-authentication", "true".to_owned()),
        ("usage-bootstrap-signing", "true".to_owned()),
        ("auth-extra-groups", group.to_owned()),
    ];
    let data = data.map(|(key, value)| (key.to_owned(), value)).into();
    api.create_bootstrap_token(&format!("bootstrap-token-{id}"), data)
        .await?;
    Ok(Secret::new(format!("{id}.{secret}")))
}

/// A machine that was bought sooner might never be able to join.
pub(crate) async fn until_signed(api: &dyn Api, token: &Secret) -> Result<()> {
    let deadline = Instant::now() + TIME_TO_SIGN;
    while !ClusterInfo::read(api).await?.is_signed_with(token) {
        if Instant::now() >= deadline {
            let problem = "`cluster-info` has not been signed with the new join token: check \
                           that kube-controller-manager runs its `bootstrapsigner` controller";
            return Err(Error::new(ErrorKind::Unavailable, problem));
        }
        sleep(SIGNATURE_PAUSE).await;
    }
    Ok(())
}

fn random_word<const LENGTH: usize>() -> Result<String> {
    let mut word = String::new();
    while word.len() < LENGTH {
        let bytes = ring::rand::generate::<[u8; 32]>(&SystemRandom::new());
        let bytes = bytes.map_err(|_| Error::new(ErrorKind::Other, "no random numbers"))?;
        // Dropping the larger values keeps the 36 characters equally likely.
        let digits = bytes.expose().into_iter().map(|byte| u32::from(byte % 64));
        word.extend(digits.filter_map(|digit| char::from_digit(digit, 36)));
    }
    word.truncate(LENGTH);
    Ok(word)
}

pub(crate) fn sha256(bytes: &[u8]) -> String {
    let digest = digest::digest(&digest::SHA256, bytes);
    digest
        .as_ref()
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}
