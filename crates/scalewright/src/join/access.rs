//! Where the cluster is, how a machine knows it, and the token that lets the machine in.

use super::Join;
use crate::{
    Error, ErrorKind, Result, Secret,
    cluster::{
        Cluster,
        api::Api,
        bootstrap::{self, ClusterInfo},
    },
    config::JoinMethod,
    text::redaction::{Origin, remember},
};

/// Each is present if the template needs it.
#[derive(Clone, Default)]
pub(super) struct Access {
    /// As `HOST:PORT`.
    pub server: Option<String>,
    pub token: Option<Secret>,
    pub ca_cert: Option<String>,
    pub ca_cert_hash: Option<String>,
}

impl Join {
    pub(super) fn makes_tokens(&self) -> bool {
        self.uses("token") && self.entry.token.is_none()
    }

    fn asks_cluster_info(&self) -> bool {
        (self.uses("server") && self.server.is_none())
            || (self.uses("ca_cert_hash") && self.entry.ca_cert_hash.is_none())
    }

    pub(super) fn needs_cluster(&self) -> bool {
        self.makes_tokens() || self.asks_cluster_info() || self.uses("ca_cert")
    }

    /// kubeadm trusts `cluster-info` only if it is signed with the machine's token.
    fn needs_signature(&self) -> bool {
        self.entry.method == JoinMethod::Kubeadm && self.uses("ca_cert_hash")
    }

    /// Made-up values of the real ones' lengths, where the file gives none.
    pub(super) fn trial_access(&self) -> Access {
        let hash = "0".repeat(64);
        let token = match self.entry.method {
            JoinMethod::K3s | JoinMethod::Rke2 => format!("K10{hash}::trial"),
            JoinMethod::Kubeadm | JoinMethod::Custom => "trial".to_owned(),
        };
        Access {
            server: (self.server.clone()).or_else(|| Some("api.example.com:6443".to_owned())),
            token: Some(Secret::new(token + &"0".repeat(18))),
            ca_cert: Some(format!("{hash}\n").repeat(17)),
            ca_cert_hash: (self.entry.ca_cert_hash.clone()).or(Some(format!("sha256:{hash}"))),
        }
    }

    /// Fails if a launch would fail now, or its machine could not join. It writes nothing.
    pub async fn check(&self, cluster: &Cluster) -> Result<()> {
        self.find_access(cluster).await?;
        if self.makes_tokens() {
            let api = self.api(cluster)?;
            bootstrap::check_may_make_tokens(api).await?;
            self.token_prefix(api).await?;
            if self.needs_signature() {
                ClusterInfo::read(api).await?;
            }
        }
        Ok(())
    }

    /// For one launch.
    pub(super) async fn access(&self, cluster: &Cluster, machine: &str) -> Result<Access> {
        let mut access = self.find_access(cluster).await?;
        if self.makes_tokens() {
            let (api, entry) = (self.api(cluster)?, &self.entry);
            let prefix = self.token_prefix(api).await?;
            let token =
                bootstrap::make_token(api, machine, &entry.token_group, entry.token_lifetime)
                    .await?;
            remember(token.expose(), Origin::Issued);
            if self.needs_signature() {
                bootstrap::until_signed(api, &token).await?;
            }
            access.token = Some(Secret::new(prefix + token.expose()));
        }
        Ok(access)
    }

    async fn find_access(&self, cluster: &Cluster) -> Result<Access> {
        let mut access = Access {
            server: self.server.clone(),
            token: self.file_token().await?,
            ca_cert: None,
            ca_cert_hash: self.entry.ca_cert_hash.clone(),
        };
        if self.asks_cluster_info() {
            let info = ClusterInfo::read(self.api(cluster)?).await;
            let key = &self.entry.key;
            let info = info
                .map_err(|it| it.during(format_args!("`{key}` lacks `server` or `caCertHash`")))?;
            access.server = access.server.or_else(|| host_and_port(&info.server));
            access.ca_cert_hash = access.ca_cert_hash.or(Some(info.ca_cert_hash));
        }
        if self.uses("ca_cert") {
            access.ca_cert = Some(bootstrap::authority(self.api(cluster)?).await?);
        }
        // A file that names everything needs no permission to read `cluster-info`.
        if let (Some(token), Some(api), true) =
            (&access.token, cluster.api(), self.needs_signature())
            && ClusterInfo::read(api)
                .await
                .is_ok_and(|info| !info.is_signed_with(token))
        {
            return Err(self.mistake(
                "tokenFile",
                "holds a token that has expired or was deleted, since `cluster-info` is not \
                 signed with it: remove the key, and the provider makes a token for each launch",
            ));
        }
        Ok(access)
    }

    pub(super) async fn file_token(&self) -> Result<Option<Secret>> {
        let Some(file) = &self.entry.token else {
            return Ok(None);
        };
        let token = file.read().await?;
        if self.entry.method == JoinMethod::Kubeadm && !is_bootstrap_token(token.expose()) {
            return Err(self.mistake(
                "tokenFile",
                "holds no kubeadm token: it must hold only what `kubeadm token create` prints",
            ));
        }
        Ok(Some(token))
    }

    /// k3s and RKE2 know their server by a hash at the start of the token: that of the authority's
    /// file if it holds one certificate, and otherwise that of the chain's root.
    async fn token_prefix(&self, api: &dyn Api) -> Result<String> {
        if !matches!(self.entry.method, JoinMethod::K3s | JoinMethod::Rke2) {
            return Ok(String::new());
        }
        if let Some(hash) = &self.entry.ca_cert_hash {
            // The agent compares it as text.
            let digits = hash.trim_start_matches("sha256:").to_ascii_lowercase();
            return Ok(format!("K10{digits}::"));
        }
        let authority = bootstrap::authority(api).await?;
        if authority.matches("-----BEGIN CERTIFICATE-----").count() != 1 {
            return Err(self.mistake(
                "caCertHash",
                "is needed, since the cluster's authority is a bundle: write `sha256:` and the \
                 64 digits after `K10` in the server's token",
            ));
        }
        Ok(format!("K10{}::", bootstrap::sha256(authority.as_bytes())))
    }

    fn api<'a>(&self, cluster: &'a Cluster) -> Result<&'a dyn Api> {
        cluster.api().ok_or_else(|| {
            let problem = format!(
                "`{}` gets its token, server or certificate authority from the cluster, and this \
                 provider has none: pass --kubeconfig, or write `server`, `tokenFile` and `caCertHash`",
                self.entry.key
            );
            Error::new(ErrorKind::Invalid, problem)
        })
    }

    fn mistake(&self, key: &str, problem: &str) -> Error {
        Error::new(
            ErrorKind::Invalid,
            format!("`{}.{key}` {problem}", self.entry.key),
        )
    }
}

/// kubeadm takes no URL and k3s nothing else, but people write either for both.
pub(super) fn host_and_port(server: &str) -> Option<String> {
    let url = server.strip_prefix("https://");
    let address = url.unwrap_or(server).trim_end_matches('/');
    let (host, port) = match address.rsplit_once(':') {
        Some((host, port)) if !address.ends_with(']') => (host, port.parse::<u16>().ok()?),
        _ => (address, url.map(|_| 443)?),
    };
    let is_host = !host.is_empty() && !host.contains('/');
    (is_host && host.contains(':') == host.starts_with('[')).then(|| format!("{host}:{port}"))
}

fn is_bootstrap_token(token: &str) -> bool {
    token.split('.').map(str::len).eq([6, 16])
        && token
            .chars()
            .all(|c| matches!(c, 'a'..='z' | '0'..='9' | '.'))
}
